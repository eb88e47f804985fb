"""A run's progress on standard error: a live table on a terminal, and a line now and then in a log."""

import sys
from collections import Counter
from time import monotonic
from typing import TYPE_CHECKING, Self

from seatrial.core.text import printable
from seatrial.core.trace import BASELINE
from seatrial.engine.jobs import JobResult

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_LINE_EVERY_S = 10
_MOST_ROWS = 20


class Progress:
    """It is told of each episode once, so `done` is the errored ones plus the scored ones.

    On a terminal, another thread draws the table while the counts move. Anywhere else it prints a line now and then.
    """

    def __init__(self, planned: int) -> None:
        self.done = 0
        self._planned = planned
        self._scored = Counter[tuple[str, str]]()
        self._passed = Counter[tuple[str, str]]()
        self._errored = 0
        self._last_line = monotonic()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(stderr=True), get_renderable=self._table, transient=True)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live is not None:
            self._live.stop()

    def __call__(self, outcome: JobResult) -> None:
        self.done += 1
        if outcome.success is None:
            self._errored += 1
        else:
            cell = outcome.row.agent, "clean" if outcome.row.condition == BASELINE else "stressed"
            self._scored[cell] += 1
            self._passed[cell] += outcome.success
        if self._live is None and monotonic() - self._last_line > _LINE_EVERY_S:
            self._last_line = monotonic()
            rates = [" ".join(row) for row in self._rates()]
            print(printable(f"{self._count()}: {'; '.join(rates)}"), file=sys.stderr, flush=True)

    def _count(self) -> str:
        return f"{self.done:,} of {self._planned:,} episodes" + (
            f", {self._errored:,} errored" if self._errored else ""
        )

    def _rates(self) -> list[tuple[str, str, str]]:
        cells = sorted(dict(self._scored).items())[:_MOST_ROWS]  # a copy, since the table is drawn from a thread
        return [(*cell, f"{self._passed[cell] / scored:.0%} of {scored:,}") for cell, scored in cells]

    def _table(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        bar = Table.grid(padding=(0, 2))
        rates = Table.grid(padding=(0, 2))
        bar.add_row(ProgressBar(self._planned, self.done, width=30), self._count())
        for row in self._rates():
            rates.add_row(*(Text(printable(cell)) for cell in row))
        return Group(bar, rates)
