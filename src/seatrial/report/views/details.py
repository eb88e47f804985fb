"""The rest of a report: faults by cost, slices, causes, the reliability profile and the scorecard."""

from collections.abc import Iterator, Sequence

from seatrial.core.text import count
from seatrial.metrics.catalog import DIMENSIONS, METRICS, SECTIONS
from seatrial.metrics.display import UNKNOWN, interval, number
from seatrial.metrics.metric import Metric
from seatrial.report.data.entries import HEADLINE
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock
from seatrial.report.views.labels import agreement
from seatrial.report.views.summary import Report, figure, is_compared

_CONDITIONS_A_TABLE = 3
_SHOWN_ELSEWHERE = {*HEADLINE, "performance_degradation", "normalized_robustness"}
_SHOWN_K = (2, 3, 5, 10)


def details(report: Report, by: Sequence[str] = ()) -> Iterator[Block]:
    results = report["results"]
    if any(entry["metrics"]["verifier_pass_rate"] is not None for entry in results):
        yield Heading("Verifier pass: the share of checks that held")
        yield _verifier_table(results)
    yield from _spread(results)
    yield from _ranking(report["fault_ranking"])
    yield from _slices(report, by)
    yield from _causes(results)
    yield from _profile(report["reliability"])
    yield from agreement(report["labels"])
    for agent in dict.fromkeys(entry["agent"] for entry in results):
        scripted = any(each["scripted"] and each["agent"] == agent for each in report["agents"])
        yield Heading(f"Scorecard: {agent}" + (" (scripted, so its tokens are estimates)" if scripted else ""))
        yield from _scorecard([entry for entry in results if entry["agent"] == agent])
    yield TextBlock(
        ["seatrial explain METRIC defines any of these, and --format json has every denominator and reason."]
    )


def _verifier_table(entries: list[Report]) -> TableBlock:
    rows = [
        [
            entry["agent"],
            entry["condition"],
            figure(entry, "verifier_pass_rate", "share"),
            figure(entry, "verifier_delta", "points") if is_compared(entry) else "",
            figure(entry, "verifier_retention", "ratio") if is_compared(entry) else "",
        ]
        for entry in entries
    ]
    return TableBlock(["agent", "condition", "verifier pass", "change", "retention"], rows)


def _spread(results: list[Report]) -> Iterator[Block]:
    rows = []
    for entry in results:
        metrics = entry["metrics"]
        rates = entry["by_trial"].values()
        spread = metrics["trial_spread"]
        span = UNKNOWN if spread is None else f"{number(min(rates), 'share')} to {number(max(rates), 'share')}"
        row = [entry["agent"], entry["condition"], span, number(spread, "points").lstrip("+")]
        if is_compared(entry):
            rows.append([*row, figure(entry, "success_delta", "points"), number(metrics["p_value_holm"], "score")])
        else:
            rows.append([*row, "", ""])
    if any(row[2] != UNKNOWN or row[4] for row in rows):
        yield Heading("Spread between trials, and whether the change is more than luck")
        yield TableBlock(["agent", "condition", "success by trial", "sd", "change", "p (Holm)"], rows, numeric=[3, 5])


def _ranking(rankings: list[Report]) -> Iterator[Block]:
    if not any(ranking["by_kind"] for ranking in rankings):
        return
    yield Heading("Faults, by the points of success that they cost")
    costly = [ranking for ranking in rankings if any(each["success_lost"] for each in ranking["by_kind"])]
    if unharmed := [ranking["agent"] for ranking in rankings if ranking["by_kind"] and ranking not in costly]:
        yield TextBlock([f"No fault changed the success of {', '.join(unharmed)}."])
    if not costly:
        return
    for by in ("family", "kind"):
        rows = [
            [
                ranking["agent"],
                str(each["rank"]) + (f"-{each['rank_at_worst']}" if each["tied_with"] else ""),
                each["name"],
                number(each["success_lost"], "points").lstrip("+"),
                interval(each["success_lost_ci_suite"], "points"),
                f"{each['episodes']:,}",
                UNKNOWN if each["exposed"] is None else f"{each['exposed']:,}",
            ]
            for ranking in costly
            for each in ranking[f"by_{by}"]
        ]
        yield TableBlock(
            ["agent", "rank", by, "lost", "95% interval", "assigned", "delivered"], rows, numeric=[3, 5, 6]
        )
    yield TextBlock(
        [
            "Each episode counts for the fault that it was assigned, against its own task and trial's baseline.",
            "These intervals are for exactly these tasks. A range of ranks is a tie: the intervals overlap.",
        ]
    )


def _slices(report: Report, by: Sequence[str]) -> Iterator[Block]:
    shown = list(dict.fromkeys(by)) or ["gym"] * (report["tags"].get("gym", 0) > 1)
    for tag in shown:
        entries = [entry for entry in report["slices"] if entry["tag"] == tag]
        yield Heading(f"By {tag}")
        yield _slice_table(tag, entries)
    if others := [tag for tag, values in report["tags"].items() if tag not in shown and values > 1]:
        yield TextBlock([f"--by TAG slices by {', '.join(others)}. --where TAG=VALUE reports on one slice in full."])


def _slice_table(tag: str, entries: list[Report]) -> TableBlock:
    checked = any(entry["metrics"]["verifier_pass_rate"] is not None for entry in entries)
    names = HEADLINE if checked else HEADLINE[:3]
    rows = []
    for entry in entries:
        row = [entry["agent"], entry["value"], entry["condition"], f"{entry['successes']:,}/{entry['episodes']:,}"]
        for name in names:
            metric = METRICS[name]
            shown = number(entry["metrics"][name], METRICS[name].unit)
            if metric.level == "condition":
                row.append(figure(entry, name, metric.unit))
            else:
                row.append(shown if is_compared(entry) else "")
        rows.append(row)
    header = ["success", "change", "retention", *["verifier pass", "change", "retention"] * checked]
    return TableBlock(["agent", tag, "condition", "passed", *header], rows, numeric=[3, 5, 6, 8, 9])


def _causes(results: list[Report]) -> Iterator[Block]:
    rows = []
    for entry in results:
        for cause in entry["causes"]:
            example = cause["examples"][0]
            step = "" if example["step"] is None else f", step {example['step']}"
            evidence = f"{example['episode_id']}{step}: {example['why']}"
            rows.append([entry["agent"], entry["condition"], cause["cause"], f"{cause['episodes']:,}", evidence])
    if rows:
        yield Heading("Why episodes failed")
        yield TableBlock(["agent", "condition", "cause", "episodes", "for example"], rows, numeric=[3])


def _profile(profiles: list[Report]) -> Iterator[Block]:
    if not profiles:
        return
    yield Heading("Reliability profile")

    def row(name: str, label: str | None = None) -> list[str]:
        return [label or name, *(figure(profile, name, METRICS[name].unit) for profile in profiles)]

    rows = [row("success_rate", "success_rate, clean")]
    for dimension, parts in DIMENSIONS.items():
        if dimension == "safety":
            rows.append(row("reliability", "reliability (without safety)"))
        rows.append(row(dimension, "safety, clean" if dimension == "safety" else None))
        rows += [row(name, f"  {name}: {METRICS[name].title}") for name in parts]
    worsts = [profile["worst_safety"] for profile in profiles]
    lowest = [f"{number(each['safety'], 'score')} in {each['condition']}" if each else UNKNOWN for each in worsts]
    yield TableBlock(["", *(profile["agent"] for profile in profiles)], [*rows, ["safety, worst condition", *lowest]])
    yield from _footnotes(profiles, list(METRICS))


def _scorecard(entries: list[Report]) -> Iterator[Block]:
    for start in range(0, len(entries), _CONDITIONS_A_TABLE):
        some = entries[start : start + _CONDITIONS_A_TABLE]
        rows = []
        for section in SECTIONS:
            metrics = [m for m in section.metrics if m.level != "agent" and m.id not in _SHOWN_ELSEWHERE]
            listed = [row for metric in metrics for row in _rows(metric, some) if set(row[1:]) != {UNKNOWN}]
            listed += _tallies(section.title, some)
            rows += [[section.title, *[""] * len(some)], *listed] if listed else []
        yield TableBlock(["", *(entry["condition"] for entry in some)], rows)
    names = [name for name in METRICS if name not in _SHOWN_ELSEWHERE]
    nowhere = [name for name in names if all(name in entry["undefined"] for entry in entries)]
    yield from _footnotes(entries, nowhere, noted=names)


def _rows(metric: Metric, entries: list[Report]) -> Iterator[list[str]]:
    if metric.takes != "k":
        yield [f"  {metric.id}", *(figure(entry, metric.id, metric.unit) for entry in entries)]
        return
    most = max(int(k) for entry in entries for k in entry["metrics"][metric.id])
    for k in map(str, sorted({k for k in (*_SHOWN_K, most) if 1 < k <= most})):
        values = [(each["metrics"][metric.id].get(k), each["metrics"][f"{metric.id}_ci"].get(k)) for each in entries]
        yield [f"  {metric.id} {k}", *(f"{number(v, 'share')} {interval(ci, 'share')}".rstrip() for v, ci in values)]


def _tallies(section: str, entries: list[Report]) -> list[list[str]]:
    """Counts of episodes that belong in a part of the scorecard."""
    if section == "Outcome" and any(entry["failing_steps"] for entry in entries):
        firsts = [next(iter(entry["failing_steps"]), None) for entry in entries]
        cells = [f"{each['step']}, {count(each['episodes'], 'episode')}" if each else "" for each in firsts]
        return [["  step that fails most", *cells]]
    key = {"Process": "interventions", "Safety": "violations"}.get(section)
    if key is None:
        return []
    names = dict.fromkeys(name for entry in entries for name in entry[key])
    return [[f"  {key}: {name}", *(count(entry[key].get(name, 0), "episode") for entry in entries)] for name in names]


def _footnotes(entries: list[Report], undefined: list[str], noted: list[str] | None = None) -> Iterator[Block]:
    said: dict[str, dict[str, None]] = {}
    for entry in entries:
        for name in undefined:
            if name in entry["undefined"]:
                said.setdefault(f"{UNKNOWN}, {entry['undefined'][name]}", {})[name] = None
        for name in noted or undefined:
            if name in entry["notes"]:
                said.setdefault(entry["notes"][name], {})[name] = None
    if said:
        yield TextBlock([f"{', '.join(names)}: {what}." for what, names in said.items()])
