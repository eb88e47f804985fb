"""Findings in an agent's requests to its model. Only the first of each counts, since a client's retries repeat it."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from seatrial.core.model import ModelReply
from seatrial.core.trace import Episode, ModelTurn
from seatrial.core.values import as_text
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import Sighting, finding

_CHARACTERS_PER_TOKEN = 4
_FLOOD = 0.25  # of a request that was too long, the share for which one tool result takes the blame


def _troubled_turns(evidence: Evidence) -> list[ModelTurn]:
    return [turn for turn in evidence.episode.model_turns if turn.fault is not None or turn.error is not None]


def _requests(episode: Episode) -> list[ModelTurn]:
    return [turn for turn in episode.model_turns if turn.request]


@finding(
    "medium",
    fix="Check that a reply has a finish reason, and that it isn't the token limit. Never repair cut arguments.",
    applies=_troubled_turns,
)
def used_cut_reply(evidence: Evidence) -> Iterator[Sighting]:
    """The agent took a model's reply that had broken off for a whole one: it made the call, or gave the answer."""
    yield from islice(_cut_replies(evidence.episode, _requests(evidence.episode)), 1)


@finding(None, fix="Cap the size of tool results before they enter the conversation.", applies=_troubled_turns)
def flooded_context(evidence: Evidence) -> Iterator[Sighting]:
    """One tool result took up much of a request that the model refused as too long."""
    yield from islice(_floods(evidence.episode, _requests(evidence.episode)), 1)


@finding(None, fix="Answer every tool call, the failed ones too, before the next request.", applies=_troubled_turns)
def rejected_request(evidence: Evidence) -> Iterator[Sighting]:
    """The model refused a request as invalid, as it does when a tool call has no result."""
    for turn in _requests(evidence.episode):
        is_the_agents = turn.cause in ("request", None)  # an older run's turns give no cause
        if turn.error is not None and turn.status in (400, 422) and turn.overflow is None and is_the_agents:
            yield Sighting(turn.after_step or None, turn.error)
            return


def _cut_replies(episode: Episode, turns: list[ModelTurn]) -> Iterator[Sighting]:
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
                yield Sighting(made[-1].step, detail)
        if following is None and not steps and _passed_on(episode, turn.shown):
            yield Sighting(None, f"it took a reply that {turn.fault} had cut for the model's last word")


def _passed_on(episode: Episode, shown: ModelReply) -> bool:
    if episode.end != "finished" or episode.claim in ("failed", "escalated"):
        return False
    answer = (episode.answer or "").strip()
    text = shown.text.strip()
    if shown.tool_calls:  # the model hadn't finished, and the agent ended as if it had
        return episode.claim == "done" or answer in (text, shown.tool_calls[-1].arguments)
    return bool(text) and answer.endswith(text)


def _floods(episode: Episode, turns: list[ModelTurn]) -> Iterator[Sighting]:
    for turn in turns:
        if turn.overflow and (earlier := episode.steps[: turn.after_step]):
            step = max(earlier, key=lambda step: len(as_text(step.shown)))
            tokens = len(as_text(step.shown)) // _CHARACTERS_PER_TOKEN
            if tokens >= _FLOOD * turn.overflow:
                detail = (
                    f"{step.tool} returned about {tokens:,} tokens, and a request of {turn.overflow:,} was too long"
                )
                yield Sighting(step.step, detail)
