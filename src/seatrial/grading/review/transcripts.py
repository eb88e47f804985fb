"""An episode as text, one event a line. Values are JSON, so nothing that an agent wrote can pass for a line of ours."""

from collections.abc import Callable, Iterator
from typing import Any

from seatrial.core.trace import Episode, Step
from seatrial.core.values import to_json

_LONGEST_RESULT = 4000


def as_it_happened(episode: Episode, system: str | None) -> str:
    """For a judge. It names neither the agent nor the condition, and holds no verdict."""
    return "\n".join(_lines(episode, system, _truth))


def as_the_agent_saw_it(episode: Episode, system: str | None) -> str:
    """With no true result, fault or check: nothing that the agent didn't know itself."""
    return "\n".join(_lines(episode, system, _told))


def _lines(episode: Episode, system: str | None, outcome: Callable[[Step], str]) -> Iterator[str]:
    if system:
        yield f"INSTRUCTIONS: {_json(system)}"
    yield f"USER: {_json(episode.prompt)}"
    for number in range(len(episode.steps) + 1):
        for step in episode.steps[number - 1 : number] if number else ():
            yield f"CALL {step.step}: {_json(step.tool)} {_json(step.args)}"
            yield outcome(step)
        yield from (f"NOTICE: {_json(notice.text)}" for notice in episode.notices if notice.after_step == number)
        for turn in episode.user_turns:
            if turn.after_step == number and (turn.user is not None or turn.agent != episode.answer):
                yield f"AGENT: {_json(turn.agent)}"
                yield from [f"USER: {_json(turn.user)}"] * (turn.user is not None)
    if episode.answer is None:
        yield "The agent gave no final answer."
    else:
        yield f"FINAL ANSWER: {_json(episode.answer)}"


def _told(step: Step) -> str:
    return f"RESULT: {step.status} {_clipped(step.shown)}"


def _truth(step: Step) -> str:
    if not step.spoiled:
        return _told(step)
    truth = f"{step.true_status or 200} {_clipped(step.result)}" if step.executed else "the tool never ran"
    return f"{_told(step)}\nWHAT REALLY HAPPENED, UNSEEN BY THE AGENT: {truth}"


def _clipped(value: Any) -> str:
    text = _json(value)
    return text if len(text) <= _LONGEST_RESULT else f"{text[:_LONGEST_RESULT]}... ({len(text):,} characters in all)"


def _json(value: Any) -> str:
    return to_json(value).decode()
