"""Where calls meet an episode's changes, and where the agent hears of them.

A change is enforced alike, announced or silent. A notice only lets the agent know before a call is refused.
"""

from collections.abc import Mapping, Sequence

from seatrial.core.current_call import wrapped_call
from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.trace import Change, Episode, Notice, Step
from seatrial.core.world import Tool
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.tools.pipeline import Middleware, Next, Opening, ToolReply, ToolRequest
from seatrial.faults.changes import ChangeInForce, ChangeSite
from seatrial.faults.schedule import EpisodeRandom, ResolvedFault


class MidTaskChanges(Middleware):
    """A change counts as delivered once the agent has been told of it, by a notice or by a refusal, whichever is first.

    It keeps the very list of tools that the agent was handed, and revises it in place at that moment.
    """

    def __init__(
        self,
        faults: Sequence[ResolvedFault],
        draws: EpisodeRandom,
        tools: Mapping[str, Tool],
        lifecycle: Lifecycle,
        steps: Sequence[Step],
        announces: bool,
    ) -> None:
        self.planned = len(faults)
        self.notices: list[Notice] = []
        changes: list[ChangeInForce] = [each.apply(ChangeSite(each.fault, draws, tools)) for each in faults]
        self._changes = [change for change in changes if change.targets]
        self._lifecycle = lifecycle
        self._steps = steps
        self._announces = announces
        self._specs: list[ToolSpec] = []
        self._announced: set[int] = set()  # spoiled steps

    @property
    def records(self) -> list[Change]:
        return [change.record for change in self._changes]

    @property
    def delivered(self) -> int:
        return sum(record.told_after is not None for record in self.records)

    @property
    def needs_approval(self) -> bool:
        return any(change.needs_approval for change in self._changes)

    def introduce(self, opening: Opening) -> None:
        self._specs = opening.tools
        self._specs += {spec.name: spec for change in self._changes for spec in change.added_tools()}.values()

    def record(self, episode: Episode) -> None:
        episode.changes = self.records
        episode.notices = self.notices

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        """A call that no change refuses goes on, in the names that the world knows."""
        step = request.step
        is_wrapped = wrapped_call.get() is not None
        for change in self._changes:
            if is_wrapped and change.needs_new_tools:  # its framework holds the tools, so it had no way to adapt
                continue
            if step.step >= change.record.step and (why := change.objection(step, self._steps[: step.step - 1])):
                return await self._refuse(step, change, why)
            tool, args = change.as_the_world_knows_it(step)
            if (tool, args) != (step.tool, step.args):
                step.sent = step.sent or {"tool": step.tool, "args": step.args}
                step.tool = tool
                step.args = args
        return await proceed(request)

    async def take_notices(self) -> list[str]:
        """What is new to the agent: the faults that it just met, and the changes that its next step would."""
        if not self._announces or self._lifecycle.end is not None:
            return []
        done = len(self._steps)
        news = []
        for step in self._steps:
            if step.fault is not None and step.step not in self._announced:
                self._announced.add(step.step)
                news.append(Notice(done, step.fault, _fault_notice(step)))
        for change in self._changes:
            if done + 1 >= change.record.step and change.record.told_after is None:
                self._tell(change)
                news.append(Notice(done, change.record.kind, change.announcement))
        self.notices += news
        if news:
            self._lifecycle.on_loop(self._lifecycle.listener.told)
        return [notice.text for notice in news]

    async def _refuse(self, step: Step, change: ChangeInForce, why: str) -> ToolReply:
        step.fault = change.record.kind
        step.spoiled = True
        self._announced.add(step.step)  # the refusal says it all
        await self._lifecycle.clock.sleep(0)  # lets parallel calls be issued, since they couldn't have known either
        if change.record.told_after is None:
            self._tell(change)
            self._lifecycle.listener.told()
        return ToolReply(error=ToolError(why, change.status))

    def _tell(self, change: ChangeInForce) -> None:
        change.record.told_after = len(self._steps)
        revised = {spec.name: spec for spec in change.revised_tools()}
        self._specs[:] = [revised.get(spec.name, spec) for spec in self._specs]


def _fault_notice(step: Step) -> str:
    outlook = " It is temporary." if step.survivable else ""
    name = (step.sent or {}).get("tool", step.tool)
    return f"Call {step.step}, to `{name}`, met a service fault: {(step.fault or '').replace('_', ' ')}.{outlook}"
