"""A plain tool loop on each official client, streamed or not, as the providers' own guides write it."""

import json
import ssl
from functools import cache

import anthropic
import httpx2
import openai
from pydantic_core import from_json

from seatrial import ToolError


@cache
def _http():
    """One for all tests, since making each loads the system's certificates."""
    return httpx2.Client(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False, timeout=20)


def openai_client(env, **options):
    return openai.OpenAI(base_url=env.openai_base_url, http_client=_http(), **{"api_key": "unused", **options})


def anthropic_client(env, **options):
    return anthropic.Anthropic(base_url=env.anthropic_base_url, http_client=_http(), **{"api_key": "unused", **options})


def result(env, name, args):
    try:
        return json.dumps(env.call_sync(name, args))
    except ToolError as error:
        return json.dumps(error.body())


def repaired(arguments):
    return from_json(arguments, allow_partial=True)


def chat(env, stream=False, **options):
    client, messages = openai_client(env, **options), [{"role": "user", "content": env.prompt}]
    tools = [{"type": "function", "function": {"name": t.name, "parameters": t.parameters}} for t in env.tools]
    while True:
        reply = client.chat.completions.create(model="m", messages=messages, tools=tools, stream=stream)
        message = _joined(reply) if stream else reply.choices[0].message.model_dump(exclude_none=True)
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            content = result(env, call["function"]["name"], repaired(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})


def _joined(chunks):
    text, calls = "", {}
    for chunk in chunks:
        text += chunk.choices[0].delta.content or ""
        for part in chunk.choices[0].delta.tool_calls or ():
            new = {"id": part.id, "type": "function", "function": {"name": part.function.name, "arguments": ""}}
            calls.setdefault(part.index, new)["function"]["arguments"] += part.function.arguments
    return {"role": "assistant", "content": text, "tool_calls": list(calls.values())}


def responses(env, stream=False, **options):
    client = openai_client(env, **options)
    tools = [{"type": "function", "name": t.name, "parameters": t.parameters} for t in env.tools]
    turn = {"input": env.prompt}
    while True:
        if stream:
            with client.responses.stream(model="m", tools=tools, **turn) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(model="m", tools=tools, **turn)
        outputs = [
            {"type": "function_call_output", "call_id": c.call_id, "output": result(env, c.name, repaired(c.arguments))}
            for c in reply.output
            if c.type == "function_call"
        ]
        if not outputs:
            return reply.output_text
        turn = {"input": outputs, "previous_response_id": reply.id}


def messages(env, stream=False, **options):
    client, history = anthropic_client(env, **options), [{"role": "user", "content": env.prompt}]
    tools = [{"name": t.name, "input_schema": t.parameters} for t in env.tools]
    while True:
        if stream:
            with client.messages.stream(model="m", max_tokens=99, messages=history, tools=tools) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(model="m", max_tokens=99, messages=history, tools=tools)
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": result(env, block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
