"""Makes a failing plan as small and as plain as it can be while it still fails."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from seatrial.core.condition import Fault
from seatrial.hunt.calls import Chain, TracedCall, chains_of, got_through, plan_of
from seatrial.hunt.choices import FaultChoices, UnplacedFault, within_burst

_SUSPECTS = 2  # chains that are tried alone, before the plan is halved


class Witness(NamedTuple):
    """The calls of an episode that failed."""

    calls: list[TracedCall]
    step: int | None  # where its finding showed, if at one step

    @property
    def plan(self) -> list[Fault]:
        return plan_of(self.calls)


Try = Callable[[list[Fault]], Witness | None]


def reduce(witness: Witness, clean: Sequence[TracedCall], choices: FaultChoices, still_fails: Try) -> Witness:
    """It ends where no one fault can be dropped, made plainer or moved to its tool's first call.

    Candidates are edits of the trace, not of the plan: dropping a fault also drops the calls that it brought out,
    which changes the numbers of later ones.
    """
    tried = set()
    while True:
        plan = witness.plan
        tried.add(_key(plan))
        for calls in _simpler(witness, clean, choices):
            candidate = plan_of(calls)
            if not candidate or _key(candidate) in tried or (within_burst(plan) and not within_burst(candidate)):
                continue
            tried.add(_key(candidate))
            # One that failed with no fault delivered says nothing about faults.
            if (smaller := still_fails(candidate)) and smaller.plan:
                witness = smaller
                break
        else:
            return witness


def _key(plan: Sequence[Fault]) -> frozenset[bytes]:
    return frozenset(fault.key for fault in plan)


def _simpler(witness: Witness, clean: Sequence[TracedCall], choices: FaultChoices) -> Iterator[list[TracedCall]]:
    chains = chains_of(witness.calls, clean)
    yield from _fewer_chains(chains, witness.step)
    yield from _fewer_faults(witness.calls)
    yield from _without_leads(chains)
    yield from _plainer_faults(witness.calls, choices)
    yield from _earlier_faults(witness.calls)


def _fewer_chains(chains: list[Chain], step: int | None) -> Iterator[list[TracedCall]]:
    def keeping(kept: Sequence[int]) -> list[TracedCall]:
        return [
            call
            for index, chain in enumerate(chains)
            for call in (chain.calls if index in kept else [chain.calls[0]._replace(move=None)])
        ]

    def suspicion(index: int) -> tuple[bool, bool, int]:
        """The chain in which the finding showed, then one that never had its true reply, then the latest."""
        chain = chains[index]
        shows = any(call.step == step for call in chain.calls)
        saw_for_itself = len(chain.calls) > 1 and not chain.calls[-1].spoiled and _was_done(chain)
        return shows, not (got_through(chain) or saw_for_itself), index

    attacked = sorted((index for index, chain in enumerate(chains) if chain.attacked), key=suspicion, reverse=True)
    in_time = [index for index in attacked if step is None or chains[index].calls[0].step <= step]
    for index in in_time[:_SUSPECTS]:
        yield keeping([index])
    half = (len(in_time) + 1) // 2
    for kept in (in_time[:half], in_time[half:], in_time[:1] + in_time[half:], in_time):
        yield keeping(kept)
    for index in reversed(attacked):
        yield keeping([other for other in attacked if other != index])


def _was_done(chain: Chain) -> bool:
    first = chain.calls[0]
    return any(call.tool == first.tool and call.move and call.move.effect != "failed" for call in chain.calls)


def _fewer_faults(calls: list[TracedCall]) -> Iterator[list[TracedCall]]:
    for index in reversed([index for index, call in enumerate(calls) if call.move]):
        retry = next((later for later in range(index + 1, len(calls)) if calls[later].tool == calls[index].tool), None)
        if retry is not None:  # the retry takes the place of the call that failed
            yield calls[:index] + calls[retry:]
        yield _with(calls, index, None)


def _without_leads(chains: list[Chain]) -> Iterator[list[TracedCall]]:
    """A fault on a recovery call may do as well on the first call, with no fault needed to bring it out."""
    for index, chain in enumerate(chains):
        first = chain.calls[0]
        for move in dict.fromkeys(call.move for call in chain.calls if call.move and call.tool != first.tool):
            if not move.fits(first.suited):
                continue
            alone = Chain(chain.site, [first._replace(move=move), first._replace(move=None)])
            yield [call for each in (*chains[:index], alone, *chains[index + 1 :]) for call in each.calls]


def _plainer_faults(calls: list[TracedCall], choices: FaultChoices) -> Iterator[list[TracedCall]]:
    for index, call in enumerate(calls):
        if (move := call.move) is None:
            continue
        if move.after and not call.writes:
            yield _with(calls, index, move._replace(after=False))
        for plainer in (choices.plainest(move.effect, call.tool), UnplacedFault(move.kind, move.after)):
            if plainer is not None:
                yield _with(calls, index, plainer)


def _earlier_faults(calls: list[TracedCall]) -> Iterator[list[TracedCall]]:
    for tool in dict.fromkeys(call.tool for call in calls if call.move):
        first = next(index for index, call in enumerate(calls) if call.tool == tool and call.move)
        yield [call for index, call in enumerate(calls) if index >= first or call.tool != tool]


def _with(calls: list[TracedCall], index: int, move: UnplacedFault | None) -> list[TracedCall]:
    return [*calls[:index], calls[index]._replace(move=move), *calls[index + 1 :]]
