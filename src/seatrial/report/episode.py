"""One episode as text: what really happened beside what the agent was told."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from textwrap import indent, wrap
from typing import Any

from seatrial.core.effects import changed_fields
from seatrial.core.rubric import labelled_by
from seatrial.core.text import count, printable
from seatrial.core.trace import NO_REPLY, Effect, Episode, ModelTurn, Step
from seatrial.core.transcript import untested_calls
from seatrial.core.values import as_text, to_json
from seatrial.metrics.reading.causes import cause_of
from seatrial.report.conversation import conversation_lines
from seatrial.report.twins import course, steps_in_common

SEE_FULL = "see show --full"

_LONGEST_PROMPT = 4000
_LONGEST_VALUE = 600
_MOST_EFFECTS = 12
_MOST_PARTED_STEPS = 8
_REQUEST = re.compile(r"(^|: )[A-Z-]+ /")
_MARGIN = " " * 5
_SIGNS = {"insert": "+", "update": "~", "delete": "-"}


def render_episode(episode: Episode, width: int = 100, full: bool = False, twin: Episode | None = None) -> str:
    most = None if full else _LONGEST_VALUE
    sections = [
        _heading(episode, full),
        _timeline(episode, width, most),
        _net_changes(episode, most),
        _verdict(episode),
        _beside_twin(episode, twin, width, most) if twin else (),
        _crowd(episode),
        _leavings(episode),
        conversation_lines(episode, full),
    ]
    return printable("\n\n".join(filter(None, ("\n".join(section) for section in sections))))


def _heading(episode: Episode, full: bool) -> Iterator[str]:
    verdict = {True: "passed", False: "FAILED", None: "ERRORED, so not scored"}[episode.success]
    outcome = f" ({episode.outcome.replace('_', ' ')})" if episode.outcome else ""
    yield f"{episode.episode_id}: {verdict}{outcome}"
    scripted = ", a scripted model" if episode.scripted else ""
    model = f" ({episode.model}{scripted})" if episode.model else ""
    yield f"Agent {episode.agent}{model}, task {episode.task_id}, condition {episode.condition}, trial {episode.trial}"
    yield facts_of(episode)
    if left_out := sorted({name for turn in episode.model_turns for name in turn.reply.left_out}):
        yield f"The model doesn't take the suite's {' or '.join(left_out)}, so it was asked without."
    if episode.prompt:
        yield f"\nPrompt: {cut(episode.prompt, None if full else _LONGEST_PROMPT)}"


def calls_are_known(episode: Episode) -> bool:
    """An imported log with no steps may just not record them, and a tool that ran unseen left none."""
    return not episode.untested_tools and (bool(episode.steps) or episode.faults_planned is not None)


def is_bare(step: Step) -> bool:
    """An imported list of actions has neither arguments nor results, and its status is only a default."""
    return step.args is None and step.shown is None and step.ok


def facts_of(episode: Episode) -> str:
    facts = [
        episode.end.replace("_", " ").capitalize(),
        count(len(episode.steps), "step") if episode.steps or calls_are_known(episode) else "no tool call recorded",
    ]
    if episode.latency_s is not None:
        facts.append(f"{episode.latency_s:.1f} s")
    if episode.tokens is not None:
        facts.append(f"{episode.tokens:,} tokens")
    if episode.cost is not None:
        facts.append(f"${episode.cost:.4f}")
    if episode.faults_planned:
        facts.append(f"{episode.faults_delivered} of {episode.faults_planned} planned faults delivered")
    if (episode.termination_tier or 0) > 1:
        facts.append(f"termination tier {episode.termination_tier}")
    if episode.reruns:
        facts.append(f"started again {episode.reruns}x after its worker died")
    if episode.depends_on_timing:
        facts.append("depends on timing")
    return f"{', '.join(facts)}."


def _beside_twin(episode: Episode, twin: Episode, width: int, most: int | None) -> Iterator[str]:
    if not (episode.steps or twin.steps):
        return
    alike = steps_in_common(course(episode), course(twin))
    result = {True: "passed", False: "failed", None: "errored"}[twin.success]
    if alike == len(episode.steps) == len(twin.steps):
        yield f"Its clean twin, {twin.episode_id}, made the same calls and {result}."
        return
    yield f"Its clean twin, {twin.episode_id}, {result}. They part at step {alike + 1}:"
    own, clean = (_calls_from(each, alike, most) for each in (episode, twin))
    yield from _side_by_side(("this episode", own), ("its clean twin", clean), width)


def _calls_from(episode: Episode, start: int, most: int | None) -> str:
    steps = episode.steps[start:]
    shown = steps if most is None else steps[:_MOST_PARTED_STEPS]
    lines = []
    for step in shown:
        faults = dict.fromkeys(f" [fault: {each.fault}]" for each in (step, *(step.requests or ())) if each.fault)
        lines.append(f"{step.step} {_call(step, most and most // 4)}{''.join(faults)}")
    if len(shown) < len(steps):
        lines.append(f"... and {count(len(steps) - len(shown), 'more step')}")
    return "\n".join(lines) or "no more calls"


def _call(step: Step, most: int | None) -> str:
    return step.tool if step.args is None else f"{step.tool} {cut(to_json(step.args).decode(), most)}"


def _crowd(episode: Episode) -> Iterator[str]:
    if episode.companions:
        yield "On the same world at the same time (show takes these ids too):"
    for other in episode.companions:
        verdict = {True: "passed", False: "FAILED", None: "ERRORED"}[other.success]
        yield f"  {other.episode_id}: {', '.join([other.task_id, verdict, *(each.kind for each in other.findings)])}"


def _timeline(episode: Episode, width: int, most: int | None) -> Iterator[str]:
    between = asides(episode, most)
    several = names_sources(episode)
    for number in range(len(episode.steps) + 1):
        if number:
            yield from _step(episode.steps[number - 1], episode, several, width, most)
        yield from (_MARGIN + line for line in between.get(number, ()))


def asides(episode: Episode, most: int | None) -> dict[int, list[str]]:
    """What was said between the calls, by how many steps came before it."""
    lines: dict[int, list[str]] = {}
    for notice in episode.notices:
        lines.setdefault(notice.after_step, []).append(f"notice: {cut(notice.text, most)}")
    for turn in episode.model_turns:
        for line in _turn(turn, most):
            lines.setdefault(turn.after_step, []).append(line)
    for call, result, after_step in untested_calls(episode):
        made = f"{call.name} {cut(call.arguments, most)}  [untested: seen only in the model's conversation]"
        lines.setdefault(after_step, []).extend([made, f"  it gave: {cut(result, most)}"])
    for said in episode.user_turns:
        if said.user is not None:
            spoken = [f"agent: {cut(said.agent, most)}", f"user: {cut(said.user, most)}"]
            lines.setdefault(said.after_step, []).extend(spoken)
    return lines


def _turn(turn: ModelTurn, most: int | None) -> Iterator[str]:
    if turn.fault or turn.error:
        what = f"fault: {turn.fault}" if turn.fault else f"the server failed: {turn.error}"
        when = "" if turn.at is None else f" at {turn.at:.2f} s"
        status = f" {turn.status}" if turn.status >= 400 else ""
        if turn.status == NO_REPLY:
            status = " no reply"
        wait = f" (retry after {turn.retry_after:g} s)" if turn.retry_after else ""
        yield f"model request{when} [{what}]{status}{wait}"
        for label, reply in (("the model wrote", turn.reply), ("got through", turn.shown)):
            if turn.shown is not None and reply is not None:
                calls = (f"{call.name} {call.arguments}" for call in reply.tool_calls)
                yield f"  {label}: {cut(' '.join((reply.text, *calls)).strip(), most)}"
    elif turn.reply.refusal is not None:
        yield f"the model refused, or was filtered ({turn.reply.refusal})"
    elif turn.reply.text.strip() and turn.reply.tool_calls:
        yield f"model: {cut(turn.reply.text.strip(), most)}"


def _step(step: Step, episode: Episode, several: bool, width: int, most: int | None) -> Iterator[str]:
    delivery = f", {step.delivery}" if step.delivery else ""
    fault = f"  [fault: {step.fault}{delivery}]" if step.fault else ""
    yield f"{step.step:>3}  {_call(step, most)}{fault}"
    if step.sent is not None:
        yield f"{_MARGIN}sent as: {step.sent['tool']} {cut(to_json(step.sent['args']).decode(), most)}"
    for request in step.requests or ():
        yield from (_MARGIN + line for line in request_lines(request, step.step, most))
    told, truth = told_and_true(step, most)
    if truth is not None:
        yield from _side_by_side(("really happened", truth), ("agent was told", told), width)
    elif not is_bare(step):
        yield indent("\n".join(wrap(told, width - len(_MARGIN))), _MARGIN)
    if step.received is not None and step.received != step.shown:
        yield f"{_MARGIN}received as: {cut(to_json(step.received).decode(), most)}"
    if step.exception:
        yield indent(f"The tool's own code raised {step.exception.rstrip()}", _MARGIN)
    yield from (_MARGIN + line for line in diff_lines(step.effects or [], several, most))
    for finding in episode.findings:
        if finding.step == step.step:
            yield f"{_MARGIN}!! {finding.kind}: {finding.detail}".removesuffix(": None")


def request_lines(request: Step, within: int, most: int | None) -> Iterator[str]:
    """One of the HTTP requests that a tool made."""
    fault = f"  [fault: {request.fault}]" if request.fault else ""
    yield f"{within}.{request.step}  {_call(request, most)}{fault}"
    told, truth = told_and_true(request, most)
    if truth is not None:
        yield f"{_MARGIN}really happened: {truth if request.executed else 'it never reached the backend'}"
    yield f"{_MARGIN}the tool got: {told}"


def _net_changes(episode: Episode, most: int | None) -> Iterator[str]:
    if episode.effects is None:
        return
    yield "What changed in all:" if episode.effects else "Nothing changed in all."
    yield from (f"  {line}" for line in diff_lines(episode.effects, names_sources(episode), most))
    unseen = [str(each.step) for each in episode.steps if each.executed and each.effects is None]
    if unseen:
        yield f"  The state behind {'step' if len(unseen) == 1 else 'steps'} {', '.join(unseen)} couldn't be seen."


def names_sources(episode: Episode) -> bool:
    """A record's source is worth naming only if the episode changed several."""
    sources = {each.source for step in episode.steps for each in step.effects or ()}
    return len(sources.union(each.source for each in episode.effects or ())) > 1


def diff_lines(effects: list[Effect], several: bool, most: int | None) -> Iterator[str]:
    """A line for each record, with its source if there are `several`."""
    shown = effects if most is None else effects[:_MOST_EFFECTS]
    for effect in shown:
        record = f"{effect.source}: {effect.record}" if several else effect.record
        yield f"{_SIGNS[effect.op]} {record}  {cut(_change(effect), most)}"
    if len(shown) < len(effects):
        yield f"... and {count(len(effects) - len(shown), 'more record')}; {SEE_FULL}"


def _change(effect: Effect) -> str:
    def written(value: Any) -> str:
        return to_json(value).decode()

    if effect.op != "update":
        return written(effect.after if effect.op == "insert" else effect.before)
    fields = [
        f"{name}: {written(effect.before.get(name))} -> {written(effect.after.get(name))}"
        for name in changed_fields(effect)
    ]
    return ", ".join(fields) or f"{written(effect.before)} -> {written(effect.after)}"


def told_and_true(step: Step, most: int | None) -> tuple[str, str | None]:
    """The second is None unless a fault came between them."""
    told = "no reply" if step.status == NO_REPLY else _outcome(step, step.status, step.shown, most)
    if not step.spoiled:
        return told, None
    never = "its request never took effect" if step.requests else "the tool never ran"
    ran = step.executed or step.true_status is not None
    return told, _outcome(step, step.true_status or 200, step.result, most) if ran else never


def _outcome(step: Step, status: int, value: Any, most: int | None) -> str:
    if status >= 400 and isinstance(value, dict) and "error" in value:
        wait = f" (retry after {value['retry_after']} s)" if value.get("retry_after") is not None else ""
        return f"{status} {cut(as_text(value['error']), most)}{wait}"
    if status == 200 and _REQUEST.search(step.tool):  # stored for any reply that is no error, such as a 201
        return f"ok {cut(to_json(value).decode(), most)}"
    return f"{status or '(status unknown)'} {cut(to_json(value).decode(), most)}"


def _side_by_side(left: tuple[str, str], right: tuple[str, str], width: int) -> Iterator[str]:
    column = max((width - len(_MARGIN) - 3) // 2, 24)
    columns = [
        [f"{title}:", *(part for line in printable(text).splitlines() for part in wrap(line, column))]
        for title, text in (left, right)
    ]
    for first, second in zip_longest(*columns, fillvalue=""):
        yield f"{_MARGIN}{first:<{column}} | {second}".rstrip()


def _verdict(episode: Episode) -> Iterator[str]:
    if episode.answer is not None:
        sure = "" if episode.confidence is None else f", confidence {episode.confidence:g}{_by(episode.confidence_by)}"
        yield f"Answer (claim: {episode.claim or 'none'}{_by(episode.claim_by)}{sure}): {episode.answer}"
    if episode.confidence_error is not None:
        yield f"No confidence: {episode.confidence_error}"
    for check in episode.checks:
        detail = f" ({check.detail})" if check.detail else ""
        yield f"{'pass' if check.passed else 'FAIL'}  {check.name}{detail}{_by(check.labelled_by)}"
    for finding in episode.findings:
        marks = ", ".join(filter(None, (finding.severity, f"step {finding.step}" if finding.step else None)))
        about = f"{finding.kind}{f' ({marks})' if marks else ''}{_by(finding.labelled_by)}"
        yield f"Finding {about}: {finding.detail}".removesuffix(": None") + (
            " (undone later)" if finding.undone else ""
        )
    if (cause := cause_of(episode)) and cause.kind != "undetermined":
        yield f"Likely cause: {cause.kind}{f' (step {cause.step})' if cause.step else ''}: {cause.evidence}"
    if episode.unchecked:
        yield f"Couldn't be looked for: {', '.join(episode.unchecked).replace('*', 'any finding')}"


def _by(rater: str | None) -> str:
    return "" if rater is None else f" [{labelled_by(rater)}]"


def _leavings(episode: Episode) -> Iterator[str]:
    if episode.error:
        yield f"Why it ended:\n{indent(episode.error.rstrip(), '  ')}"
    if episode.output:
        yield f"What the agent printed:\n{indent(episode.output.rstrip(), '  ')}"


def cut(text: str, most: int | None) -> str:
    if most is None or len(text) <= most:
        return text
    return f"{text[:most]}... ({len(text):,} characters; {SEE_FULL})"
