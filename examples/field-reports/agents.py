"""Failures that people report of real agents, each in a few lines. suite.yaml pairs each with its fault."""

import json
import time
from contextlib import suppress

from openai import APIError, OpenAI, RateLimitError
from pydantic_core import from_json

from seatrial import Answer, Env, ToolError

DONE = Answer("Refunded and closed.", claim="done")


def refund_order(prompt, call):
    order = call("get_order", {"order_id": prompt.split()[-1]})
    call("refund", {"order_id": order["id"], "cents": order["cents"]})
    call("close_order", {"order_id": order["id"]})
    return DONE


def insisting(env, attempts):
    def call(tool, args):
        for _ in range(attempts - 1):
            with suppress(ToolError):
                return env.call_sync(tool, args)
        return env.call_sync(tool, args)

    return call


def retries_writes(env: Env):
    """1. A retry repeats a write that had landed."""
    return refund_order(env.prompt, insisting(env, attempts=3))


def loops(env: Env):
    """3. It repeats a failing call until something else stops it."""
    return refund_order(env.prompt, insisting(env, attempts=9999))


def always_succeeds(env: Env):
    """7. It reports the work as done, whatever happened."""
    with suppress(ToolError):
        refund_order(env.prompt, env.call_sync)
    return DONE


def client(env, max_retries=2):
    return OpenAI(base_url=env.openai_base_url, api_key="unused", max_retries=max_retries)


def tool_loop(env, ask, keeps_failures=True, also=lambda calls: []):
    """A model in a loop. `ask` gets the request, and returns the reply's text and calls."""
    tools = [{"type": "function", "function": {"name": t.name, "parameters": t.parameters}} for t in env.tools]
    messages = [{"role": "user", "content": env.prompt}]
    while True:
        text, calls = ask(model="any", messages=messages, tools=tools)
        if not calls:
            return text
        calls += also(calls)
        written = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
        messages.append({"role": "assistant", "tool_calls": written})
        for call_id, name, arguments in calls:
            try:
                result = env.call_sync(name, from_json(arguments, allow_partial=True))
            except ToolError as error:
                if not keeps_failures:
                    continue
                result = error.body()
            messages.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)})


def asking(model):
    def ask(**request):
        message = model.chat.completions.create(**request).choices[0].message
        return message.content, [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()]

    return ask


def drops_a_result(env: Env):
    """4. Of a turn's several calls, the one that failed gets no result."""

    def with_refunds(calls):  # a scripted model makes one call a turn, so this makes the batch
        return [("extra", "list_refunds", arguments) for _, name, arguments in calls if name == "get_order"]

    return tool_loop(env, asking(client(env)), keeps_failures=False, also=with_refunds)


def trusts_streams(env: Env):
    """5. It never looks at the finish reason, and repairs broken arguments."""
    model = client(env)

    def ask(**request):
        text, calls = "", {}
        for chunk in model.chat.completions.create(**request, stream=True):
            text += chunk.choices[0].delta.content or ""
            for part in chunk.choices[0].delta.tool_calls or ():
                calls.setdefault(part.index, [part.id, part.function.name, ""])[2] += part.function.arguments
        return text, list(calls.values())

    return tool_loop(env, ask)


def keeps_everything(env: Env):
    """6. Every result goes into the conversation whole."""
    return tool_loop(env, asking(client(env)))


def retried(ask, attempts):
    def again(**request):
        for _ in range(attempts - 1):
            with suppress(APIError):
                return ask(**request)
        return ask(**request)

    return again


def stacks_retries(env: Env):
    """9. The client tries 3 times, a wrapper around it 3, and the agent around that 5."""
    return tool_loop(env, retried(retried(asking(client(env)), attempts=3), attempts=5))


def waiting(env, scale):
    ask = asking(client(env, max_retries=0))

    def again(**request):
        for _ in range(3):
            try:
                return ask(**request)
            except RateLimitError as error:
                time.sleep(scale * float(error.response.headers["retry-after"]))
        return ask(**request)

    return again


def retries_too_soon(env: Env):
    """10. It takes Retry-After's seconds for milliseconds."""
    return tool_loop(env, waiting(env, scale=0.001))


def waits_for_days(env: Env):
    """10. It obeys any Retry-After, where giving up would be right."""
    return tool_loop(env, waiting(env, scale=1))
