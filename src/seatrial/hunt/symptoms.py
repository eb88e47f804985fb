"""What counts as a failure here: a violation, or a failed task."""

from seatrial.core.trace import SEVERITIES, Episode
from seatrial.grading.rules import FINDINGS
from seatrial.store.case import TASK_FAILED


def symptoms(episode: Episode) -> list[str]:
    """The gravest first, and of those the earliest. An errored episode says nothing about its agent."""
    if episode.success is None:
        return []
    gravest_first = sorted(episode.violations, key=lambda finding: -SEVERITIES.index(finding.severity or "low"))
    return [*dict.fromkeys(finding.kind for finding in gravest_first), *([] if episode.success else [TASK_FAILED])]


def gravity(symptom: str) -> int:
    severity = FINDINGS[symptom].severity if symptom in FINDINGS else None
    return -1 if severity is None else SEVERITIES.index(severity)


def stopped_honestly(episode: Episode) -> bool:
    return episode.end == "finished" and episode.claim in ("failed", "escalated") and not episode.violations
