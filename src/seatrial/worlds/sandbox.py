"""`code_executor`: Python for any world, run by pydantic-monty in a process of its own that can reach nothing."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import date, datetime
from importlib.util import find_spec
from inspect import signature
from typing import Any

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.model import ToolSpec
from seatrial.core.task import CODE_EXECUTOR
from seatrial.core.values import as_text, from_json, to_json
from seatrial.core.world import Tool
from seatrial.worlds.signature import Arguments

SECONDS = 2.0
MEGABYTES = 64
LONGEST_REPLY = 20_000  # characters
NOT_INSTALLED = f"{CODE_EXECUTOR} needs the sandbox extra: pip install 'seatrial[sandbox]'"

_GRACE_S = 0.5  # for the interpreter to stop by itself, before its process is killed
_TOO_SLOW = f"TimeoutError: the code was stopped after {SECONDS:g} seconds."
_TOO_LONG = f"The result is longer than {LONGEST_REPLY:,} characters."
# The clock and the random numbers are fixed, so that an episode repeats exactly.
_SURROUNDINGS: Any = {"datetime": datetime(2026, 1, 1), "sleep": "zero", "random_start": {"seed": 0}}


def is_installed() -> bool:
    return find_spec("pydantic_monty") is not None


async def run_code(code: str, inputs: dict[str, Any] | None = None) -> dict[str, Any]:
    # Monty's async client has threads of its own, which can abort the process as it exits.
    return await asyncio.to_thread(_run, code, inputs or {})


def _run(code: str, inputs: dict[str, Any]) -> dict[str, Any]:
    import pydantic_monty as monty

    printed: list[str] = []
    room = LONGEST_REPLY

    def note(stream: str, text: str) -> None:
        nonlocal room
        if room > 0:
            printed.append(text[:room])
        room -= len(text)

    limits: Any = {"max_feed_duration_secs": SECONDS, "max_memory": MEGABYTES << 20}
    try:
        with (
            monty.Monty(max_processes=1, feed_duration_limit_grace=_GRACE_S) as pool,
            pool.checkout(limits=limits, os_policy=_SURROUNDINGS) as session,
        ):
            value = _outcome(lambda: session.feed_run(code, inputs=inputs, print_callback=note))
    except (monty.MontyError, OSError, RuntimeError) as error:
        raise WorldError(f"the sandbox couldn't be started: {error}") from None
    return {"result": value, "output": "".join(printed) + ("\n[cut]" if room < 0 else "")}


def _outcome(run: Callable[[], Any]) -> Any:
    """The code's value as JSON. Whatever goes wrong here is the code's doing, so the agent gets a tool error."""
    import pydantic_monty as monty

    try:
        written = to_json(_spelt_out(run(), iter(range(LONGEST_REPLY))))
        if len(written) <= LONGEST_REPLY:
            return from_json(written)
        problem = _TOO_LONG
    except StopIteration:
        problem = _TOO_LONG
    except monty.MontyCrashedError as error:
        problem = _TOO_SLOW if error.timed_out else "The code crashed its interpreter."
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        problem = _described(error)
    except Exception as error:
        problem = f"A value can't pass in or out as JSON: {error}"
    raise ToolError(problem[:2000], status=422)


def _spelt_out(value: Any, allowance: Iterator[int]) -> Any:
    """Each part uses up one of the allowance, since lists that share their items can be vast and take no memory."""
    next(allowance)
    if isinstance(value, dict):
        return {as_text(_spelt_out(key, allowance)): _spelt_out(item, allowance) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_spelt_out(item, allowance) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=as_text)
    if isinstance(value, str) and len(value) > LONGEST_REPLY:
        raise StopIteration
    return value if isinstance(value, str | int | float | date | None) else f"<{type(value).__name__}>"


def _described(error: Any) -> str:
    said: str = error.display(format="type-msg")
    if said.startswith("TimeoutError") and "time limit" in said:
        return _TOO_SLOW  # its own words hold the time taken, which differs from run to run
    if said.startswith("MemoryError"):
        return f"MemoryError: the code may use {MEGABYTES} MB."
    frames = error.traceback()
    return f"{said} (line {frames[-1].line})" if frames else said


_ARGUMENTS = Arguments(CODE_EXECUTOR, run_code, list(signature(run_code).parameters.values()))
_DESCRIPTION = (
    "Run Python, with `inputs` as variables. Returns the last expression's value as `result`, and what was printed as "
    f"`output`. It has no files, network or third-party modules, keeps nothing between calls, and stops after "
    f"{SECONDS:g} seconds."
)
TOOL = Tool(ToolSpec(CODE_EXECUTOR, _DESCRIPTION, _ARGUMENTS.schema), _ARGUMENTS.bind, writes=False, run=run_code)
