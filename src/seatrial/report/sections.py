"""A part that a plug-in adds to a report: its key in the JSON, and how each view shows that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from seatrial.metrics.results import Results
from seatrial.report.views.blocks import Block
from seatrial.store.manifest import Manifest

Entry = dict[str, Any]
Tone = Literal["bad", "warn", "unknown", "good"]


class ReportSection:
    """`data` is all that reads the run. Every view is drawn from the entry that it returns."""

    key: str  # in the JSON, and the section's address in the page
    title: str
    link: str  # in the page's navigation
    invitation: str | None = None  # a link to the section from the page's headline
    template: Path | None = None  # Jinja, given `entry` and `values`. Without one, the page shows the blocks below.

    def data(self, results: Results, manifest: Manifest) -> Entry | None:
        """None for a run of which it has nothing to say."""
        raise NotImplementedError

    def summary(self, entry: Entry, run_path: Path) -> Iterable[Block]:
        """For the first screen."""
        return ()

    def details(self, entry: Entry) -> Iterable[Block]:
        """For the full report."""
        return ()

    def values(self, entry: Entry) -> Mapping[str, Any]:
        """What else its template needs."""
        return {}

    def examples(self, entry: Entry) -> Iterable[str | None]:
        """The episodes that it links to, which the page must hold."""
        return ()


def with_entries(sections: Sequence[ReportSection], report: Entry) -> Iterator[tuple[ReportSection, Entry]]:
    """The sections that have something to say in this report."""
    for section in sections:
        if entry := report.get(section.key):
            yield section, entry
