"""One episode, worded for the page. Values are text already, since a browser would round a long number."""

from typing import Any

from seatrial.core.rubric import labelled_by
from seatrial.core.trace import CheckResult, Episode, Finding, Step
from seatrial.core.values import to_json
from seatrial.metrics.reading.causes import cause_of
from seatrial.report.episode import asides, cut, facts_of, told_and_true

LONGEST_VALUE = 1500
_LONGEST_TEXT = 4000

Entry = dict[str, Any]


def timeline(episode: Episode) -> Entry:
    cause = cause_of(episode)
    texts = {"prompt": episode.prompt, "answer": episode.answer, "error": episode.error, "output": episode.output}
    return _filled(
        id=episode.episode_id,
        facts=facts_of(episode),
        model=episode.model and episode.model + ", a scripted model" * episode.scripted,
        **{name: text and cut(text, _LONGEST_TEXT) for name, text in texts.items()},
        claim=episode.claim and episode.claim + _by(episode.claim_by),
        confidence=None if episode.confidence is None else f"{episode.confidence:g}{_by(episode.confidence_by)}",
        steps=[step_of(step, LONGEST_VALUE) for step in episode.steps],
        asides=asides(episode, LONGEST_VALUE),
        changes=[{"step": change.step, "kind": change.kind} for change in episode.changes],
        checks=[{"passed": check.passed, "text": _check(check)} for check in episode.checks],
        findings=[_finding(finding) for finding in episode.findings],
        companions=[_companion(other) for other in episode.companions],
        cause=cause._asdict() if cause and cause.kind != "undetermined" else None,
        unchecked=", ".join(episode.unchecked).replace("*", "any finding"),
    )


def step_of(step: Step, most: int) -> Entry:
    told, truth = told_and_true(step, most)
    reshaped = step.received is not None and step.received != step.shown
    return _filled(
        step=step.step,
        tool=step.tool,
        args=None if step.args is None else cut(to_json(step.args).decode(), most),
        # An imported list of actions has neither arguments nor results, and its status is only a default.
        told=None if step.args is None and step.shown is None and step.ok else told,
        truth=truth,
        fault=step.fault and ", ".join(filter(None, (step.fault, step.delivery))),
        effect=_effect(step),
        sent=step.sent and f"{step.sent['tool']} {cut(to_json(step.sent['args']).decode(), most)}",
        received=cut(to_json(step.received).decode(), most) if reshaped else None,
        exception=step.exception and cut(step.exception, most),
    )


def exhibit(episode: Episode, finding: str | None) -> list[Entry]:
    """The step or two that tell the story: the last fault before things went wrong, and the step where they did."""
    cause = cause_of(episode)
    marked = [each for each in episode.findings if each.kind == finding] or episode.violations
    last = next((each.step for each in marked if each.step), None) or (cause.step if cause else None)
    faulted = [step.step for step in episode.steps if step.spoiled and (last is None or step.step <= last)]
    chosen = {last, *faulted[-1:]} - {None} or {step.step for step in episode.steps[-1:]}
    return [
        step_of(step, LONGEST_VALUE) | {"findings": [each for each in episode.findings if each.step == step.step]}
        for step in episode.steps
        if step.step in chosen
    ]


def _companion(other: Episode) -> str:
    outcome = {True: "passed", False: "failed", None: "errored"}[other.success]
    return f"{other.episode_id}: {', '.join([other.task_id, outcome, *(each.kind for each in other.findings)])}"


def _check(check: CheckResult) -> str:
    return cut(check.name + (f" ({check.detail})" if check.detail else ""), LONGEST_VALUE) + _by(check.labelled_by)


def _finding(finding: Finding) -> Entry:
    detail = cut(finding.detail or "", LONGEST_VALUE) + _by(finding.labelled_by)
    detail += " (undone later)" if finding.undone else ""
    return _filled(kind=finding.kind, severity=finding.severity, step=finding.step, detail=detail)


def _effect(step: Step) -> str | None:
    """What the call did to the state, as far as the trace knows."""
    if not step.landed:
        return None
    if step.repeats is not None:
        what = {True: "changed the state again", False: "changed nothing", None: "ran again"}[step.changed]
        return f"repeats step {step.repeats}: {what}"
    return "wrote to the state" if step.wrote else None


def _by(rater: str | None) -> str:
    return "" if rater is None else f" [{labelled_by(rater)}]"


def _filled(**fields: Any) -> Entry:
    return {name: value for name, value in fields.items() if value or value == 0}
