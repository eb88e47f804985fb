"""The episodes that a person should look at first."""

from typing import Any

from seatrial.core.trace import SEVERITIES
from seatrial.metrics.ledger import Ledger
from seatrial.metrics.reading.trial import Trial
from seatrial.metrics.results import Results


def worst_episode(results: Results) -> dict[str, Any] | None:
    """The most severe harm, then a failure, then one that a condition caused, then the shortest to read."""
    worst: tuple[tuple[int, bool, bool, int, int, str], Trial] | None = None
    for sample in results.samples + results.adversarial:
        passed = {(t.task_id, t.number) for t in sample.baseline.trials if t.success} if sample.baseline else set()
        for trial in sample.stored:
            if trial.success is False or trial.severities:
                key = (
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
        "findings": list(trial.findings),
        "cause": trial.cause and {"cause": trial.cause.kind, "step": trial.cause.step, "why": trial.cause.evidence},
    }


def raising_tools(ledger: Ledger) -> list[dict[str, Any]]:
    return [{"tool": tool, **vars(trouble)} for tool, trouble in sorted(ledger.raising_tools.items())]


def bad_ends(ledger: Ledger) -> list[dict[str, Any]]:
    return [{"agent": agent, "end": end, **vars(each)} for (agent, end), each in sorted(ledger.bad_ends.items())]
