"""A comparison of two runs, as JSON."""

from typing import Any

from seatrial.core.trace import FORMAT
from seatrial.gates.compare import Comparison, Pairing, Shift
from seatrial.gates.results import GateVerdict
from seatrial.metrics.reading.summary import count_outcomes
from seatrial.report.data.entries import ends


def comparison_report(comparison: Comparison) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "verdicts": [_verdict(agent, verdict) for agent, verdict in comparison.verdicts.items()],
        "results": [_pairing(pairing) for pairing in comparison.pairings],
        "manifest_changes": [{"part": change.part, "change": change.what} for change in comparison.changes],
        "warnings": comparison.warnings,
        "notes": comparison.notes,
    }


def _verdict(agent: str, verdict: GateVerdict) -> dict[str, Any]:
    return {"agent": agent, "status": verdict.status, "rules": [ruling.written() for ruling in verdict.rulings]}


def _pairing(pairing: Pairing) -> dict[str, Any]:
    before = pairing.before
    after = pairing.after
    return {
        "agent": after.agent,
        "agent_before": before.agent,
        "condition": after.condition,
        "tasks": len(after.tasks),
        "episodes": {"before": len(before.trials), "after": len(after.trials)},
        "errored": {"before": len(before.errored), "after": len(after.errored)},
        "outcomes": {"before": count_outcomes(before.stored), "after": count_outcomes(after.stored)},
        "direction": pairing.direction,
        "paired_success_ci": [-end for end in reversed(pairing.failures.interval)],
        "p_value_suite": pairing.failures.p_value_either_way(),
        "p_value_suite_holm": pairing.p_value_suite_holm,
        "p_value": pairing.p_value,
        "p_value_holm": pairing.p_value_holm,
        "p_mann_whitney": pairing.p_mann_whitney,
        "metrics": {name: _shift(shift) for name, shift in pairing.shifts.items()},
        "findings": {kind: {"before": old, "after": new} for kind, (old, new) in pairing.findings().items()},
        "changed_tasks": [
            {"task_id": task, "before": list(old), "after": list(new), "flipped": _passes(*old) != _passes(*new)}
            for task, old, new in pairing.moved_tasks()
        ],
    }


def _passes(successes: int, trials: int) -> bool:
    return 2 * successes > trials


def _shift(shift: Shift) -> dict[str, Any]:
    return {
        "before": shift.before.value,
        "after": shift.after.value,
        "delta": shift.change.value,
        "delta_ci": ends(shift.change.tasks),
        "delta_ci_suite": ends(shift.change.suite),
        "over": {"before": shift.before.over, "after": shift.after.over},
        "undefined": shift.change.reason,
    }
