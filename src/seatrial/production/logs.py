"""Recorded episodes, from a run's folder or from any log that can be imported."""

from collections.abc import Iterator
from pathlib import Path

from seatrial.core.trace import Episode
from seatrial.interop.importing.importer import Sources, read_episodes
from seatrial.interop.importing.records import Reading, Record
from seatrial.store.reader import EPISODES, StoredRun


def read_log(path: Path, reading: Reading, outcomes: Path | None = None) -> Iterator[tuple[Episode, Record]]:
    """Production seldom knows how an episode turned out, so none needs an outcome."""
    if (path / EPISODES).is_file():
        stored = StoredRun(path).episodes()
        return ((each, Record({"steps": each.steps}, path, name=each.episode_id)) for each in stored)
    return read_episodes(Sources([path], outcomes=outcomes, reading=reading), needs_outcomes=False)
