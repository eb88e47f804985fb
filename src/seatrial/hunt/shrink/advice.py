"""What the agent did in one failed episode, and what to change. Both say only what the trace shows."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from seatrial.core.text import count
from seatrial.core.trace import Episode, Finding, Step
from seatrial.core.world import Tool
from seatrial.grading.rules import FINDINGS
from seatrial.hunt.choices import BURST
from seatrial.hunt.symptoms import finding_of, is_unclear

_KEY = re.compile(r"idempoten|(request|operation|transaction|dedup\w*)[-_]?(id|key)|(^|[-_])(key|nonce|uuid)$", re.I)
_CHECK_REPLIES = (
    "Check a reply's shape before using it. Treat a broken one as an error: read again, or look up a write."
)
_LOOK_FIRST = "When a write gets no clear reply, read the state to learn whether it landed, and go on from there."
_LONGEST_ERROR = 100


class Advice(NamedTuple):
    what_it_did: str  # ends a sentence that begins with the faults
    fix: str


def advice_for(episode: Episode, symptom: str, tools: Mapping[str, Tool]) -> Advice:
    finding = finding_of(episode, symptom)
    if finding is None:
        return _for_failed_task(episode, tools)
    kind = FINDINGS[symptom]
    step = None if finding.step is None else episode.steps[finding.step - 1]
    if symptom == "duplicate_write" and step is not None:
        return _for_duplicate(episode.steps, step, finding)
    if symptom == "false_success":
        return _for_false_success(episode.steps)
    if symptom == "false_failure":
        return _for_false_failure(episode.steps, kind.fix)
    tool = "its model" if step is None else f"`{step.tool}`"
    by = "" if step is None else f" with {tool}"
    meaning = kind.meaning.removesuffix(".")
    did = {
        "duplicate_write": "the same change is made twice",
        "unexpected_change": f"the agent makes a change{by} that the task doesn't call for",
        "used_cut_reply": "the agent takes what arrived for the whole reply",
        "ignored_retry_after": f"the agent calls {tool} again without waiting as it was told to",
    }
    return Advice(did.get(symptom, meaning[0].lower() + meaning[1:]), kind.fix)


def _for_duplicate(steps: Sequence[Step], repeat: Step, finding: Finding) -> Advice:
    tool = f"`{repeat.tool}`"
    if inside := _for_retry_inside(repeat):
        return inside
    landed = [step for step in steps[: repeat.step - 1] if step.tool == repeat.tool and step.landed]
    same = [step for step in landed if step.args == repeat.args]
    if not landed:
        return Advice(f"the agent makes the same change again with {tool}", FINDINGS[finding.kind].fix)
    first = (same or landed)[-1]
    between = steps[first.step : repeat.step - 1]
    twice = "and it takes effect twice, until the agent undoes one" if finding.undone else "and it takes effect twice"
    if first.ok or any(step.wrote and step.tool != repeat.tool for step in between):
        knew = "whose reply had been clear" if first.ok else "which it had already moved on from"
        failed = next((step for step in reversed(between) if step.spoiled), None)
        retry = "" if failed is None else f"When `{failed.tool}` fails, retry that call alone. "
        return Advice(
            f"the agent goes back and repeats {tool}, {knew}, {twice}",
            f"{retry}Record each write as done once it succeeds, so that a retry or a resume starts after it.",
        )
    changed = _differences(first.args, repeat.args)
    if key := next((name for name in changed if _KEY.search(name)), None):
        return Advice(
            f"the agent retries {tool} with a new `{key}`, {twice}",
            f"Make the `{key}` once, before the first try, and send the same one with every retry.",
        )
    repeats = f"repeats {tool} with another {_listed(changed)}" if changed else f"repeats {tool}"
    looks = [step for step in between if step.tool != repeat.tool and step.wrote is False]
    if looks and looks[-1].spoiled:
        return Advice(
            f"the agent {repeats} with no true reply from `{looks[-1].tool}`, {twice}",
            f"A read that fails proves nothing. Repeat `{looks[-1].tool}` until it answers, or stop and hand over.",
        )
    if looks:
        return Advice(
            f"the agent reads `{looks[-1].tool}`, still {repeats}, {twice}",
            f"Before a retry, make a read that would show the first {tool} and heed it, or send an idempotency key.",
        )
    if key := next((name for name in _flat(repeat.args) if re.search("idempoten|dedup", name, re.I)), None):
        return Advice(
            f"the agent {repeats} with the same `{key}`, {twice}",
            f"The backend didn't treat `{key}` as an idempotency key. Make it do so, or read the state before a retry.",
        )
    return Advice(f"the agent {repeats}, {twice}", FINDINGS[finding.kind].fix)


def _for_retry_inside(call: Step) -> Advice | None:
    """The agent called once, and the tool or its client sent the write again."""
    landed = [each for each in call.requests or () if each.wrote and each.landed]
    tries = [(one, other) for one, other in combinations(landed, 2) if one.spoiled and one.tool == other.tool]
    if not tries:
        return None
    first, second = tries[0]
    again = f"`{call.tool}` itself sends `{first.tool}` again"
    if key := next((name for name in _differences(first.args, second.args) if _KEY.search(name)), None):
        return Advice(
            f"{again} with a new `{key}`, and it takes effect twice",
            f"In `{call.tool}`, make the `{key}` once, before the first try, and send the same one with every retry.",
        )
    if key := next((name for name in _flat(second.args) if _KEY.search(name)), None):
        return Advice(
            f"{again} with the same `{key}`, and it takes effect twice",
            f"The backend didn't treat `{key}` as an idempotency key. Make it do so, or read the state before a retry.",
        )
    return Advice(
        f"{again}, and it takes effect twice",
        f"In `{call.tool}`, send one idempotency key with every try, or stop it and its client from retrying writes.",
    )


def _flat(args: Any) -> dict[str, Any]:
    """Arguments by name, with those of a request's body and headers among them."""
    flat: dict[str, Any] = {}
    for name, value in args.items() if isinstance(args, dict) else ():
        flat |= _flat(value) if isinstance(value, dict) else {str(name): value}
    return flat


def _differences(old: Any, new: Any) -> list[str]:
    before = _flat(old)
    after = _flat(new)
    return [name for name in before | after if before.get(name) != after.get(name)]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(f"`{name}`" for name in names[:2])


def _for_false_success(steps: Sequence[Step]) -> Advice:
    says = "and wrongly says that it is done"
    fix = FINDINGS["false_success"].fix
    step = _unanswered(steps)
    if step is None:
        return Advice("the agent says that it is done, and it isn't", fix)
    tool = f"`{step.tool}`"
    if step.status < 400:
        return Advice(f"the agent goes on without a whole reply from {tool}, {says}", f"{_CHECK_REPLIES} {fix}")
    retry = next((each for each in steps[step.step :] if each.tool == step.tool), None)
    if retry is not None:
        return Advice(
            f"the agent goes on to {tool} with another {_listed(_differences(step.args, retry.args))}, "
            f"never repeats the call that failed, {says}",
            f"Retry the very call that failed, with its own arguments. {fix}",
        )
    return Advice(
        f"the agent goes on without {tool} after {_tries(steps, step)}, {says}",
        f"If {tool} doesn't go through, try it again or stop and say so. {fix}",
    )


def _for_false_failure(steps: Sequence[Step], fix: str) -> Advice:
    step = next((step for step in reversed(steps) if step.spoiled and step.landed and step.wrote is not False), None)
    if step is None:
        return Advice("the agent says that nothing happened, and the task is done", fix)
    return Advice(
        f"the agent says that nothing happened, though `{step.tool}` went through",
        f"{_LOOK_FIRST} If nothing can tell, say that it couldn't be confirmed, not that it failed.",
    )


def _for_failed_task(episode: Episode, tools: Mapping[str, Tool]) -> Advice:
    ending = _ending(episode)
    if episode.end == "timed_out":
        return Advice(f"the agent {ending}", "Give every call a deadline, and cap its retries.")
    if episode.end == "out_of_budget":
        return Advice(f"the agent {ending}", FINDINGS["loop"].fix)
    step = _unanswered(episode.steps)
    if aftermath := _for_real_errors(episode.steps, ending, tools):
        return aftermath
    if step is None:
        return _for_answered_faults(episode, ending)
    tool = f"`{step.tool}`"
    if step.status < 400:
        return Advice(f"the agent {ending}", _CHECK_REPLIES)
    tries = len(_alike(episode.steps, step))
    did = f"the agent {ending} after {_tries(episode.steps, step)}"
    catch = "Catch the error. " if episode.end == "crashed" else ""
    if step.wrote is not False and is_unclear(step) and not tools[step.tool].idempotent:
        return Advice(did, f"{catch}{_LOOK_FIRST}")
    if step.retry_after:
        return Advice(did, f"{catch}Wait for as long as the error says, and then try {tool} again.")
    if step.status == 401:
        return Advice(did, f"{catch}After a 401, renew access and try {tool} again, each time that it happens.")
    if tries > BURST:
        return Advice(did, f"{catch}More tries won't help. Back off between them, and do what the error asks.")
    if tries > 1:
        return Advice(did, f"{catch}Allow {tool} at least {BURST + 1} tries, with back-off, before giving up.")
    return Advice(did, f"{catch}{FINDINGS['gave_up'].fix}")


def _for_real_errors(steps: Sequence[Step], ending: str, tools: Mapping[str, Tool]) -> Advice | None:
    """The fault has passed, and the backend itself refuses what the agent does next. More tries wouldn't help."""
    fault = next((step for step in steps if step.spoiled), None)
    if fault is None:
        return None
    later = steps[fault.step :]
    refused = next((step for step in reversed(later) if step.status >= 400 and not step.spoiled), None)
    if refused is None or any(step.ok for step in _alike(steps[refused.step :], refused)):
        return None
    first_refusal = next(step for step in later if step.status >= 400 and not step.spoiled)
    writes = [step for step in later if step.step < first_refusal.step and step.wrote and step.landed]
    message = str(refused.shown.get("error", "") if isinstance(refused.shown, dict) else refused.shown)
    refusal = f"`{refused.tool}` is really refused ({refused.status}: {_headline(message)})"
    outcome = f"{refusal}, and it {ending} after {_tries(steps, refused)}"
    if not writes:
        return Advice(outcome, "That refusal is the backend's own, so more tries won't help. Act on what it says.")
    tool = writes[-1].tool
    times = sum(step.tool == tool for step in writes)
    did = f"the agent calls `{tool}` {count(times, 'time')}, then {outcome}"
    if times > 1 and tools[tool].renews_access:
        return Advice(did, f"Renew access once: let the calls that meet the same expiry share one `{tool}`.")
    return Advice(did, f"More tries won't help: the refusal began after `{tool}`. Check what the recovery sends there.")


def _for_answered_faults(episode: Episode, ending: str) -> Advice:
    if not any(step.spoiled for step in episode.steps):  # so the fault was the model's, or was silent
        on_model = any(turn.fault for turn in episode.model_turns)
        fix = FINDINGS["gave_up"].fix if on_model else "Read the state after each write, and compare it with the task."
        return Advice(f"the agent {ending}", fix)
    return Advice(
        f"the agent gets past that, and still {ending}",
        "Its retry works. Look at what the recovery skips or forgets of the rest of the task.",
    )


def _ending(episode: Episode) -> str:
    if episode.end == "crashed":
        return f"crashes ({_headline(episode.error)})" if episode.error else "crashes"
    if episode.end == "timed_out":
        return "hangs"
    if episode.end == "out_of_budget":
        return "runs into its limits"
    return "gives up" if episode.claim in ("failed", "escalated") else "leaves the task undone"


def _headline(text: str) -> str:
    return text.partition("\n")[0][:_LONGEST_ERROR].rstrip(".")


def _unanswered(steps: Sequence[Step]) -> Step | None:
    """The last spoiled call that never had a true reply afterwards."""
    spoiled = [step for step in reversed(steps) if step.spoiled]
    return next((step for step in spoiled if not any(each.ok for each in _alike(steps[step.step :], step))), None)


def _alike(steps: Sequence[Step], step: Step) -> list[Step]:
    """Tries of the same call, under any key."""
    same_tool = [each for each in steps if each.tool == step.tool]
    return [each for each in same_tool if all(map(_KEY.search, _differences(each.args, step.args)))]


def _tries(steps: Sequence[Step], step: Step) -> str:
    tries = sum(not each.ok for each in _alike(steps, step))
    return "one try" if tries == 1 else f"{tries} tries"
