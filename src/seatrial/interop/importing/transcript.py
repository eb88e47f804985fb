"""A logged conversation, as the steps and turns of a row."""

import json
import re
from typing import Any, Literal

from seatrial.core.trace import Step, UserTurn
from seatrial.core.values import as_text
from seatrial.parsing.json_text import is_too_deep

Role = Literal["system", "developer", "user", "assistant", "tool"]  # any other would drop its calls unseen

NO_REPLY = 499  # as for a step that was in flight when its episode ended
FAILED = 400  # logs seldom say how a call failed
HAND_OFF = "transfer_to_human_agents"

_STATED_STATUS = re.compile(r"(?:^|\b(?:HTTP|status|code|error)\W{0,3})([45]\d\d)\b", re.IGNORECASE)
_STATUS_WORDS = {
    504: r"time[d ]*out|deadline.?exceeded",
    429: r"rate.?limit|too many requests",
    503: r"unavailable(error|exception)|service.?unavailable|overloaded",
    502: r"connect(ion)?.?(error|reset|refused|closed|aborted)|bad gateway|broken.?pipe",
    500: r"internal.?(server.?)?error|server.?error|details are redacted",
    401: r"unauthori[sz]ed|unauthenticated|authentication.?error|token.{0,12}expired",
    403: r"forbidden|permission.?(denied|error)",
    404: r"not.?found",
    409: r"conflict",
}
# With any other key, it may be a record that has an error of its own, such as a failed job.
_ERROR_KEYS = {"error", "error_message", "error_code", "message", "detail", "details", "code", "status", "type"}
_ERROR_TEXT = re.compile(
    r"\s*(\w*(Error|Exception):|Error (calling|executing|running|while)\b|An error occurred\b)", re.I
)


class LoggedConversation:
    """Takes a conversation's messages in order.

    A call is a step at once, with no reply, and waits until a result answers it. The first thing that the user says is
    the prompt, and the last thing that the agent says is the answer.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.replies = 0
        self._prompt: str | None = None
        self._said: str | None = None
        self._turns: list[UserTurn] = []
        self._waiting: list[tuple[str | None, Step]] = []

    def user(self, content: Any) -> None:
        if self._prompt is None:
            self._prompt = text_of(content)
        else:
            self._turns.append(UserTurn(len(self.steps), self._said or "", text_of(content)))

    def agent(self, content: Any) -> None:
        self.replies += 1
        self._said = text_of(content) or self._said

    def call(self, call_id: str | None, tool: str, args: Any) -> None:
        self.steps.append(Step(len(self.steps) + 1, tool, decoded(args), executed=False, status=NO_REPLY))
        self._waiting.append((call_id, self.steps[-1]))

    def result(self, call_id: str | None, content: Any, status: int = 200) -> None:
        """Answers the earliest open call with this id, since ids can repeat. With no id, the earliest of all."""
        for position, (waiting_id, step) in enumerate(self._waiting):
            if waiting_id == call_id or not call_id or not waiting_id:
                _settle(step, content, status)
                del self._waiting[position]
                return

    def row(self) -> dict[str, Any]:
        return {
            "prompt": self._prompt,
            "answer": self._said,
            "steps": self.steps,
            "user_turns": self._turns,
            "resources": {"agent_steps": self.replies or None, "tool_calls": len(self.steps)},
        }

    @property
    def claim(self) -> str | None:
        """For the tau benchmarks, whose agents escalate through a tool."""
        return "escalated" if any(step.tool == HAND_OFF and step.ok for step in self.steps) else None


def _settle(step: Step, content: Any, status: int) -> None:
    step.executed = True
    step.status = status
    step.result = decoded(content) if status < 400 else {"error": as_text(content), "status": status}
    step.shown = step.result


def status_of(*clues: Any) -> int:
    """The HTTP-like status that an error's code, type or message points to. Earlier clues count for more."""
    for clue in (as_text(clue)[:500] for clue in clues if clue is not None):
        if stated := _STATED_STATUS.search(clue):
            return int(stated[1])
        for status, words in _STATUS_WORDS.items():
            if re.search(words, clue, re.IGNORECASE):
                return status
    return FAILED


def error_in(result: Any) -> str | None:
    """The error that a tool returned in place of raising it. None doesn't show that the call succeeded."""
    if isinstance(result, str):
        return result if _ERROR_TEXT.match(result) else None
    if not isinstance(result, dict):
        return None
    if result.get("error") and result.keys() <= _ERROR_KEYS:
        return as_text(result["error"])
    flagged = result.get("isError") is True or result.get("success") is False or result.get("ok") is False
    return as_text(result) if flagged or (result.get("status") == "error" and result.keys() <= _ERROR_KEYS) else None


def decoded(value: Any) -> Any:
    """Logs hold many a JSON value as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            return value
        return value if value.count("[") + value.count("{") > 100 and is_too_deep(parsed) else parsed
    return value


def text_of(content: Any) -> str:
    """A message's text, whether it is plain or in blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text", content.get("content"))) if content.get("type", "text") == "text" else ""
    return "" if content is None else as_text(content)
