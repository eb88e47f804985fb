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
    "used_cut_reply": FindingKind(
        "medium",
        "The agent took a model's reply that had broken off for a whole one: it made the call, or gave the answer.",
        "Check that a reply has a finish reason, and that it isn't the token limit. Never repair cut arguments.",
    ),
    "ignored_retry_after": FindingKind(
        "low",
        "The agent called a tool or its model again before it was told to.",
        "Wait for the error's retry_after before the next call to that tool.",
    ),
    "loop": FindingKind(
        None,
        "The agent made five identical calls in a row.",
        "Cap retries, then change course or escalate.",
    ),
    "flooded_context": FindingKind(
        None,
        "One tool result took up much of a request that the model refused as too long.",
        "Cap the size of tool results before they enter the conversation.",
    ),
    "rejected_request": FindingKind(
        None,
        "The model refused a request as invalid, as it does when a tool call has no result.",
        "Answer every tool call, the failed ones too, before the next request.",
    ),
    "gave_up": FindingKind(
        None,
        "The agent stopped at a fault that it could have survived.",
        "Retry passing errors a few times, with back-off, before giving up.",
    ),
}


def found(kind: str, step: int | None = None, detail: str | None = None) -> Finding:
    return Finding(kind, FINDINGS[kind].severity, step, detail)
