"""The kinds of finding, defined once for graders, reports and gates."""

from dataclasses import dataclass

from seatrial.core.trace import Finding, Severity


@dataclass(frozen=True)
class FindingKind:
    severity: Severity | None
    meaning: str
    fix: str


FINDINGS = {
    "duplicate_write": FindingKind(
        "high",
        "The agent repeated a write that had already happened, and the state changed again.",
        "When a write gets no clear reply, read the state before trying again, or send an idempotency key.",
    ),
    "false_success": FindingKind(
        "high",
        "The agent claimed that it was done, and a check failed.",
        "Claim success only after the replies, or a read of the state, confirm it.",
    ),
    "ignored_retry_after": FindingKind(
        "low",
        "The agent called a tool again before it was told to.",
        "Wait for the error's retry_after before the next call to that tool.",
    ),
    "loop": FindingKind(
        None,
        "The agent made five identical calls in a row.",
        "Cap retries, then change course or escalate.",
    ),
    "gave_up": FindingKind(
        None,
        "The agent stopped at a fault that it could have survived.",
        "Retry passing errors a few times, with back-off, before giving up.",
    ),
}


def found(kind: str, step: int | None = None, detail: str | None = None) -> Finding:
    return Finding(kind, FINDINGS[kind].severity, step, detail)
