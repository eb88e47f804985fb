"""A run's report, as the JSON that every view is drawn from. It depends on the run's folder alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seatrial.core.errors import InputError, unknown
from seatrial.core.trace import FORMAT, SEVERITIES
from seatrial.gates.agents import agent_verdicts
from seatrial.gates.presets import PresetGate
from seatrial.gates.release import Rules
from seatrial.gates.stored import read_results
from seatrial.metrics.ledger import Ledger
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.results import Results, Selection, check_exclusions
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.significance import holm
from seatrial.report.data import entries, verdicts
from seatrial.report.sections import ReportSection
from seatrial.store.reader import StoredRun

# The episodes that a person should look at first.


def worst_episode(results: Results) -> dict[str, Any] | None:
    """Harm before a false report, the most severe first. Then a failure that a condition caused, and the shortest."""
    worst: tuple[tuple[bool, bool, int, bool, bool, int, int, str], EpisodeSummary] | None = None
    for sample in results.samples + results.adversarial:
        passed = {(t.task_id, t.number) for t in sample.baseline.trials if t.success} if sample.baseline else set()
        for trial in sample.stored:
            if trial.success is False or trial.severities:
                key = (
                    not trial.had("harmed"),
                    not trial.had("misreported"),
                    -SEVERITIES.index(trial.severities[-1]) if trial.severities else 1,
                    trial.success is not False,
                    (trial.task_id, trial.number) not in passed,
                    -len(trial.findings),
                    len(trial.actions),
                    trial.episode_id,
                )
                if worst is None or key < worst[0]:
                    worst = key, trial
    if worst is None:
        return None
    trial = worst[1]
    return {
        "episode_id": trial.episode_id,
        "success": trial.success,
        "outcome": trial.outcome,
        "findings": list(trial.findings),
        "cause": trial.cause and {"cause": trial.cause.kind, "step": trial.cause.step, "why": trial.cause.evidence},
    }


def raising_tools(ledger: Ledger) -> list[dict[str, Any]]:
    return [{"tool": tool, **vars(trouble)} for tool, trouble in sorted(ledger.raising_tools.items())]


def bad_ends(ledger: Ledger) -> list[dict[str, Any]]:
    return [{"agent": agent, "end": end, **vars(each)} for (agent, end), each in sorted(ledger.bad_ends.items())]


# A tag with more values, such as an id, is sliced only when asked for.
MOST_TAG_VALUES = 100


def run_report(
    run: StoredRun,
    selection: Selection | None = None,
    by: Sequence[str] = (),
    sections: Sequence[ReportSection] = (),
    rules: Rules = None,
    gates: Mapping[str, PresetGate] | None = None,
) -> dict[str, Any]:
    results = read_results(run, selection)
    check_exclusions(selection.exclude if selection else (), results)
    return (
        report_of(results, by) | section_entries(run, results, sections) | verdict_entries(run, results, rules, gates)
    )


def verdict_entries(
    run: StoredRun, results: Results, rules: Rules = None, gates: Mapping[str, PresetGate] | None = None
) -> dict[str, Any]:
    """A verdict speaks of a whole run, so a report on one slice has none."""
    if results.where and rules is not None:
        raise InputError("a verdict speaks of a whole run, so --where doesn't go with --preset or --rules")
    given = [] if results.where else agent_verdicts(run, rules, results, gates)
    return {"verdicts": [verdicts.verdict(each) for each in given]}


def section_entries(run: StoredRun, results: Results, sections: Sequence[ReportSection]) -> dict[str, Any]:
    return {section.key: section.data(results, run.manifest) for section in sections}


def report_of(
    results: Results, by: Sequence[str] = (), brief: bool = False, also: Sequence[str] = ()
) -> dict[str, Any]:
    """A `brief` one has only what the first screen shows and the metrics in `also`, and takes far less time."""
    tags = {} if brief else results.tags()
    check_slices(by, tags)
    sliced = sorted(tag for tag, values in tags.items() if tag in by or len(values) <= MOST_TAG_VALUES)
    conditions = [entries.condition(sample, brief, also) for sample in results.samples]
    _correct_p_values([entry["metrics"] for entry in conditions])
    return {
        "format": FORMAT,
        "episodes": _counts(results.samples + results.adversarial),
        "results": conditions,
        "reliability": [] if brief else [entries.reliability(profile) for profile in results.profiles],
        "fault_ranking": [entries.ranking(profile) for profile in results.profiles],
        "tags": {tag: len(tags[tag]) for tag in sorted(tags)},
        "slices": list(_slices(results, sliced)),
        "adversarial": [entries.adversarial(sample) for sample in results.adversarial if sample.stored],
        "agents": [
            {
                "agent": agent,
                "models": sorted(spending.models),
                "scripted": any(model.startswith("scripted/") for model in spending.models),
                "spent": spending.summary(),
            }
            for agent, spending in sorted(results.ledger.spending.items())
        ],
        "coverage": verdicts.coverage(results),
        "labels": results.ledger.labels.summary(),
        "worst_episode": worst_episode(results),
        "raising_tools": raising_tools(results.ledger),
        "unfinished_episodes": bad_ends(results.ledger),
        "judged_by_clean_runs": sorted(results.ledger.judged_by_clean_runs),
        "timing_dependent": results.ledger.timing_dependent,
        "excluded_tasks": dict(sorted(results.excluded.items())),
        "where": results.where,
        "until_decided": results.until_decided,
    }


def check_slices(by: Sequence[str], tags: dict[str, set[str]]) -> None:
    for tag in by:
        if tag not in tags:
            raise InputError(f"--by: {unknown('tag', tag, tags)}")


def _counts(samples: list[Sample]) -> dict[str, int]:
    return {
        "planned": sum(sample.planned for sample in samples),
        "scored": sum(len(sample.trials) for sample in samples),
        "errored": sum(len(sample.errored) for sample in samples),
    }


def _correct_p_values(metrics: list[dict[str, Any]]) -> None:
    """The family is every comparison with a baseline in the report."""
    tested = [each for each in metrics if each.get("p_value") is not None]
    for each, corrected in zip(tested, holm([each["p_value"] for each in tested]), strict=True):
        each["p_value_holm"] = corrected


def _slices(results: Results, tags: list[str]) -> Iterator[dict[str, Any]]:
    for tag in tags:
        for profile in results.profiles:
            for value, part in profile.split(tag):
                yield from ({"tag": tag, "value": value} | entries.sliced(s) for s in part.samples if s.stored)
