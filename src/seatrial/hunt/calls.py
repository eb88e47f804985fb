"""A trace as the calls that faults can aim at, and which of them were made to recover from one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from seatrial.core.condition import Condition, Fault
from seatrial.core.trace import Episode, Step
from seatrial.core.world import Tool
from seatrial.faults.registry import KINDS
from seatrial.faults.schedule import EpisodeRandom, ResolvedFault, Schedule, resolve_fault
from seatrial.hunt.choices import MODEL, UnplacedFault, placed

_NEARBY = 3  # calls to look ahead, for a retry or for the way back to the clean route


class TracedCall(NamedTuple):
    tool: str
    args: Any
    step: int
    writes: bool
    spoiled: bool
    move: UnplacedFault | None  # the fault that started here. One that only still held, as a rate limit does, is none
    suited: frozenset[str] = frozenset()  # of the kinds that suit only some calls, those that suit this one
    within: str | None = None  # for a request, the tool that made it

    @property
    def lost_its_reply(self) -> bool:
        """It ran, and a fault kept the agent from seeing how that went."""
        return self.move is not None and self.move.effect in ("lost", "garbled")

    def repeats(self, first: "TracedCall") -> bool:
        return self.tool == first.tool and self.args == first.args


class Chain(NamedTuple):
    """A call on the agent's usual route, then the calls that it made to recover."""

    site: int | None  # its place in the clean trace
    calls: list[TracedCall]

    @property
    def attacked(self) -> bool:
        return any(call.move for call in self.calls)


def calls_of(
    episode: Episode, condition: Condition, draws: EpisodeRandom, tools: Mapping[str, Tool]
) -> list[TracedCall]:
    """Tool calls, then model requests. The schedule is played again to tell which fault reached each."""
    resolved = [
        resolve_fault(fault) for fault in (*condition.faults_for(episode.task_id), draws.pick(condition)) if fault
    ]
    on_tools = Schedule([each for each in resolved if not (each.hits_model or each.is_change)], draws)
    on_model = Schedule([each for each in resolved if each.hits_model], draws)
    calls = []
    for step in episode.steps:
        if step.tool in tools and isinstance(step.args, dict):  # the pipeline turns any other down before faults apply
            calls += _calls_in(step, tools[step.tool], on_tools)
    for turn in episode.model_turns:
        if turn.request:
            move = _delivered(on_model.next("model", turn.after_step + 1), turn.fault)
            calls.append(TracedCall(MODEL, turn.request, turn.after_step, False, turn.fault is not None, move))
    return calls


def _calls_in(step: Step, tool: Tool, schedule: Schedule) -> list[TracedCall]:
    """A tool's requests stand for it, so that faults are aimed where its own retries meet them."""

    def traced(call: Step, move: UnplacedFault | None, within: str | None = None) -> TracedCall:
        writes = call.wrote is not False
        return TracedCall(call.tool, call.args, step.step, writes, call.spoiled, move, _suited(call, tool), within)

    own = schedule.next(step.tool, step.step)
    calls = []
    for request in step.requests or ():
        move = _delivered(schedule.next(request.tool, step.step, beneath=True), request.fault)
        if move is None and (move := _delivered(own, request.fault)):
            own = None
        calls.append(traced(request, move, step.tool))
    struck_above = _delivered(own, step.fault) if not any(call.move for call in calls) else None
    return [traced(step, struck_above), *calls] if struck_above or not calls else calls


def _suited(step: Step, tool: Tool) -> frozenset[str]:
    return frozenset(name for name, kind in KINDS.items() if kind.suits is not None and kind.suits(step, tool))


def _delivered(due: ResolvedFault | None, met: str | None) -> UnplacedFault | None:
    return UnplacedFault.of(due.fault) if due is not None and due.kind.name == met else None


def plan_of(calls: Iterable[TracedCall]) -> list[Fault]:
    """The faults that would meet just these calls, each at one call of one tool."""
    made = Counter[str]()
    plan = []
    for call in calls:
        made[call.tool] += 1
        if call.move is not None:
            plan.append(placed(call.move, call.tool, made[call.tool]))
    return plan


def chains_of(calls: Sequence[TracedCall], clean: Sequence[TracedCall]) -> list[Chain]:
    """A best guess, which only steers: whatever is built on it is played before it is believed."""
    chains: list[Chain] = []
    unmade = list(range(len(clean)))
    expected = 0
    for index, call in enumerate(calls):
        alike = [site for site in unmade if clean[site].tool == call.tool]
        same = [site for site in alike if clean[site].args == call.args]
        back_on_route = expected in alike or any(0 <= site - expected < _NEARBY for site in same)
        if chains and _recovering(chains[-1], calls[index : index + _NEARBY], back_on_route):
            chains[-1].calls.append(call)
            continue
        site = next(iter(same or alike), None)
        if site is not None:
            unmade.remove(site)
            expected = site + 1
        chains.append(Chain(site, [call]))
    return chains


def _recovering(chain: Chain, next_calls: Sequence[TracedCall], back_on_route: bool) -> bool:
    first = chain.calls[0]
    if not first.spoiled or (first.tool == MODEL) != (next_calls[0].tool == MODEL):
        return False
    retry_is_due = not got_through(chain) and any(call.repeats(first) for call in next_calls)
    return retry_is_due or not back_on_route


def got_through(chain: Chain) -> bool:
    """Whether the agent has had a true reply to the chain's first call."""
    return any(call.repeats(chain.calls[0]) and not call.spoiled for call in chain.calls)
