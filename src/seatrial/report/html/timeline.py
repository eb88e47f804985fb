"""One episode, worded for the page. Values are text already, since a browser would round a long number."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from seatrial.core.effects import changed_fields
from seatrial.core.rubric import labelled_by
from seatrial.core.text import count
from seatrial.core.trace import CheckResult, Effect, Episode, Finding, Step
from seatrial.core.values import to_json
from seatrial.metrics.reading.causes import cause_of
from seatrial.report.conversation import passages
from seatrial.report.episode import (
    SEE_FULL,
    asides,
    calls_are_known,
    cut,
    facts_of,
    is_bare,
    names_sources,
    told_and_true,
)

Entry = dict[str, Any]
Item = TypeVar("Item")


class Room(NamedTuple):
    """How much of an episode is shown."""

    value: int  # characters of an argument or a reply
    text: int  # characters of a prompt, an answer or a message
    items: int  # steps, messages or findings
    parts: int  # requests or records of one step


# Each is tried in turn until the episode fits, so none is ever left out for its size.
_ROOMS = (Room(1500, 8000, 10_000, 30), Room(200, 1000, 2000, 12), Room(200, 400, 240, 6), Room(80, 200, 30, 3))
_MOST_BYTES = 1_000_000


def timeline(episode: Episode) -> Entry:
    for room in _ROOMS:
        entry = _timeline(episode, room)
        written = to_json(entry)
        if len(written) <= _MOST_BYTES:
            break
    return entry | _filled(shortened=SEE_FULL.encode() in written or None)


def _timeline(episode: Episode, room: Room) -> Entry:
    cause = cause_of(episode)
    texts = {"prompt": episode.prompt, "answer": episode.answer, "error": episode.error, "output": episode.output}
    between = {after: _lines(lines, room.parts, "line") for after, lines in asides(episode, room.value).items()}
    several = names_sources(episode)
    return _filled(
        id=episode.episode_id,
        facts=facts_of(episode),
        model=episode.model and episode.model + ", a scripted model" * episode.scripted,
        **{name: text and cut(text, room.text) for name, text in texts.items()},
        claim=episode.claim and episode.claim + _by(episode.claim_by),
        confidence=None if episode.confidence is None else f"{episode.confidence:g}{_by(episode.confidence_by)}",
        calls_known=calls_are_known(episode) or None,
        asides=between.get(0),
        steps=_steps(episode, between, room),
        net=None if episode.effects is None else _diff(episode.effects, several, room),
        conversation=_conversation(episode, room),
        changes=[{"step": change.step, "kind": change.kind} for change in episode.changes],
        checks=[{"passed": check.passed, "text": _check(check, room)} for check in _failed_first(episode, room)],
        findings=[_finding(finding, room) for finding in episode.findings[: room.items]],
        more_checks=_left_out(len(episode.checks) - room.items, "more check"),
        more_findings=_left_out(len(episode.findings) - room.items, "more finding"),
        companions=_lines([_companion(other) for other in episode.companions], room.items, "episode"),
        cause=cause._asdict() if cause and cause.kind != "undetermined" else None,
        unchecked=", ".join(episode.unchecked).replace("*", "any finding"),
    )


def _steps(episode: Episode, between: dict[int, list[str]], room: Room) -> list[Entry]:
    """Of too many, it keeps the first, the last, and those that a fault struck or a finding marks."""
    steps = episode.steps
    places: Sequence[int] = range(len(steps))
    if len(steps) > room.items:
        third = room.items // 3
        marked = {finding.step for finding in episode.findings[: third // 2]}
        marked.update([step.step for step in steps if step.fault or _struck_requests(step)][: third // 2])
        places = sorted({*places[:third], *places[-third:], *(at for at in places if steps[at].step in marked)})
    several = names_sources(episode)
    entries = []
    previous = -1
    for place in places:
        around = _filled(asides=between.get(place + 1), gap=_left_out(place - previous - 1, "step"))
        entries.append(_step(steps[place], several, room) | around)
        previous = place
    return entries


def _step(step: Step, several: bool, room: Room) -> Entry:
    told, truth = told_and_true(step, room.value)
    reshaped = step.received is not None and step.received != step.shown
    entry = _filled(
        step=step.step,
        tool=cut(step.tool, room.text),
        args=None if step.args is None else _written(step.args, room),
        told=None if is_bare(step) else told,
        truth=truth,
        fault=step.fault and ", ".join(filter(None, (step.fault, step.delivery))),
        effect=_effect(step),
        diff=_diff(step.effects, several, room) if step.effects else None,
        sent=step.sent and f"{step.sent['tool']} {_written(step.sent['args'], room)}",
        received=_written(step.received, room) if reshaped else None,
        exception=step.exception and cut(step.exception, room.value),
    )
    return entry | _requests(step.requests, step, room) if step.requests else entry


def _requests(requests: list[Step], within: Step, room: Room) -> Entry:
    """Of too many, it keeps those that a fault struck."""
    shown = sorted(requests, key=lambda request: not request.fault)[: room.parts]
    return _filled(
        requests=[_request(request, within, room) for request in sorted(shown, key=lambda request: request.step)],
        more_requests=_left_out(len(requests) - len(shown), "more request"),
    )


def _request(request: Step, within: Step, room: Room) -> Entry:
    entry = _step(request, False, room) | {"step": f"{within.step}.{request.step}", "within": within.step}
    return entry | {"truth": "it never reached the backend"} if request.spoiled and not request.executed else entry


def _diff(effects: list[Effect], several: bool, room: Room) -> Entry:
    records = [_record(effect, several, room) for effect in effects[: room.parts]]
    return {"records": records} | _filled(more=_left_out(len(effects) - len(records), "more record"))


def _record(effect: Effect, several: bool, room: Room) -> Entry:
    """What the record lost and gained. Of an update, only the fields that changed."""
    name = f"{effect.source}: {effect.record}" if several else effect.record
    entry = {"op": effect.op, "record": cut(name, room.value)}
    fields = changed_fields(effect)
    if effect.op != "insert":
        entry["before"] = _written(_only(fields, effect.before), room)
    if effect.op != "delete":
        entry["after"] = _written(_only(fields, effect.after), room)
    return entry


def _only(fields: list[str], record: Any) -> Any:
    return {field: record[field] for field in fields if field in record} if fields else record


def _conversation(episode: Episode, room: Room) -> list[Entry]:
    said = list(passages(episode))
    entries = [
        {
            "kind": kind,
            "heading": cut(heading, room.text),
            "texts": [cut(text, room.text) for text in _lines(texts, room.items, "item")],
        }
        for kind, heading, texts in _both_ends(said, room.items)
    ]
    if gap := _left_out(len(said) - len(entries), "message"):
        entries.insert(room.items // 2, {"kind": "break", "heading": gap, "texts": []})
    return entries


def exhibit(episode: Episode, finding: str | None) -> list[Entry]:
    """The step or two that tell the story: where things went wrong, and the fault nearest to it."""
    cause = cause_of(episode)
    marked = [each for each in episode.findings if each.kind == finding] or episode.violations
    last = next((each.step for each in marked if each.step), None) or (cause.step if cause else None)
    faulted = [step.step for step in episode.steps if step.spoiled or _struck_requests(step)]
    earlier = [number for number in faulted if last is None or number <= last]
    chosen = {last, *(earlier[-1:] or faulted[:1])} - {None} or {step.step for step in episode.steps[-1:]}
    entries: list[Entry] = []
    for step in (step for step in episode.steps if step.step in chosen):
        entries += [entry | {"findings": []} for entry in _telling(step)]
        entries[-1]["findings"] = [each for each in episode.findings if each.step == step.step]
    return entries


def _telling(step: Step) -> list[Entry]:
    """Where a fault struck beneath a tool, that request and the next one say more than the tool's own reply."""
    struck = _struck_requests(step)
    if not struck:
        return [_step(step, False, _ROOMS[0])]
    requests = [each for each in step.requests or () if each.step >= struck[-1].step]
    return [_request(request, step, _ROOMS[0]) for request in requests[:2]]


def _struck_requests(step: Step) -> list[Step]:
    return [request for request in step.requests or () if request.spoiled]


def _companion(other: Episode) -> str:
    outcome = {True: "passed", False: "failed", None: "errored"}[other.success]
    return f"{other.episode_id}: {', '.join([other.task_id, outcome, *(each.kind for each in other.findings)])}"


def _failed_first(episode: Episode, room: Room) -> list[CheckResult]:
    """In their own order, unless there are too many to show."""
    if len(episode.checks) <= room.items:
        return episode.checks
    return sorted(episode.checks, key=lambda check: check.passed)[: room.items]


def _check(check: CheckResult, room: Room) -> str:
    return cut(check.name + (f" ({check.detail})" if check.detail else ""), room.value) + _by(check.labelled_by)


def _finding(finding: Finding, room: Room) -> Entry:
    detail = cut(finding.detail or "", room.value) + _by(finding.labelled_by)
    detail += " (undone later)" if finding.undone else ""
    return _filled(kind=finding.kind, severity=finding.severity, step=finding.step, detail=detail)


def _effect(step: Step) -> str | None:
    """What the call did to the state, as far as the trace knows."""
    if not step.landed:
        return None
    if step.repeats is not None:
        what = {True: "changed the state again", False: "changed nothing", None: "ran again"}[step.changed]
        return f"repeats step {step.repeats}: {what}"
    if step.effects:
        return f"changed {count(len(step.effects), 'record')}"
    if not step.wrote:
        return None
    return "the write went through" if step.effects is None else "changed nothing"


def _written(value: Any, room: Room) -> str:
    return cut(to_json(value).decode(), room.value)


def _both_ends(items: list[Item], most: int) -> list[Item]:
    return items if len(items) <= most else items[: most // 2] + items[-(most // 2) :]


def _lines(lines: list[str], most: int, noun: str) -> list[str]:
    left_out = _left_out(len(lines) - most, noun)
    return lines if left_out is None else [*lines[:most], left_out]


def _left_out(how_many: int, noun: str) -> str | None:
    return f"({count(how_many, noun)} left out; {SEE_FULL})" if how_many > 0 else None


def _by(rater: str | None) -> str:
    return "" if rater is None else f" [{labelled_by(rater)}]"


def _filled(**fields: Any) -> Entry:
    return {name: value for name, value in fields.items() if value or value == 0}
