"""A model in a loop, on the official openai and mcp (2.x) clients. It imports nothing of Seatrial."""

import asyncio
import json
import os
import sys

from mcp import Client
from openai import AsyncOpenAI


async def main() -> None:
    messages = [{"role": "user", "content": sys.stdin.read()}]
    async with AsyncOpenAI() as model, Client(os.environ["SEATRIAL_MCP_URL"]) as server:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
            }
            for t in (await server.list_tools()).tools
        ]
        while True:
            reply = await model.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                print(message.content)
                return
            messages.append(message)
            for call in message.tool_calls:
                result = await server.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


asyncio.run(main())
