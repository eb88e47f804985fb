"""Gating a run folder: where its rules come from, and what is said beside the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from seatrial.core.errors import InputError, unknown
from seatrial.gates.changes import changes, some_of
from seatrial.gates.gate import counterpart, gate
from seatrial.gates.presets import PRESETS, PresetGate, preset
from seatrial.gates.results import GateVerdict
from seatrial.gates.rules import Rule, wrong_names
from seatrial.gates.sequential import replayed
from seatrial.gates.stored import read_results
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.results import Results, Selection, check_exclusions
from seatrial.parsing.documents import Document, read_document
from seatrial.store.reader import MANIFEST, StoredRun

# What --against asks when no rule says.
NO_REGRESSION = ({"metric": "success_rate", "max_drop": 0.05}, {"severity": "high", "max_rise": 0})


def own_rules(run: StoredRun) -> list[Rule]:
    """The gate of the suite that made the run."""
    written = (run.manifest.suite or {}).get("gate") or []
    rules: list[Rule] = Document.of(written, run.path / MANIFEST).parse(list[Rule])
    return rules


def gate_run(
    run: StoredRun,
    rules: Sequence[Rule] | Path | str | None = None,
    *,
    against: StoredRun | None = None,
    agents: Sequence[str] = (),
    exclude: Sequence[str] = (),
    results: Results | None = None,
    flags: Sequence[str] = (),
    gates: Mapping[str, PresetGate] | None = None,
) -> GateVerdict:
    """`rules` may be a file or a preset's name, and by default is the suite's own gate.

    `results` saves reading the run again. `gates` are the presets that give their own verdict, and take `flags`.
    """
    gates = gates or {}
    own_gate = gates.get(rules) if isinstance(rules, str) else None
    if flags and own_gate is None:
        raise InputError(f"--flag goes with --preset {' or '.join(gates)}")
    document = None
    chosen: list[Rule]
    if isinstance(rules, Path):
        document = _rules_in(read_document(rules))
        chosen = document.parse(list[Rule])
    elif rules is None:
        # A run may have been narrowed to some of its suite's agents.
        chosen = [rule for rule in own_rules(run) if rule.agent in (None, *run.manifest.agents)]
    else:
        chosen = preset(rules, gates) if isinstance(rules, str) else list(rules)
    if against is not None and not any(rule.compares_runs for rule in chosen):
        chosen += [Rule.model_validate(rule) for rule in NO_REGRESSION]
    if not chosen and own_gate is None and not own_rules(run):
        advice = f"Give --rules FILE, --against RUN, or --preset with one of: {', '.join(PRESETS)}"
        raise InputError(f"the run's suite has no `gate`. {advice}", run.path)

    results = results or read_results(run, Selection(exclude))
    earlier = None if against is None else read_results(against, Selection(exclude))
    check_exclusions(exclude, *filter(None, (results, earlier)))
    samples = results.samples + results.adversarial
    known = {sample.agent for sample in samples}
    for agent in agents:
        if agent not in known:
            raise InputError(f"--agent: {unknown('agent', agent, known)}", run.path)
    notes = [
        f"Warning: the run was narrowed to {part} {some_of(getattr(run.manifest, part))}, and no others were gated."
        for part in run.manifest.narrowed
    ]
    if rules is not None and not isinstance(rules, str):
        findings = {kind for sample in samples for trial in sample.stored for kind in trial.findings}
        unseen = _unseen_findings(chosen, findings) if run.manifest.suite is None else []
        notes += [
            f"No episode has a finding named {kind!r}, nor is it one of Seatrial's. Check the name." for kind in unseen
        ]
        conditions = {sample.condition for sample in samples}
        for message, *keys in wrong_names(chosen, known, conditions, results.tags(), findings.union(unseen)):
            raise InputError(message) if document is None else document.error(message, *keys)

    if own_gate is not None:
        verdict = own_gate(results, run.manifest, earlier, agents, flags)
    elif run.manifest.drawing is None:
        verdict = gate(results, chosen, earlier, agents)
    else:
        verdict = replayed(results, chosen, run.manifest, agents)
    if against is not None and earlier is not None:
        notes += _differences(against, run, earlier, results) + _dropped(earlier, results, agents)
    return replace(verdict, notes=verdict.notes + notes)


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
