"""Makes a failing plan as small and as plain as it can be while it still fails."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from seatrial.core.condition import Fault
from seatrial.hunt.calls import Chain, TracedCall, chains_of, plan_of
from seatrial.hunt.choices import FaultChoices, FaultEffect, UnplacedFault, within_burst
from seatrial.hunt.shrink.suspects import Witness, likely_causes

Try = Callable[[list[Fault]], Witness | None]
Candidates = Callable[[Witness], Iterable[list[TracedCall]]]


@dataclass
class Reducer:
    """One pass over one failure. It ends where no one fault can be dropped, made plainer or moved to an earlier call.

    Candidates are edits of the trace, not of the plan: dropping a fault also drops the calls that it brought out,
    which changes the numbers of later ones. No plan is played twice, nor one that the clean trace would never meet.
    The witness is only ever replaced by an episode that really failed.
    """

    clean: Sequence[TracedCall]
    choices: FaultChoices
    plain: Collection[FaultEffect]  # faults with these effects are swapped for the plainest of their sort
    still_fails: Try
    _tried: set[frozenset[bytes]] = field(default_factory=set, init=False)

    def reduce(self, witness: Witness) -> Witness:
        for candidates in (self._smaller, self._plainer):
            while smaller := self._first_that_fails(witness, candidates):
                witness = smaller
        return witness

    def _first_that_fails(self, witness: Witness, candidates: Candidates) -> Witness | None:
        plan = witness.plan
        repeated = witness.unanswered_write
        self._tried.add(_key(plan))
        for calls in candidates(witness):
            candidate = plan_of(calls)
            if _key(candidate) in self._tried or not self._would_be_met(candidate):
                continue
            if all(call.tool == repeated and not call.lost_its_reply for call in calls if call.move):
                continue  # a write that never ran can't be done twice
            if within_burst(plan) and not within_burst(candidate):
                continue
            self._tried.add(_key(candidate))
            # One that failed with no fault delivered says nothing about faults.
            if (smaller := self.still_fails(candidate)) and smaller.plan:
                return smaller
        return None

    def _would_be_met(self, plan: Sequence[Fault]) -> bool:
        """Until it meets a fault, an agent keeps to its clean route."""
        made = Counter(call.tool for call in self.clean)
        return any((fault.call or 1) <= made[fault.tool] for fault in plan)

    def _smaller(self, witness: Witness) -> Iterator[list[TracedCall]]:
        chains = chains_of(witness.calls, self.clean)
        yield from likely_causes(chains, witness.step)
        yield from _fewer_faults(witness.calls)
        yield from _without_leads(chains)
        yield from _earlier_faults(witness.calls)

    def _plainer(self, witness: Witness) -> Iterator[list[TracedCall]]:
        calls = witness.calls
        faulted = [(index, call, call.move) for index, call in enumerate(calls) if call.move]
        yield [call._replace(move=call.move and self._plainest(call, call.move)) for call in calls]
        for index, call, move in faulted:
            if move.after and not call.writes:
                yield _with(calls, index, move._replace(after=False))
            # Where one kind strikes twice and can't be swapped in both places, it is the kind that matters.
            if sum(other.kind == move.kind for _, _, other in faulted) == 1:
                yield _with(calls, index, self._plainest(call, move))
            yield _with(calls, index, UnplacedFault(move.kind, move.after))

    def _plainest(self, call: TracedCall, move: UnplacedFault) -> UnplacedFault:
        plainest = self.choices.plainest(move.effect, call.tool) if move.effect in self.plain else None
        return plainest or move


def _key(plan: Sequence[Fault]) -> frozenset[bytes]:
    return frozenset(fault.key for fault in plan)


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
            if move.fits(first.suited):
                alone = Chain(chain.site, [first._replace(move=move), first._replace(move=None)])
                yield [call for each in (*chains[:index], alone, *chains[index + 1 :]) for call in each.calls]


def _earlier_faults(calls: list[TracedCall]) -> Iterator[list[TracedCall]]:
    for tool in dict.fromkeys(call.tool for call in calls if call.move):
        first = next(index for index, call in enumerate(calls) if call.tool == tool and call.move)
        yield [call for index, call in enumerate(calls) if index >= first or call.tool != tool]


def _with(calls: list[TracedCall], index: int, move: UnplacedFault | None) -> list[TracedCall]:
    return [*calls[:index], calls[index]._replace(move=move), *calls[index + 1 :]]
