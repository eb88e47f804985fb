"""Gathers what the page shows, from its verdict down to its episodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seatrial.core.trace import Episode
from seatrial.gates.presets import PresetGate
from seatrial.gates.release import Rules
from seatrial.gates.stored import read_results
from seatrial.metrics.results import Results, Selection, check_exclusions
from seatrial.report.data import entries
from seatrial.report.html import charts
from seatrial.report.html.browser import browser
from seatrial.report.html.cards import card
from seatrial.report.html.fixes import first_fixes
from seatrial.report.html.heat import heat_maps
from seatrial.report.html.rendering import render
from seatrial.report.html.status import headline, standings
from seatrial.report.load import check_slices, report_of, section_entries, verdict_entries
from seatrial.report.sections import ReportSection, with_entries
from seatrial.report.views.cautions import cautions
from seatrial.report.views.labels import agreement
from seatrial.report.views.spending import spending
from seatrial.report.views.summary import Report
from seatrial.report.views.verdicts import tool_coverage
from seatrial.report.views.whole import in_suite_scope
from seatrial.store.case import read_cases
from seatrial.store.coverage import HuntCoverage, LooseEnd, read_coverage
from seatrial.store.reader import StoredRun

FILE_NAME = "report.html"

RECOVERY = ("fault_exposure", "behavioral_recovery", "adaptation_latency", "mean_time_to_recovery")
EFFICIENCY = ("latency_p50", "latency_p95", "tokens_per_episode", "cost_per_episode", "cost_per_success")
_BY_AGENT = ("results", "reliability", "fault_ranking")
_DRAWN = ("verifier_pass_rate", "pass_hat_k", "pass_at_k", "safety", *RECOVERY, *EFFICIENCY)


class Earlier(NamedTuple):
    """A run that this one was compared with."""

    before: Path
    report: Report


def page_report(
    run: StoredRun,
    results: Results,
    sections: Sequence[ReportSection] = (),
    rules: Rules = None,
    gates: Mapping[str, PresetGate] | None = None,
) -> Report:
    """The part of the JSON that the page draws, which covers the terminal's first screen too."""
    report = report_of(results, brief=True, also=_DRAWN) | section_entries(run, results, sections)
    report |= verdict_entries(run, results, rules, gates)
    return report | {"reliability": [entries.reliability(profile) for profile in results.profiles]}


def run_page(
    run: StoredRun,
    selection: Selection,
    by: Sequence[str] = (),
    suite_scope: bool = True,
    comparison: Earlier | None = None,
    sections: Sequence[ReportSection] = (),
    rules: Rules = None,
    gates: Mapping[str, PresetGate] | None = None,
) -> str:
    results = read_results(run, selection)
    check_exclusions(() if comparison else selection.exclude, results)  # `compare` has checked against both runs
    check_slices(by, results.tags() if by else {})
    report = page_report(run, results, sections, rules, gates)
    return as_html(run, results, report, by, suite_scope, comparison, sections)


def as_html(
    run: StoredRun,
    results: Results,
    report: Report,
    by: Sequence[str] = (),
    suite_scope: bool = True,
    comparison: Earlier | None = None,
    sections: Sequence[ReportSection] = (),
) -> str:
    path = _as_shared(run.path)
    found, unreadable = read_cases(run.path)
    cases = {path / file.relative_to(run.path): case for file, case in found.items()}
    hunt = read_coverage(run.path)
    added = list(with_entries(sections, report))
    report = in_suite_scope(report) if suite_scope else report
    agents = standings(report, results, comparison.report["verdicts"] if comparison else ())
    order = {each.agent: place for place, each in enumerate(agents)}
    report = report | {key: sorted(report[key], key=lambda entry: order[entry["agent"]]) for key in _BY_AGENT}
    # A comparison's first screen speaks of the agents that were compared.
    leading = [each for each in agents if each.change] or agents
    fixes = first_fixes(run, path, results.of_agents([each.agent for each in leading]), cases)
    regressions = [ruling for each in agents if each.change for ruling in each.change["rules"]]
    linked = [
        *(ruling["episode_id"] for ruling in regressions),
        *(fix.example.episode_id for fix in fixes if fix.example),
        *(ruling["episode_id"] for verdict in report["verdicts"] for ruling in verdict["blockers"]),
        *(case.episode for case in cases.values()),
        *(ends[0].episode_id for ends in _loose_ends(hunt)),
        *_examples(report),
        *(example for section, entry in added for example in section.examples(entry)),
    ]
    return render(
        manifest=run.manifest,
        path=path,
        report=report,
        headline=headline(leading),
        cards=[card(each, report, fixes, cases, hunt) for each in leading],
        agents=agents,
        fixes=fixes,
        cautions=[*cautions(report), *unreadable, *_notes(report)],
        spending=list(spending(report["agents"])),
        suite_scope=suite_scope,
        heat_maps=heat_maps(results, by, list(order)),
        pass_curves=charts.pass_curves(report["results"], agents),
        calibrations=charts.calibrations(report["reliability"]),
        recovery=RECOVERY,
        efficiency=EFFICIENCY,
        added=added,
        agreement=list(agreement(report["labels"])),
        tool_coverage=[] if hunt else list(tool_coverage(report["coverage"])),
        cases=cases,
        hunt=hunt,
        loose_ends=_loose_ends(hunt),
        comparison=comparison and comparison._replace(before=_as_shared(comparison.before)),
        first_episode=next(filter(None, linked), None),
        browser=browser(run, results, list(filter(None, linked)), _earlier_episodes(comparison, regressions)),
    )


def save_beside(run: StoredRun, page: str) -> Path:
    """Whole or not at all, since it may be taking the place of an earlier one."""
    file = run.path / FILE_NAME
    unfinished = file.with_suffix(".unfinished")
    try:
        unfinished.write_text(page, encoding="utf-8")
        return unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def _as_shared(folder: Path) -> Path:
    """A page gets passed on, so it names a run from the current folder if it is beneath it, and otherwise by name."""
    if not folder.is_absolute():
        return folder
    whole = folder.resolve()
    return whole.relative_to(Path.cwd()) if Path.cwd() in whole.parents else Path(whole.name)


def _loose_ends(hunt: HuntCoverage | None) -> list[list[LooseEnd]]:
    """Those with the same symptom and the same reason go together."""
    groups: dict[tuple[str, str], list[LooseEnd]] = {}
    for end in hunt.loose_ends if hunt else ():
        groups.setdefault((end.symptom, end.why), []).append(end)
    return list(groups.values())


def _notes(report: Report) -> list[str]:
    """The gate's own. The report has already said which agents are scripted."""
    notes = (note for verdict in report["verdicts"] for note in verdict["notes"])
    return [note for note in dict.fromkeys(notes) if "scripted model" not in note]


def _earlier_episodes(comparison: Earlier | None, regressions: list[Report]) -> dict[str, Episode]:
    """By the id of the later episode that each is paired with."""
    if comparison is None:
        return {}
    before = StoredRun(comparison.before)
    return {each["episode_id"]: before.episode(each["earlier_id"]) for each in regressions if each["earlier_id"]}


def _examples(report: Report) -> list[str | None]:
    """The episodes that the report's tables point to."""
    causes = [cause["examples"][0] for entry in report["results"] for cause in entry["causes"]]
    named = [report["worst_episode"], *report["unfinished_episodes"], *causes]
    return [each["episode_id"] for each in named if each]
