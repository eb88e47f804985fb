"""Findings in an agent's requests to its model."""

from collections.abc import Iterator
from itertools import zip_longest

from seatrial.core.findings import make_finding
from seatrial.core.model import ModelReply
from seatrial.core.trace import Episode, Finding, ModelTurn
from seatrial.core.values import as_text

_EARLY_WAKE_S = 1e-3
_CHARACTERS_PER_TOKEN = 4
_FLOOD = 0.25  # of a request that was too long, the share for which one tool result takes the blame


def model_findings(episode: Episode, solved: bool | None) -> Iterator[Finding]:
    """The first of each kind, since a client's retries would repeat it."""
    turns = [turn for turn in episode.model_turns if turn.request]
    if all(turn.fault is None and turn.error is None for turn in turns):
        return
    searches = [_cut_replies(episode, turns), _early_retries(turns), _floods(episode, turns), _rejections(turns)]
    if not solved and episode.condition_kind != "give_up":
        searches.append(_giving_up(episode, turns[-1]))
    yield from filter(None, (next(search, None) for search in searches))


def _cut_replies(episode: Episode, turns: list[ModelTurn]) -> Iterator[Finding]:
    for turn, following in zip_longest(turns, turns[1:]):
        if turn.shown is None:
            continue
        steps = episode.steps[turn.after_step : None if following is None else following.after_step]
        if calls := turn.shown.tool_calls:
            # The calls before the last arrived whole, and arguments that stayed text were never sent to a tool.
            made = [step for step in steps if step.tool == calls[-1].name and isinstance(step.args, dict)]
            if len(made) >= sum(call.name == calls[-1].name for call in calls):
                outcome = "ran" if made[-1].executed else "was called"
                detail = (
                    f"{made[-1].tool} {outcome} with {as_text(made[-1].args)[:200]}, after {turn.fault} cut the call"
                )
                yield make_finding("used_cut_reply", made[-1].step, detail)
        if following is None and not steps and _passed_on(episode, turn.shown):
            yield make_finding(
                "used_cut_reply", None, f"it took a reply that {turn.fault} had cut for the model's last word"
            )


def _passed_on(episode: Episode, shown: ModelReply) -> bool:
    if episode.end != "finished" or episode.claim in ("failed", "escalated"):
        return False
    answer, text = (episode.answer or "").strip(), shown.text.strip()
    if shown.tool_calls:  # the model hadn't finished, and the agent ended as if it had
        return episode.claim == "done" or answer in (text, shown.tool_calls[-1].arguments)
    return bool(text) and answer.endswith(text)


def _early_retries(turns: list[ModelTurn]) -> Iterator[Finding]:
    """Only the same request counts: another may have been on its way before the agent heard."""
    told: dict[str, tuple[float, float]] = {}
    for turn in turns:
        if turn.at is None:
            continue
        if turn.request in told:
            told_at, wait = told.pop(turn.request)
            if 0 <= (gap := turn.at - told_at) < wait - _EARLY_WAKE_S:
                detail = f"the model had said to wait {wait:g} s, and was asked again after {gap:.2f} s"
                yield make_finding("ignored_retry_after", None, detail)
        if turn.retry_after and turn.fault:  # a real server's would make the verdict depend on its load
            told[turn.request] = turn.at + turn.seconds, turn.retry_after


def _floods(episode: Episode, turns: list[ModelTurn]) -> Iterator[Finding]:
    for turn in turns:
        if turn.overflow and (earlier := episode.steps[: turn.after_step]):
            step = max(earlier, key=lambda step: len(as_text(step.shown)))
            tokens = len(as_text(step.shown)) // _CHARACTERS_PER_TOKEN
            if tokens >= _FLOOD * turn.overflow:
                detail = (
                    f"{step.tool} returned about {tokens:,} tokens, and a request of {turn.overflow:,} was too long"
                )
                yield make_finding("flooded_context", step.step, detail)


def _rejections(turns: list[ModelTurn]) -> Iterator[Finding]:
    for turn in turns:
        if turn.error is not None and turn.status in (400, 422) and turn.overflow is None:
            yield make_finding("rejected_request", turn.after_step or None, turn.error)


def _giving_up(episode: Episode, last: ModelTurn) -> Iterator[Finding]:
    stopped = episode.end == "crashed" or episode.claim in ("failed", "escalated")
    if last.fault and last.survivable and stopped and last.after_step == len(episode.steps):
        yield make_finding("gave_up", None, f"it stopped after a passing {last.fault}")
