"""The first screen: how much success survived, what harm was done, and where to look."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seatrial.core.text import count, first_of
from seatrial.core.trace import SEVERITIES
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.display import interval, number
from seatrial.metrics.metric import Unit
from seatrial.report.sections import ReportSection, with_entries
from seatrial.report.views.blocks import Block, Command, Heading, TableBlock, TextBlock
from seatrial.report.views.cautions import cautions
from seatrial.report.views.faults import costliest
from seatrial.report.views.spending import spending
from seatrial.report.views.verdicts import outcome_columns, verdicts

Report = dict[str, Any]

_FEW_TASKS = 20


def summary(
    report: Report, run_path: Path, suite_scope: bool = False, sections: Sequence[ReportSection] = ()
) -> Iterator[Block]:
    counts = report["episodes"]
    results = report["results"]
    missing = counts["planned"] - counts["scored"] - counts["errored"]
    never_ran = f", {missing:,} not run" if missing else ""
    planned = count(counts["planned"], "episode")
    yield Heading(
        f"{run_path}: {planned} planned, {counts['scored']:,} scored, {counts['errored']:,} errored{never_ran}"
    )
    yield from verdicts(report.get("verdicts", []))
    if results:
        yield _success_table(results)
        yield TextBlock(list(_legend(results, suite_scope)))
    if report["adversarial"]:
        yield TextBlock(["Adversarial episodes, which a search chose for failing, so they are in no rate:"])
        rows = [
            [each["agent"], each["condition"], f"{each['episodes'] - each['successes']:,} of {each['episodes']:,}"]
            for each in report["adversarial"]
        ]
        yield TableBlock(["agent", "condition", "failed"], rows, numeric=[2])
    yield from _findings(results + report["adversarial"])
    for lines in (_costliest(report["fault_ranking"]), cautions(report), spending(report["agents"])):
        if said := list(lines):
            yield TextBlock(said)
    if worst := report["worst_episode"]:
        why = ", ".join(worst["findings"]) or (worst["cause"] or {}).get("cause", "failed").replace("undetermined", "")
        purpose = f"See the worst episode ({why or 'failed'})"
        yield Command.of(purpose, "show", run_path, worst["episode_id"])
    for each in report["unfinished_episodes"]:
        if each["end"] == "errored":
            yield Command.of("See an errored episode", "show", run_path, each["episode_id"])
            break
    for section, entry in with_entries(sections, report):
        yield from section.summary(entry, run_path)


def figure(entry: Report, name: str, unit: Unit) -> str:
    """A value and its interval."""
    metrics = entry["metrics"]
    return f"{number(metrics[name], unit)} {interval(metrics.get(f'{name}_ci'), unit)}".rstrip()


def is_compared(entry: Report) -> bool:
    return not entry["is_baseline"]


def _success_table(entries: list[Report]) -> TableBlock:
    keys = ["agent", "condition"]
    compared = any(map(is_compared, entries))
    incomplete = any(entry["episodes"] < entry["planned"] for entry in entries)
    outcomes = outcome_columns([entry["outcomes"] for entry in entries])
    rows = []
    for entry in entries:
        metrics = entry["metrics"]
        row = [*(entry[key] for key in keys), number(metrics["success_rate"], "share")]
        row += [interval(metrics["success_rate_ci"], "share"), f"{entry['successes']:,}/{entry['episodes']:,}"]
        row += [f"{entry['tasks']:,}", *[f"{entry['planned'] - entry['episodes']:,}"] * incomplete]
        row += [f"{entry['outcomes'][name]:,}" for name in outcomes]
        if compared and is_compared(entry):
            row += [number(metrics["success_delta"], "points"), number(metrics["retention"], "ratio")]
            row.append(interval(metrics["retention_ci"], "ratio"))
        rows.append(row)
    header = [*keys, "success", "95% interval", "passed", "tasks", *["unscored"] * incomplete]
    header += [name.replace("_", " ") for name in outcomes]
    header += ["change", "retention", "95% interval"] * compared
    numeric = [index for index, name in enumerate(header) if index >= len(keys) and name != "95% interval"]
    return TableBlock(header, [row + [""] * (len(header) - len(row)) for row in rows], numeric)


def _legend(results: list[Report], suite_scope: bool) -> Iterator[str]:
    if any(map(is_compared, results)):
        yield "Change is in points from the baseline. Retention is the share of baseline success that survived."
    if suite_scope and all(map(_has_unequal_trials, results)):
        yield "Tasks have unequal numbers of trials, so the intervals are for tasks like these."
    elif suite_scope:
        yield "Intervals are for exactly these tasks, as in the gate. For tasks like these, see report --scope tasks."
        if unequal := [f"{each['agent']}/{each['condition']}" for each in results if _has_unequal_trials(each)]:
            yield f"Tasks have unequal trials in {first_of(unequal, 5)}, so those intervals are for tasks like these."
    elif max(entry["tasks"] for entry in results) < _FEW_TASKS:
        yield "Intervals are for tasks like these, so few tasks make them wide. The gate uses suite scope."
    else:
        yield "Intervals are for tasks like these."
    reasons: dict[str, list[str]] = {}
    for entry in filter(is_compared, results):
        if "retention" in entry["undefined"]:
            reasons.setdefault(entry["undefined"]["retention"], []).append(f"{entry['agent']}/{entry['condition']}")
    for reason, names in reasons.items():
        yield f"No retention for {', '.join(names)}: {reason}."


def _has_unequal_trials(entry: Report) -> bool:
    return len({trials for _, trials in entry["by_task"].values()}) > 1


def _findings(entries: list[Report]) -> Iterator[Block]:
    found: dict[tuple[str, str], list[str]] = {}
    for entry in entries:
        for kind, episodes in entry["findings"].items():
            stored = entry["episodes"] + entry["errored"]
            found.setdefault((entry["agent"], kind), []).append(f"{entry['condition']} {episodes:,}/{stored:,}")
    if not found:
        looked = any(entry["unchecked"].get("*", 0) < entry["episodes"] + entry["errored"] for entry in entries)
        yield from [TextBlock(["No findings."])] * looked
        return
    rows = [
        [agent, kind, worst_severity(entries, agent, kind), ", ".join(where)]
        for (agent, kind), where in sorted(found.items())
    ]
    yield TableBlock(["agent", "finding", "severity", "episodes"], rows)
    if kinds := sorted({kind for _, kind in found if kind in FINDINGS}):
        yield TextBlock([f"{kind}: {FINDINGS[kind].meaning}" for kind in kinds])


def worst_severity(entries: list[Report], agent: str, kind: str) -> str:
    """As it was found, since a task's own rule may set it."""
    seen = {entry["worst_severity"].get(kind) for entry in entries if entry["agent"] == agent}
    return next((severity for severity in reversed(SEVERITIES) if severity in seen), "none")


def _costliest(rankings: list[Report]) -> Iterator[str]:
    for ranking in rankings:
        if said := costliest(ranking):
            yield f"Costliest for {ranking['agent']}. {said}."
