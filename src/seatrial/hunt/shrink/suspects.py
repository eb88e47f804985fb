"""Reads from a failed episode's trace which of its faults are likely to be the cause, so that few need a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from seatrial.core.condition import Fault
from seatrial.hunt.calls import Chain, TracedCall, got_through, plan_of

_SUSPECTS = 2  # chains that are tried alone, before the plan is halved

Kept = Mapping[int, list[TracedCall]]  # by a chain's place, the calls that it keeps. The other chains lose their faults


class Witness(NamedTuple):
    """The calls of an episode that failed."""

    calls: list[TracedCall]
    step: int | None  # where its finding showed, if at one step

    @property
    def plan(self) -> list[Fault]:
        return plan_of(self.calls)

    @property
    def unanswered_write(self) -> str | None:
        """The tool at which the finding showed, if it had already run and had its reply spoiled."""
        tool = next((call.tool for call in self.calls if call.step == self.step and call.writes), None)
        earlier = [call for call in self.calls if call.tool == tool and call.step < (self.step or 0)]
        return tool if any(call.lost_its_reply for call in earlier) else None


def likely_causes(chains: Sequence[Chain], step: int | None) -> Iterator[list[TracedCall]]:
    """Traces with fewer faults, the likeliest to fail first. Each is played before it is believed."""
    for kept in _guesses(chains, step):
        yield [
            call for index, chain in enumerate(chains) for call in kept.get(index, [chain.calls[0]._replace(move=None)])
        ]


def _guesses(chains: Sequence[Chain], step: int | None) -> Iterator[Kept]:
    attacked = [index for index, chain in enumerate(chains) if chain.attacked]
    attacked.sort(key=lambda index: (*_suspicion(chains[index], step), index), reverse=True)
    in_time = [index for index in attacked if step is None or chains[index].calls[0].step <= step]

    def whole(indexes: Sequence[int]) -> Kept:
        return {index: chains[index].calls for index in indexes}

    for rank, index in enumerate(in_time[:_SUSPECTS]):
        calls = _before_the_harm(chains[index], step)
        from_last_try = _from_last_try(calls, step)
        decisive = _decisive(from_last_try)
        yield {index: decisive}
        yield {index: from_last_try}
        yield {index: [call for call in calls if call.tool == calls[0].tool]}
        yield {index: calls}
        if rank == 0 and (earlier := _same_trouble_before(chains[:index], decisive)):
            yield {**earlier, index: decisive}
    half = (len(in_time) + 1) // 2
    for indexes in (in_time[:half], in_time[:1] + in_time[half:], in_time[half:], in_time):
        yield whole(indexes)
    for index in reversed(attacked):
        yield whole([other for other in attacked if other != index])


def _suspicion(chain: Chain, step: int | None) -> tuple[bool, bool]:
    """First the chain in which the finding showed, then one that never had its true reply."""
    first = chain.calls[0]
    shows = any(call.step == step for call in chain.calls)
    was_done = any(call.repeats(first) and call.move and call.move.effect != "failed" for call in chain.calls)
    saw_for_itself = was_done and chain.calls[-1].tool != first.tool and not chain.calls[-1].spoiled
    return shows, not (got_through(chain) or saw_for_itself)


def _before_the_harm(chain: Chain, step: int | None) -> list[TracedCall]:
    """The agent had chosen the harmful call before it saw that call's reply, or any later one."""
    earlier = [call for call in chain.calls if step is None or call.step < step]
    return earlier if any(call.move for call in earlier) else chain.calls


def _from_last_try(calls: list[TracedCall], step: int | None) -> list[TracedCall]:
    """From the last fault on the chain's own tool. The agent got over those before it, since it tried again."""
    tries = [index for index, call in enumerate(calls) if call.move and call.tool == calls[0].tool]
    if step is None:  # nothing else points to the harm, so a retry with other arguments is itself suspect
        tries = [index for index in tries if calls[index].repeats(calls[0])]
    return calls[max(tries, default=0) :]


def _decisive(calls: list[TracedCall]) -> list[TracedCall]:
    """The last fault, and the one that it takes to bring its call out."""
    first, *later = calls
    return [first, *[call for call in later if call.move and call.tool != first.tool][-1:]]


def _same_trouble_before(chains: Sequence[Chain], decisive: list[TracedCall]) -> Kept:
    """An agent may get over a fault once, and not when it comes again."""
    last = decisive[-1].move
    for index in reversed(range(len(chains))):
        first = chains[index].calls[0]
        if last is not None and any(call.move == last for call in chains[index].calls):
            return {index: [first._replace(move=last), first._replace(move=None)]}
    return {}
