"""A task is played many times, mostly with the same writes, so the effects of each write are worked out once."""

import sqlite3

import msgspec

from seatrial.core.trace import Effect
from seatrial.core.values import to_json
from seatrial.worlds.state.sqlite_changes import SqliteChanges
from seatrial.worlds.state.sqlite_image import SqliteImage
from seatrial.worlds.state.sqlite_pages import Pages

_MOST_BYTES = 4 << 20  # of images and pages; the rows that were read from them take a few times as much

_decode = msgspec.json.Decoder(list[Effect]).decode


class EffectCache:
    """For the databases of one world that are in memory.

    A `SqliteChanges` that it hands out never moves on, so it stands for one state of the database, byte for byte. The
    same pages laid over that state can only have the same effects. Those are kept as JSON, so that each episode gets
    its own. When it is full it forgets everything, which costs the episodes in flight nothing but time.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._starts: dict[SqliteImage, SqliteChanges] = {}
        self._writes: dict[tuple[object, ...], tuple[bytes, SqliteChanges]] = {}
        self._bytes = 0

    def start(self, image: SqliteImage) -> SqliteChanges:
        if image not in self._starts:
            self._make_room(image.size)
            self._starts[image] = SqliteChanges(self._source, image)
        return self._starts[image]

    def follow(self, state: SqliteChanges, pages: Pages, db: sqlite3.Connection) -> tuple[list[Effect], SqliteChanges]:
        """The effects of laying these pages over a state, and the state that results. `db` reads that one."""
        write = (state, *pages.items())
        if known := self._writes.get(write):
            return _decode(known[0]), known[1]
        after = state.copy()
        effects = after.effects(pages, db)
        if after.has_first_schema:  # otherwise it holds a whole image of its own
            written = to_json(effects)
            self._make_room(len(written) + sum(map(len, pages.values())))
            self._writes[write] = written, after
        return effects, after

    def _make_room(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MOST_BYTES:
            self._starts.clear()
            self._writes.clear()
            self._bytes = size
