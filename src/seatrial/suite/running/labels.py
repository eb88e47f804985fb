"""People's verdicts on rubrics: the sheet that they fill in, and the files that come back."""

import csv
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.core.trace import Episode, Label
from seatrial.core.values import as_text, digest
from seatrial.engine.experiment import Experiment
from seatrial.grading.review.transcripts import as_it_happened
from seatrial.interop.exporting.steps_table import escaped, unescaped
from seatrial.parsing import cells
from seatrial.parsing.documents import read_document
from seatrial.parsing.tables import TABLE_ENDINGS, Table, squashed
from seatrial.store.reader import StoredRun

COLUMNS = ("episode_id", "rubric", "question", "transcript", "verdict", "reason", "rater", "fingerprint")
_LONGEST_CELL = 32_000  # a spreadsheet's


def write_sheet(run: StoredRun, experiment: Experiment, sample: int | None, out: Path) -> int:
    """One row for each rubric of each episode, with no verdict in sight. Returns how many."""
    wanted = [each.episode_id for each in run.episodes() if _rubrics(each, experiment)]
    if not wanted:
        raise InputError("there is nothing to label: its suite has no `judge` check and no `safety` rubric", run.path)
    # Shuffled, so that a rater doesn't meet one agent's episodes in a row.
    random.Random(experiment.seed).shuffle(wanted)
    rows = [row for name in wanted[:sample] for row in _blank_rows(run.episode(name), experiment)]
    try:
        with out.open("x", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *rows])
    except FileExistsError:
        raise InputError("it exists, and may hold someone's labels; name a new file", out) from None
    except OSError as error:
        raise InputError(f"it can't be written: {error.strerror}. Choose another --output", out) from None
    return len(rows)


def _blank_rows(episode: Episode, experiment: Experiment) -> Iterator[list[str]]:
    transcript = as_it_happened(episode, experiment.tasks[episode.task_id].system)
    if len(transcript) > _LONGEST_CELL:
        half = _LONGEST_CELL // 2
        transcript = f"{transcript[:half]}\n(the middle is left out; see seatrial show)\n{transcript[-half:]}"
    for name, rubric in _rubrics(episode, experiment).items():
        yield [*map(escaped, (episode.episode_id, name, rubric, transcript)), "", "", "", _fingerprint(episode, rubric)]


class _LabelRow(NamedTuple):
    values: dict[str, str]
    file: Path
    line: int | None

    def error(self, message: str) -> InputError:
        return InputError(message, self.file, self.line)


def read_labels(files: Sequence[Path], run: StoredRun, experiment: Experiment) -> dict[str, list[Label]]:
    """By episode. Every row is checked against the run before anything is judged."""
    labels: dict[str, list[Label]] = {}
    for file in files:
        rows = [row for row in _rows(file) if row.values.get("verdict")]
        if not rows:
            raise InputError("it holds no verdicts: fill its `verdict` column with pass or fail", file)
        for row in rows:
            try:
                episode = run.episode(row.values.get("episode_id", ""))
            except InputError as error:
                raise row.error(error.message) from None
            label = _label(row, episode, experiment)
            others = labels.setdefault(episode.episode_id, [])
            same = [each for each in others if (each.rubric, each.rater) == (label.rubric, label.rater)]
            if same and same[0].passed != label.passed:
                raise row.error(f"{label.rater} has already given the other verdict here; name each row's `rater`")
            others += [] if same else [label]
    return labels


def add_labels(episode: Episode, labels: Sequence[Label]) -> None:
    """A rater's new verdict takes the place of their old one."""
    new = {(label.rubric, label.rater) for label in labels}
    kept = [label for label in episode.labels if label.by_model or (label.rubric, label.rater) not in new]
    episode.labels = [*kept, *labels]


def _label(row: _LabelRow, episode: Episode, experiment: Experiment) -> Label:
    values = row.values
    rubrics = _rubrics(episode, experiment)
    if not rubrics:
        raise row.error(f"no rubric applies to {episode.episode_id}")
    name = values.get("rubric") or (next(iter(rubrics)) if len(rubrics) == 1 else "")
    meant = [name] if name in rubrics else [each for each in rubrics if squashed(each) == squashed(name)]
    if len(meant) != 1:
        raise row.error(unknown("rubric", name, rubrics))
    name = meant[0]
    passed = cells.truth(values["verdict"])
    if passed is None:
        raise row.error(f"a verdict is pass or fail, not {cells.shortened(values['verdict'])!r}")
    if values.get("fingerprint") not in (None, "", _fingerprint(episode, rubrics[name])):
        raise row.error("this label was given to another run's episode, or the rubric has changed since")
    rater = values.get("rater") or row.file.stem
    return Label(name, rater, passed, reason=values.get("reason") or None, about=digest(rubrics[name]))


def _rows(file: Path) -> Iterator[_LabelRow]:
    if file.suffix.lower() in TABLE_ENDINGS:
        table = Table(file, COLUMNS)
        for column in ("episode_id", "verdict"):
            if column not in table.columns:
                raise table.error(f"it has no column {column!r}; `seatrial labels` writes a sheet to fill in")
        for row in table:
            yield _LabelRow({column: unescaped(row.text(column)).strip() for column in COLUMNS}, file, row.line)
        return
    written = read_document(file)
    known = {squashed(column): column for column in COLUMNS}
    if isinstance(written.data, list) and len(written.data) == 1 and isinstance(written.data[0], list):
        written = written.at(0)  # a JSON array, saved under the name of JSON Lines
    for index, entry in enumerate(written.parse(list[dict[str, object]])):
        given = {known.get(squashed(key), key): as_text(value) for key, value in entry.items() if value is not None}
        yield _LabelRow({key: value.strip() for key, value in given.items()}, file, written.line(index))


def _rubrics(episode: Episode, experiment: Experiment) -> dict[str, str]:
    task: Task | None = experiment.tasks.get(episode.task_id)
    return {} if task is None else dict(experiment.judges.rubrics(episode, task))


def _fingerprint(episode: Episode, rubric: str) -> str:
    """Episode ids repeat from run to run. It starts with a letter, so that no spreadsheet reads it as a number."""
    return f"f{digest([rubric, as_it_happened(episode, None)])[:10]}"
