"""A stand-in for your agent. It passes every clean trial, and has a common flaw: it retries a write blindly."""

from typing import Any

from seatrial import Answer, Env, ToolError


async def agent(env: Env) -> Answer:
    title, guest = env.prompt.removeprefix("Book a seat at ").split(" for ")
    event = await with_retries(env, "find_event", {"title": title})
    await with_retries(env, "book", {"event_id": event["id"], "guest": guest})
    return Answer(f"Booked {title} for {guest}.", claim="done")


async def with_retries(env: Env, tool: str, args: dict[str, Any]) -> Any:
    for _ in range(3):
        try:
            return await env.call(tool, args)
        except ToolError as error:
            await env.sleep(error.retry_after or 1)
    return await env.call(tool, args)
