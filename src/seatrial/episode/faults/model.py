"""Which of an episode's requests to its model meet a fault, and what the fault does to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from seatrial.core.errors import ToolError
from seatrial.core.model import ModelReply
from seatrial.episode.clock import Clock
from seatrial.episode.faults.holds import Holds
from seatrial.faults.model import Cut, ModelFailure
from seatrial.faults.registry import FaultCall
from seatrial.faults.schedule import Armed, Luck, Schedule

_MODEL = "model"  # requests are scheduled as the calls of one tool


@dataclass(frozen=True, slots=True)
class Due:
    """A fault that a request is about to meet."""

    armed: Armed
    call: FaultCall
    scheduled: bool  # and not just still holding


@dataclass(frozen=True, slots=True)
class Spoiled:
    """What the agent gets in place of the reply."""

    armed: Armed
    shown: ModelFailure | Cut
    delay: float


class ModelFaults:
    def __init__(self, faults: Sequence[Armed], luck: Luck, clock: Clock) -> None:
        self.schedule = Schedule(faults, luck)
        self.holds = Holds(clock, [])
        self.delivered = 0
        self._window: Armed | None = None
        self._window_was_hit = False

    def next(self, step: int, tokens: int) -> Due | None:
        """`step` is the one that the request would lead to."""
        armed = self.schedule.next(_MODEL, step)
        if armed is not None and armed.settings.get("window"):
            self._window, armed = armed, None
        scheduled = armed is not None
        if held := self.holds.on(_MODEL):
            armed, scheduled = held, armed is not None and armed.fault is held.fault
        elif armed is None and self._window is not None and tokens > self._window.settings["window"]:
            armed, scheduled, self._window_was_hit = self._window, not self._window_was_hit, True
        if armed is None:
            return None
        return Due(armed, FaultCall(_MODEL, {"tokens": tokens}, seed=self.schedule.seed(armed, _MODEL)), scheduled)

    def spoil(self, due: Due, reply: ModelReply | None) -> Spoiled | None:
        armed, call = due.armed, due.call
        call.result = reply
        try:
            shown = armed.kind.spoil(call, **armed.settings)
        except ModelFailure as failure:
            shown = failure
        except ToolError as error:  # from a kind of the user's own
            shown = ModelFailure(error.message, error.status, "server", error.retry_after)
        if not isinstance(shown, ModelFailure | Cut):
            return None
        if isinstance(shown, ModelFailure) and due.scheduled:
            self.holds.start(armed, _MODEL, shown.retry_after, call.delay)
        self.delivered += due.scheduled
        return Spoiled(armed, shown, call.delay)
