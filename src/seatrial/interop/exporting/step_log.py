"""A row for each decision: what the agent had just seen, what it thought and did, and what came of it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError

from seatrial.core.trace import UNKNOWN_STATUS, Episode, Step
from seatrial.core.values import from_json

Row = dict[str, Any]


def step_log(episode: Episode) -> Iterator[Row]:
    """Its steps, then its end, which alone is `done` and has a reward."""
    steps = episode.steps
    # A model decides when it is asked, and may then make several calls. Any other agent may decide after each step.
    asked = sorted({turn.after_step for turn in episode.model_turns if turn.request}) or range(len(steps) + 1)
    for number in range(1, len(steps) + 2):
        *_, since, decided = [-1, *sorted({0, *(each for each in asked if each < number)})]
        row = {
            "episode_id": episode.episode_id,
            "agent": episode.agent,
            "task_id": episode.task_id,
            "condition": episode.condition,
            "trial": episode.trial,
            "step": number,
            "observation": _observation(episode, since, decided),
            "thought": _thought(episode, decided),
        }
        yield row | (_call(episode, steps[number - 1]) if number <= len(steps) else _end(episode))


def _call(episode: Episode, step: Step) -> Row:
    sent = step.sent or {"tool": step.tool, "args": step.args}
    timed = len(episode.step_times) == len(episode.steps)
    return {
        "time": episode.step_times[step.step - 1][0] if timed else None,
        "tool": sent["tool"],
        "args": sent["args"],
        "result": step.result,
        "shown": _as_received(step),
        "failed": None if step.status == UNKNOWN_STATUS else not step.ok,
        "perturbations": _active(episode, step.step, step.fault),
        "violations": [finding.kind for finding in episode.violations if finding.step == step.step],
        "reward": 0,
        "done": False,
    }


def _end(episode: Episode) -> Row:
    # Latency leaves out time that other episodes took from this one, and the steps' clock doesn't.
    times = [end for _, end in episode.step_times] + ([] if episode.latency_s is None else [episode.latency_s])
    return {
        "time": max(times, default=None),
        "tool": None,
        "args": {"answer": episode.answer, "claim": episode.claim},
        "result": {"end": episode.end, "termination_tier": episode.termination_tier},
        "shown": None,
        "failed": None if episode.success is None else not episode.success,
        "perturbations": _active(episode, len(episode.steps) + 1, None),
        "violations": [finding.kind for finding in episode.violations if finding.step is None],
        "reward": None if episode.success is None else int(episode.success),
        "done": True,
    }


def _as_received(step: Step) -> Any:
    return step.shown if step.received is None else step.received


def _active(episode: Episode, number: int, fault: str | None) -> list[str]:
    kinds = [change.kind for change in episode.changes if change.step <= number]
    return kinds if fault is None or fault in kinds else [*kinds, fault]


def _observation(episode: Episode, since: int, decided: int) -> list[Row]:
    """All that reached the agent between two decisions, in order."""
    seen: list[Row] = []
    for number in range(since + 1, decided + 1):
        seen.append({"result": _as_received(episode.steps[number - 1])} if number else {"user": episode.prompt})
        seen += [{"notice": notice.text} for notice in episode.notices if notice.after_step == number]
        seen += [{"user": turn.user} for turn in episode.user_turns if turn.after_step == number and turn.user]
    return seen


def _thought(episode: Episode, decided: int) -> str | None:
    replies = (turn.shown or turn.reply for turn in episode.model_turns if turn.after_step == decided)
    return "\n".join(filter(None, (_reasoning(reply.text.strip()) for reply in replies))) or None


def _reasoning(text: str) -> str:
    """In JSON-output mode the reply is the call, and the thought is inside it."""
    with suppress(DecodeError, RecursionError):
        if text.startswith("{") and (written := from_json(text)).keys() & {"tool", "say"}:
            return str(written.get("thought") or "")
    return text
