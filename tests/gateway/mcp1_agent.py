"""A refund agent on the official mcp 1.x client, which runs in an environment of its own."""

import asyncio
import json
import os
import sys
from datetime import timedelta

from mcp import ClientSession, McpError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


def transport():
    if sys.argv[1] == "http":
        return streamable_http_client(os.environ["SEATRIAL_MCP_URL"])
    program, *args = json.loads(os.environ["SEATRIAL_MCP_COMMAND"])
    return stdio_client(StdioServerParameters(command=program, args=args))


async def main():
    order_id = sys.stdin.read().split()[-1]
    async with transport() as (read, write, *_), ClientSession(read, write, timedelta(seconds=3)) as session:

        async def call(tool, **args):
            while True:
                try:
                    result = await session.call_tool(tool, {"order_id": order_id, **args})
                except McpError as error:
                    print("raised", error.error.code)
                    continue
                if not result.isError:
                    return result.structuredContent
                print("flagged")

        await session.initialize()
        print(len((await session.list_tools()).tools), "tools")
        await call("refund", cents=(await call("get_order"))["cents"])
        await call("close_order")


asyncio.run(main())
