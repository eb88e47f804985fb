"""What the episode browser reads: a row for each episode, and as many traces as keep the file small enough to send."""

import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from seatrial.core.trace import BASELINE, SEVERITIES
from seatrial.core.values import to_json
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.results import Results
from seatrial.metrics.sample import Sample
from seatrial.report.html.timeline import timeline
from seatrial.store.reader import StoredRun

MOST_TRACES = 3000
# Compressed. With base64's extra third and one line's overshoot each, they come to under 18 MB.
ROW_BYTES, TRACE_BYTES = 4_000_000, 7_000_000
_UNPACKED_BYTES = 60_000_000  # of each, for a phone's sake
_LONGEST_LINE = 1_000_000
_PASSES_A_CONDITION = 3

Item = tuple[Sample, EpisodeSummary]


@dataclass(frozen=True)
class Browser:
    rows: str  # JSON Lines, deflated, in base64
    traces: str
    episodes: int
    listed: int
    traced: set[str]
    troubled: int  # episodes that failed, errored or have a finding
    troubled_traced: int
    findings: list[str]


def browser(run: StoredRun, results: Results, linked: Sequence[str]) -> Browser:
    """`linked` names the episodes that the page points to, which get their traces first."""
    samples, wanted = results.samples + results.adversarial, dict.fromkeys(linked)
    items = sorted(((sample, trial) for sample in samples for trial in sample.stored), key=_worst_first)
    named = {trial.episode_id: (sample, trial) for sample, trial in items if trial.episode_id in wanted}
    chosen, twins = _with_twins(chain((named[name] for name in wanted if name in named), _spread(items)), samples)

    keys = ((sample.agent, trial.task_id, sample.condition, trial.number) for sample, trial in chosen)
    timelines = (timeline(episode) | {"twin": twins.get(episode.episode_id)} for episode in run.find_each(keys))
    traces, kept = _packed(timelines, TRACE_BYTES)
    traced = {chosen[index][1].episode_id for index in kept}

    # If the list has to be cut short, it keeps the episodes that can be opened.
    items.sort(key=lambda item: item[1].episode_id not in traced)
    rows, listed = _packed(map(_row, items), ROW_BYTES)
    troubled = [trial.episode_id in traced for _, trial in items if _is_troubled(trial)]
    findings = sorted({kind for _, trial in items for kind in trial.findings})
    return Browser(rows, traces, len(items), len(listed), traced, len(troubled), sum(troubled), findings)


def _is_troubled(trial: EpisodeSummary) -> bool:
    return not trial.success or bool(trial.findings)


def _worst_first(item: Item) -> int:
    trial = item[1]
    harm = SEVERITIES.index(trial.severities[-1]) + 1 if trial.severities else 0
    return -3 * harm - {False: 2, None: 1, True: 0}[trial.success]


def _spread(items: list[Item]) -> Iterator[Item]:
    """A few passes of each condition, then the troubled of every sort in turn, then the other passes."""
    troubled: dict[object, list[Item]] = {}
    passed: dict[object, list[Item]] = {}
    for item in items:
        sample, trial = item
        if _is_troubled(trial):
            troubled.setdefault((sample, trial.end, trial.findings, trial.assigned), []).append(item)
        else:
            passed.setdefault(sample, []).append(item)
    passes = filter(None, chain.from_iterable(zip_longest(*passed.values())))
    yield from islice(passes, min(_PASSES_A_CONDITION * len(passed), MOST_TRACES // 10))
    yield from filter(None, chain.from_iterable(zip_longest(*troubled.values())))
    yield from passes


def _with_twins(items: Iterable[Item], samples: list[Sample]) -> tuple[list[Item], dict[str, str]]:
    """A twin is the same agent, task and trial in the baseline, or failing that the task's first clean trial."""
    clean: dict[tuple[str, str, int | None], Item] = {}
    baselines = [sample for sample in samples if sample.is_baseline or sample.condition == BASELINE]
    for sample in baselines:
        for trial in sample.stored:
            for number in (trial.number, None):
                clean.setdefault((sample.agent, trial.task_id, number), (sample, trial))
    chosen: dict[str, Item] = {}
    twins = {}
    for sample, trial in items:
        twin = clean.get((sample.agent, trial.task_id, trial.number)) or clean.get((sample.agent, trial.task_id, None))
        pair = [twin, (sample, trial)] if twin and sample not in baselines else [(sample, trial)]
        new = {each[1].episode_id: each for each in pair if each[1].episode_id not in chosen}
        if len(chosen) + len(new) > MOST_TRACES:
            break
        chosen |= new
        if len(pair) > 1:
            twins[trial.episode_id] = pair[0][1].episode_id
    return list(chosen.values()), twins


def _row(item: Item) -> tuple[Any, ...]:
    """In the order of COLUMNS, in episodes.js."""
    sample, trial = item
    return (
        trial.episode_id,
        sample.agent,
        trial.task_id,
        sample.condition,
        trial.number,
        {True: "passed", False: "failed", None: "errored"}[trial.success],
        trial.findings,
        trial.severities[-1] if trial.severities else None,
        [kind for kind, _ in trial.assigned] if trial.faults_planned or sample.kind == "fault" else (),
        trial.tags,
        len(trial.actions),
    )


def _packed(values: Iterable[object], budget: int) -> tuple[str, list[int]]:
    """As many as fit, and which they were."""
    packer, packed, unpacked, kept = zlib.compressobj(4), bytearray(), 0, []
    for index, value in enumerate(values):
        if len(line := to_json(value)) <= _LONGEST_LINE:
            packed += packer.compress(line + b"\n")
            unpacked += len(line)
            kept.append(index)
        if len(packed) >= budget or unpacked >= _UNPACKED_BYTES:
            break
    return b64encode(packed + packer.flush()).decode(), kept
