"""Notices when a world that should start fresh starts with what an earlier episode left."""

from collections import deque
from collections.abc import Iterable

from seatrial.core.effects import net
from seatrial.core.errors import WorldError
from seatrial.core.names import bookkeeping_kind, is_in_a_cache
from seatrial.core.task import Task
from seatrial.core.trace import Effect
from seatrial.core.values import digest
from seatrial.core.world import LEAK, StateReader

_MOST_RECORDS = 20  # that are looked for, for each setup


class LeakDetector:
    """Remembers records that episodes wrote, and looks for them, whole, in each new episode's starting state.

    Ids and times that differ from one reset to the next can't be taken for a leak, since they never match. Records are
    kept by the task's `setup`, because another setup may rightly start with one of them. A task with no checks is
    judged by its effects alone, so what is left over does it no harm.
    """

    def __init__(self, remedy: str) -> None:
        self._remedy = remedy
        self._written: dict[str, deque[Effect]] = {}

    async def check(self, task: Task, start: StateReader) -> None:
        written = self._written.get(digest(task.setup))
        for effect in await start.left_over(list(written)) if written and task.checks else ():
            raise WorldError(f"{LEAK}: {effect.record} is still as an earlier episode left it. {self._remedy}")

    def remember(self, task: Task, effects: Iterable[Effect]) -> None:
        written = self._written.setdefault(digest(task.setup), deque(maxlen=_MOST_RECORDS))
        kept = (effect for effect in net(effects) if effect.op != "delete" and not _outlives_a_reset(effect.record))
        written.extend(effect for effect in kept if effect not in written)


def _outlives_a_reset(record: str) -> bool:
    """What a backend keeps for itself, and no reset through its API can reach. A mere `logs` may be the task's own."""
    return is_in_a_cache(record) or any(bookkeeping_kind(part) in ("internal", "counter") for part in record.split("/"))
