"""The first attack on a route: two faults in a row on every call, before anything is known of how the agent recovers.

An agent that survives it has shown all of its recoveries in one episode, and most defects don't survive it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from random import Random

from seatrial.core.condition import Fault
from seatrial.faults.registry import KINDS
from seatrial.hunt.calls import TracedCall
from seatrial.hunt.choices import BURST, MODEL, FaultChoices, UnplacedFault, placed
from seatrial.hunt.search.causes import Hit


class Openings:
    """Errors and broken replies are dealt in turn over the whole hunt, so that each route meets others."""

    def __init__(self, choices: FaultChoices, rng: Random, foresee: Callable[[Sequence[Hit]], bool]) -> None:
        self._choices = choices
        self._rng = rng
        self._foresee = foresee
        moves = [move for move in choices.on("", writes=False) if not KINDS[move.kind].costly]
        errors = [move for move in moves if move.effect == "failed"]
        # These ask more of an agent than another try: a wait, or new access.
        demanding = [move for move in errors if KINDS[move.kind].timed or KINDS[move.kind].holds_until_renewed]
        self._errors = self._deck(demanding or errors)
        self._garbles = self._deck([move for move in moves if move.effect == "garbled"])

    def plan(self, calls: Sequence[TracedCall], room: int) -> list[Fault]:
        """At most `room` faults, on the writes first. None that a known cause would account for."""
        on_tools = [(place, call) for place, call in enumerate(calls) if call.tool != MODEL]
        chosen = dict(sorted(on_tools, key=lambda each: not each[1].writes)[: room // BURST])
        made = Counter[str]()
        # Trouble tends to come back, so two reads in a row meet the same error.
        errors = (error for error in self._errors for _ in range(2))
        hits: list[Hit] = []
        faults = []
        for place, call in on_tools:
            for move in self._burst(call, errors) if place in chosen else ():
                if not self._foresee([*hits, (call.tool, move)]):
                    hits.append((call.tool, move))
                    made[call.tool] += 1  # on the guess that the agent tries again
                    faults.append(placed(move, call.tool, made[call.tool]))
            made[call.tool] += 1
        if len(faults) == BURST * len(on_tools) <= room - sum(call.writes for call in calls):
            faults += self._on_recovery()
        return faults

    def _burst(self, call: TracedCall, errors: Iterator[UnplacedFault]) -> list[UnplacedFault]:
        """A write fails, and then loses its reply. A read gets an error, and then a broken reply."""
        moves = [self._choices.plainest(effect, call.tool) for effect in ("failed", "lost")]
        if not call.writes:
            moves = [next(errors, None), next(self._garbles, None)]
        return [move for move in moves if move is not None]

    def _on_recovery(self) -> list[Fault]:
        """For any tool, and listed last, so they reach only the calls that the clean trace doesn't have.

        Those are mostly looks at whether a write landed. After one that didn't, a broken reply can pass for a yes.
        After one that did, an error can pass for a no.
        """
        garble = next(self._garbles, None)
        error = self._choices.plainest("failed", "")
        moves = [*[garble or error] * BURST, None, *[error] * BURST]
        return [Fault(kind=move.kind, call=call) for call, move in enumerate(moves, 1) if move is not None]

    def _deck(self, moves: list[UnplacedFault]) -> Iterator[UnplacedFault]:
        return cycle(self._rng.sample(moves, len(moves)))
