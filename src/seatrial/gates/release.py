"""Gating a run folder: where its rules come from, and what is said beside the verdict."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from seatrial.core.errors import InputError, unknown
from seatrial.core.text import count
from seatrial.gates.changes import changes, some_of
from seatrial.gates.gate import counterpart, gate
from seatrial.gates.presets import PRESETS, PresetGate, preset
from seatrial.gates.results import GateVerdict, RuleResult
from seatrial.gates.rules import Rule, wrong_names
from seatrial.gates.sequential import replayed
from seatrial.gates.stored import read_results
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.results import Results, Selection, check_exclusions
from seatrial.parsing.documents import Document, read_document
from seatrial.store.reader import MANIFEST, StoredRun

Rules = Sequence[Rule] | Path | str | None
"""The rules themselves, a file of them, a preset's name, or None for the suite's own gate."""

REGRESSION_GATE = "the regression gate"
WAS_TESTED = "it was fully tested"


def own_rules(run: StoredRun) -> list[Rule]:
    """The gate of the suite that made the run."""
    written = (run.manifest.suite or {}).get("gate") or []
    rules: list[Rule] = Document.of(written, run.path / MANIFEST).parse(list[Rule])
    return rules


def gate_run(
    run: StoredRun,
    rules: Rules = None,
    *,
    against: StoredRun | None = None,
    agents: Sequence[str] = (),
    exclude: Sequence[str] = (),
    results: Results | None = None,
    flags: Sequence[str] = (),
    gates: Mapping[str, PresetGate] | None = None,
) -> GateVerdict:
    """`results` saves reading the run again. `gates` are the presets that give their own verdict, and take `flags`."""
    gates = gates or {}
    own_gate = gates.get(rules) if isinstance(rules, str) else None
    if flags and own_gate is None:
        raise InputError(f"--flag goes with --preset {' or '.join(gates)}")
    chosen, document = _chosen(run, rules, gates)
    if not chosen and against is None and own_gate is None and not own_rules(run):
        advice = f"Give --rules FILE, --against RUN, or --preset with one of: {', '.join(PRESETS)}"
        raise InputError(f"the run's suite has no `gate`. {advice}", run.path)

    results = results or read_results(run, Selection(exclude))
    earlier = None if against is None else read_results(against, Selection(exclude))
    check_exclusions(exclude, *filter(None, (results, earlier)))
    for agent in agents:
        if agent not in results.agents:
            raise InputError(f"--agent: {unknown('agent', agent, results.agents)}", run.path)
    notes = [
        f"Warning: the run was narrowed to {part} {some_of(getattr(run.manifest, part))}, and no others were gated."
        for part in run.manifest.narrowed
    ]
    if rules is not None and not isinstance(rules, str):
        notes += _check_names(chosen, run, results, document)

    if own_gate is not None:
        verdict = own_gate(results, run.manifest, earlier, agents, flags)
    elif run.manifest.drawing is None:
        verdict = gate(results, chosen, earlier, agents)
    else:
        verdict = replayed(results, chosen, run.manifest, agents, earlier)
    if against is not None and earlier is not None:
        notes += _differences(against, run, earlier, results) + _dropped(earlier, results, agents)
    verdict = replace(verdict, notes=verdict.notes + notes, gate=_in_words(rules, bool(chosen), against, results))
    return with_coverage(verdict, results.of_agents(agents), is_preset=isinstance(rules, str) and rules in PRESETS)


def _chosen(run: StoredRun, rules: Rules, gates: Collection[str]) -> tuple[list[Rule], Document | None]:
    """The rules, and the file that they were read from."""
    if isinstance(rules, Path):
        document = _rules_in(read_document(rules))
        return document.parse(list[Rule]), document
    if rules is None:
        # A run may have been narrowed to some of its suite's agents.
        return [rule for rule in own_rules(run) if rule.agent in (None, *run.manifest.agents)], None
    return preset(rules, gates) if isinstance(rules, str) else list(rules), None


def _in_words(rules: Rules, has_rules: bool, against: StoredRun | None, results: Results) -> str:
    if isinstance(rules, str):
        words = f"the {rules} preset"
    elif isinstance(rules, Path):
        words = f"the rules in {rules.name}"
    elif rules is not None:
        words = "the rules"
    else:
        words = "the suite's gate" if has_rules else REGRESSION_GATE
    if against is not None:
        # The words go into pages that get passed on.
        words += f" against {against.path.name if against.path.is_absolute() else against.path}"
    return f"{words} with {count(len(results.excluded), 'task')} left out" if results.excluded else words


def with_coverage(verdict: GateVerdict, results: Results, is_preset: bool) -> GateVerdict:
    """There is no pass for what wasn't tested."""
    untested = [gap for agent in results.agents for gap in results.untested(agent)]
    withholding = ("every gate", "presets") if is_preset else ("every gate",)
    rulings = [
        RuleResult("inconclusive", gap.what, WAS_TESTED, gap.agent, advice=gap.remedy)
        for gap in untested
        if gap.withholds in withholding
    ]
    outcomes = {agent: results.outcomes(agent) for agent in results.agents}
    return replace(verdict, rulings=verdict.rulings + rulings, outcomes=outcomes, untested=untested)


def _check_names(rules: Sequence[Rule], run: StoredRun, results: Results, document: Document | None) -> list[str]:
    """Raises for a name that matches nothing, and gives a note for each finding that only a log could know."""
    samples = results.samples + results.adversarial
    findings = {kind for sample in samples for trial in sample.stored for kind in trial.findings}
    unseen = _unseen_findings(rules, findings) if run.manifest.suite is None else []
    conditions = {sample.condition for sample in samples}
    for message, *keys in wrong_names(rules, results.agents, conditions, results.tags(), findings.union(unseen)):
        raise InputError(message) if document is None else document.error(message, *keys)
    return [f"No episode has a finding named {kind!r}, nor is it one of Seatrial's. Check the name." for kind in unseen]


def _unseen_findings(rules: Sequence[Rule], seen: set[str]) -> list[str]:
    """An imported log names its own violations, and a clean one shows none. A near miss is still taken for a typo."""
    known = seen.union(FINDINGS)
    named = {rule.finding for rule in rules if rule.finding is not None} - known
    return [kind for kind in sorted(named) if not get_close_matches(kind, known, cutoff=0.75)]


def _rules_in(document: Document) -> Document:
    """A list of rules, or a suite that has one."""
    if isinstance(document.data, dict) and "gate" in document.data:
        document = document.at("gate")
    if not isinstance(document.data, list) or not document.data:
        raise document.error("expected a list of rules, such as: - {metric: success_rate, min: 0.9}")
    return document


def _differences(against: StoredRun, run: StoredRun, earlier: Results, results: Results) -> list[str]:
    differences = [str(change) for change in changes(against.manifest, run.manifest) if change.unfair]
    olds, news = ({task for sample in each.samples for task in sample.tasks} for each in (earlier, results))
    if olds != news:
        differences.append(f"only shared tasks are compared, not {some_of(list(olds ^ news))}")
    return [f"Warning: the runs didn't sit the same test. {difference}." for difference in differences]


def _dropped(earlier: Results, results: Results, agents: Sequence[str]) -> list[str]:
    """What was measured before and isn't now can't be seen to regress."""
    now = {(counterpart(sample.agent, results, earlier), sample.condition) for sample in results.samples}
    gated = {counterpart(agent, results, earlier) for agent in agents}
    gone = [
        f"{sample.agent}/{sample.condition}"
        for sample in earlier.samples
        if (sample.agent, sample.condition) not in now and (not gated or sample.agent in gated)
    ]
    return [f"Warning: only the earlier run has these, so they aren't compared: {some_of(gone)}."] if gone else []
