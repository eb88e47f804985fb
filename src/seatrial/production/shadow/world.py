"""A world whose reads reach the real tools, and whose writes never do."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from seatrial.core.current_call import write_stops
from seatrial.core.errors import ToolError, WorldError
from seatrial.core.globs import is_named
from seatrial.core.task import Task
from seatrial.core.trace import UNKNOWN_STATUS, Step
from seatrial.core.values import json_copy
from seatrial.core.world import Session, Source, Tool
from seatrial.production.shadow.writes import WriteCall, action_of

ACCEPTED = {"status": "ok"}
_SERVICE_DOWN = (502, 503, 504)


class ShadowWorld(Source):
    """`recorded` holds each request's real calls. `reads` names tools that only read, though they don't say so."""

    pretends = True

    def __init__(self, real: Source, recorded: Mapping[str, Sequence[Step]], reads: Sequence[str]) -> None:
        self.name = real.name
        self.isolated = real.isolated
        self._real = real.without_reset()
        self._recorded = recorded
        self._reads = reads
        self._tools: dict[str, Tool] = {}

    @property
    def tools(self) -> Mapping[str, Tool]:
        # A server that was down lists its tools only later.
        self._tools = self._tools or {
            name: replace(tool, writes=self.writes(name)) for name, tool in self._real.tools.items()
        }
        return self._tools

    def writes(self, tool: str) -> bool:
        """A tool that isn't known to be read-only counts as a write, and `reads` can't overrule a declared one."""
        declared = self._real.tools[tool].writes if tool in self._real.tools else None
        return not is_named(tool, self._reads) if declared is None else declared

    def really_done(self, request: str) -> list[Step]:
        """The writes that the recorded agent made, except those that are known to have failed."""
        made = (step for step in self._recorded[request] if step.landed or step.status == UNKNOWN_STATUS)
        return [step for step in made if self.writes(step.tool)]

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["ShadowSession"]:
        if self.writes not in write_stops:  # for good, since an agent's thread may outlive its episode
            write_stops.append(self.writes)
        async with self._real.open(task) as real:
            yield ShadowSession(real, Reality(self.tools, self.really_done(task.id)))

    @property
    def starts_fresh(self) -> bool:
        return False

    def check_setup(self, task: Task) -> None:
        self._real.check_setup(task)


@dataclass(frozen=True)
class Reality:
    """What a shadow episode's check is given as the state."""

    tools: Mapping[str, Tool]
    done: Sequence[Step]


class ShadowSession(Session):
    """Passes reads to the real world, and answers writes from the recording.

    No write reaches the real session. Each recorded write answers at most one proposed write.
    """

    def __init__(self, real: Session, reality: Reality) -> None:
        self.state: Any = reality
        self.instructions = real.instructions
        self._real = real
        self._unanswered = list(reality.done)

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        if self.state.tools[tool].writes:
            return self._pretend(WriteCall(tool, json_copy(bound)))
        try:
            return await self._real.call(tool, bound)
        except Exception as error:
            if _is_outage(error):
                raise WorldError(f"the real service is down or slow: {type(error).__name__}: {error}") from error
            raise

    def parts(self) -> Sequence[Session]:
        """So that an agent's own list of MCP servers still leads here, and never straight to them."""
        return self._real.parts()

    def _pretend(self, write: WriteCall) -> Any:
        """Answers as the real write was answered, so that the agent gets an id of the right shape to go on with."""
        tools = self.state.tools
        same_tool = [step for step in self._unanswered if step.tool == write.tool]
        same_action = [
            step for step in same_tool if action_of(WriteCall(step.tool, step.args), tools) == action_of(write, tools)
        ]
        for step in same_action or same_tool:
            self._unanswered.remove(step)
            return ACCEPTED if step.result is None else step.result
        return ACCEPTED


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, ToolError) and error.status in _SERVICE_DOWN:
        return True
    # HTTP and database clients have errors of their own for these, which share only their names.
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    cause = error.__cause__
    return any(word in names for word in ("Connect", "Timeout", "URLError")) or (
        cause is not None and _is_outage(cause)
    )
