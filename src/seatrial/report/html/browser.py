"""What the episode browser reads: a row for each episode, and as many traces as keep the file small enough to send."""

import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from msgspec.structs import replace

from seatrial.core.trace import BASELINE, SEVERITIES, Episode
from seatrial.core.values import to_json
from seatrial.metrics.reading.summary import EpisodeSummary, count_outcomes, read_trial
from seatrial.metrics.results import Results
from seatrial.metrics.sample import Sample
from seatrial.report.html.timeline import Entry, timeline
from seatrial.report.twins import Course, course, steps_in_common
from seatrial.store.reader import StoredRun

MOST_TRACES = 3000
# Compressed. With base64's extra third and one line's overshoot each, they come to under 18 MB.
ROW_BYTES = 4_000_000
TRACE_BYTES = 7_000_000
_UNPACKED_BYTES = 60_000_000  # of each, for a phone's sake
_PASSES_A_CONDITION = 3

Item = tuple[Sample, EpisodeSummary]


@dataclass(frozen=True)
class Browser:
    rows: str  # JSON Lines, deflated, in base64
    traces: str
    episodes: int
    listed: int
    traced: set[str]
    paired: set[str]  # those that can be shown beside an earlier run's episode
    troubled: int  # episodes that failed, errored or have a finding
    troubled_traced: int
    findings: list[str]


def browser(run: StoredRun, results: Results, linked: Sequence[str], earlier: Mapping[str, Episode]) -> Browser:
    """`linked` names the episodes that the page points to, which get their traces first.

    `earlier` gives some of them the episode of an earlier run that they are to be shown beside.
    """
    samples = results.samples + results.adversarial
    wanted = dict.fromkeys(linked)
    items = sorted(((sample, trial) for sample in samples for trial in sample.stored), key=_worst_first)
    named = {trial.episode_id: (sample, trial) for sample, trial in items if trial.episode_id in wanted}
    chosen, twins = _with_twins(chain((named[name] for name in wanted if name in named), _spread(items)), samples)

    keys = ((sample.agent, trial.task_id, sample.condition, trial.number) for sample, trial in chosen)
    traces, kept = _packed(_sharing_texts(_timelines(run.find_each(keys), twins, earlier)), TRACE_BYTES)
    traced = {trial.episode_id for _, trial in chosen[:kept]}

    # If the list has to be cut short, it keeps the episodes that can be opened.
    items.sort(key=lambda item: item[1].episode_id not in traced)
    rows, listed = _packed(map(_row, items), ROW_BYTES)
    troubled = [trial.episode_id in traced for _, trial in items if _is_troubled(trial)]
    findings = sorted({kind for _, trial in items for kind in trial.findings})
    paired = traced.intersection(earlier)
    return Browser(rows, traces, len(items), listed, traced, paired, len(troubled), sum(troubled), findings)


def _timelines(episodes: Iterable[Episode], twins: dict[str, str], earlier: Mapping[str, Episode]) -> Iterator[Entry]:
    """A twin comes before the episodes that are shown beside it."""
    courses: dict[str, Course] = {}
    compared = {*twins, *twins.values(), *earlier}
    for episode in episodes:
        name = episode.episode_id
        if name in compared:
            courses[name] = course(episode)
        entry = timeline(episode)
        if name in twins:
            entry["twin"] = {"id": twins[name], "alike": steps_in_common(courses[name], courses[twins[name]])}
        if before := earlier.get(name):
            entry["earlier"] = {
                "row": _columns(before.agent, before.condition, read_trial(before), faulted=False),
                "trace": timeline(replace(before, transcript=None)),
                "alike": steps_in_common(courses[name], course(before)),
            }
        yield entry


def _sharing_texts(timelines: Iterable[Entry]) -> Iterator[Entry]:
    """A system prompt or a tool's description is the same in many episodes, so each text is in the file once.

    A conversation holds numbers, which count through every trace's `texts` in turn.
    """
    numbers: dict[str, int] = {}
    for entry in timelines:
        entry["texts"] = []
        for passage in entry.get("conversation", ()):
            for text in passage["texts"]:
                if text not in numbers:
                    numbers[text] = len(numbers)
                    entry["texts"].append(text)
            passage["texts"] = [numbers[text] for text in passage["texts"]]
        yield entry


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
    sample, trial = item
    return _columns(sample.agent, sample.condition, trial, bool(trial.faults_planned) or sample.kind == "fault")


def _columns(agent: str, condition: str, trial: EpisodeSummary, faulted: bool) -> tuple[Any, ...]:
    """In the order of COLUMNS, in episodes.js."""
    outcome = next(name for name, episodes in count_outcomes([trial]).items() if episodes)
    return (
        trial.episode_id,
        agent,
        trial.task_id,
        condition,
        trial.number,
        {True: "passed", False: "failed", None: "errored"}[trial.success],
        outcome.replace("_", " "),
        trial.findings,
        trial.severities[-1] if trial.severities else None,
        [kind for kind, _ in trial.assigned] if faulted else (),
        trial.tags,
        len(trial.actions) if trial.actions or trial.calls else None,
        list(dict.fromkeys(trial.actions)),
    )


def _packed(values: Iterable[object], budget: int) -> tuple[str, int]:
    """As many of the first as fit, and how many that is."""
    packer = zlib.compressobj(4)
    packed = bytearray()
    unpacked = 0
    kept = 0
    for value in values:
        line = to_json(value) + b"\n"
        packed += packer.compress(line)
        unpacked += len(line)
        kept += 1
        if len(packed) >= budget or unpacked >= _UNPACKED_BYTES:
            break
    return b64encode(packed + packer.flush()).decode(), kept
