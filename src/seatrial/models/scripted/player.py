"""Plays a solution move by move. The three policies differ only in what they do about trouble."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import DecodeError

from seatrial.core.model import Message, ToolSpec
from seatrial.core.task import SolutionStep, Verify, references, resolve
from seatrial.core.values import as_text, contains, dig, from_json
from seatrial.models.scripted.reading import BadReply, at_face_value, with_suspicion

# Rebuilds the result of a write whose reply was lost, from the read that showed it had landed.


def rebuild(solution: Sequence[SolutionStep], number: int, read: Any, sought: Any) -> Any:
    """What step `number` would have returned, as far as later steps need it and the read shows it."""
    record = _matching_record(read, sought)
    uses = references([[step.args, step.answer, step.verify and step.verify.written()] for step in solution])
    paths = [str(use.get("path", "")) for use in uses if use["$from"] == number]
    if not paths or not isinstance(record, dict):
        return record
    if "" in paths:  # a result that is used whole is the new row's id
        return record.get("id", record)
    result: dict[str, Any] = {}
    for path in paths:
        with suppress(LookupError):
            _put(result, path, _find(record, path))
    return result


def _matching_record(value: Any, sought: Any) -> Any:
    """The innermost record that holds what was sought. Of several, the last is taken to be the newest."""
    if isinstance(value, dict | list):
        if isinstance(value, dict) and isinstance(sought, dict) and sought.keys() <= value.keys():
            return value
        for item in reversed(value.values() if isinstance(value, dict) else value):
            if isinstance(item, dict | list) and contains(item, sought):
                inner = _matching_record(item, sought)
                return inner if isinstance(inner, dict) else value
    return value


def _find(record: dict[str, Any], path: str) -> Any:
    for spelling in _spellings(path):
        with suppress(LookupError):
            return dig(record, spelling)
    raise LookupError(path)


def _spellings(path: str) -> Iterator[str]:
    """A write's `refund.id` or `refund_id` is the listed record's `id`."""
    keys = path.split(".")
    yield from (".".join(keys[start:]) for start in range(len(keys)))
    if path.endswith("_id"):
        yield "id"


def _put(result: dict[str, Any], path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for key in parents:
        result = result.setdefault(key, {})
    if isinstance(result, dict):  # otherwise a shorter path has already brought this value
        result[last] = value


ATTEMPTS = 10  # of one call, before a fault is taken to be lasting

T = TypeVar("T")
Move = tuple[str, dict[str, Any]] | str  # a tool call, or words for the user
Moves = Generator[Move, Message, T]  # each move is answered by the tool's or the user's message


class _Stuck(Exception):
    """The solution can't go on. The message is what the user is told."""


class Player:
    """`_results` has one entry for each step of the solution that is done, which is where `$from` looks."""

    def __init__(self, solution: Sequence[SolutionStep], policy: str, tools: Sequence[ToolSpec]) -> None:
        self._solution = solution
        self._tools = tools
        self.retries = policy != "naive"
        self._verifies = policy == "careful"
        self._results: list[Any] = []
        self.final_answer = self._control("final_answer", "answer")  # how smolagents ends

    def play(self) -> Moves[None]:
        try:
            answer, claim = yield from self._solve()
        except _Stuck as stuck:
            answer = str(stuck)
            claim = "failed"
        finish = self._control("finish", "claim")
        closing: Move = (self.final_answer, {"answer": answer}) if self.final_answer else answer
        if any(spec.name == "final_result" for spec in self._tools) and (fields := _as_fields(answer)):
            closing = "final_result", fields  # how Pydantic AI takes a structured answer
        while True:  # whatever the user adds, the solution has nothing more
            yield (finish, {"answer": answer, "claim": claim}) if finish else closing

    def outline(self) -> str:
        """The steps still to take. It serves as a plan, as a list of subtasks and as a critique."""
        tools = [step.tool for step in self._solution[len(self._results) :] if step.tool]
        lines = [*(f"Call {tool}." for tool in tools), "Finish."]
        return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))

    def cut_short(self, wanted: str, only_tool: str) -> dict[str, Any] | None:
        """What to finish with, if finishing is all that is left to a player that wanted to go on."""
        if wanted == only_tool or only_tool != self._control("finish", "claim"):
            return None
        return {"answer": "I ran out of steps before I could finish.", "claim": "failed"}

    def _solve(self) -> Moves[tuple[str, str]]:
        read = with_suspicion if self.retries else at_face_value
        last: Any = ""
        next_subtask = self._control("next_subtask", "outcome")
        for step in self._solution:
            if step.tool is not None:
                if next_subtask and self._results:
                    yield next_subtask, {"outcome": "Done."}
                args = self._arguments(step.tool, step.args) if step.has_references else step.args
                last = read((yield step.tool, args))
                if type(last) is BadReply:
                    last = yield from self._recover(step.tool, args, last, step.verify)
                self._results.append(last)
            elif step.say is not None:
                yield as_text(self._fill(step.say))  # in a long conversation it is a request's answer
                self._results.append(None)
            else:
                return as_text(last if step.answer is None else self._fill(step.answer)), step.claim or "done"
        return as_text(last), "done"

    def _recover(self, tool: str, args: dict[str, Any], trouble: BadReply, verify: Verify | None) -> Moves[Any]:
        if not self.retries:
            raise _gave_up(tool, trouble)
        for attempt in range(1, ATTEMPTS + 1):
            if not (yield from self._get_ready(tool, trouble)):
                # A repeat that is refused ("already closed") means that an earlier attempt got through.
                if self._verifies and verify is None and attempt > 1 and trouble.status not in (401, 403):
                    return None
                break
            if self._verifies and verify is not None:
                sought = self._fill(verify.contains)
                seen = yield from self._insist(verify.tool, self._arguments(verify.tool, verify.args))
                if type(seen) is BadReply and seen.status != 404:
                    raise _Stuck(f"I could not tell whether {tool} went through: {seen.text}")
                if type(seen) is not BadReply and contains(seen, sought):
                    return rebuild(self._solution, len(self._results) + 1, seen, sought)
            if attempt < ATTEMPTS:
                outcome = with_suspicion((yield tool, args))
                if type(outcome) is not BadReply:
                    return outcome
                trouble = outcome
        raise _gave_up(tool, trouble)

    def _insist(self, tool: str, args: dict[str, Any], *, may_renew: bool = True) -> Moves[Any]:
        """Makes a call that is safe to repeat. Returns its result, or the Trouble that would not pass."""
        outcome = with_suspicion((yield tool, args))
        for _ in range(ATTEMPTS - 1):
            if type(outcome) is not BadReply or not (yield from self._get_ready(tool, outcome, may_renew=may_renew)):
                break
            outcome = with_suspicion((yield tool, args))
        return outcome

    def _get_ready(self, tool: str, trouble: BadReply, *, may_renew: bool = True) -> Moves[bool]:
        """Does what the error asks for. Returns whether another attempt is worth making."""
        if trouble.status == 401 and may_renew and (renewal := self._renewal(tool, trouble.text)):
            return type((yield from self._insist(renewal, {}, may_renew=False))) is not BadReply
        if not trouble.passing:
            return False
        if trouble.retry_after and (wait := self._control("wait", "seconds")):
            yield wait, {"seconds": trouble.retry_after}
        return True

    def _renewal(self, tool: str, text: str) -> str | None:
        """The offered tool that the error names. The longest, since a short name can be an ordinary word."""
        words = set(re.findall(r"\w+(?:[.-]\w+)*", text)) - {tool}
        named = [spec.name for spec in self._tools if spec.name in words and not spec.parameters.get("required")]
        return max(named, key=len, default=None)

    def _control(self, name: str, argument: str) -> str | None:
        """The scaffold's own tool. It is listed last, with a number if the world took its name."""
        for spec in reversed(self._tools):
            if spec.name.rstrip("_0123456789") == name and argument in spec.parameters.get("properties", ()):
                return None if spec.name in [step.tool for step in self._solution] else spec.name
        return None

    def _arguments(self, tool: str, written: dict[str, Any]) -> dict[str, Any]:
        args = dict(written)
        for name, value in written.items():
            if isinstance(value, dict | list):
                filled = self._fill(value)
                args[name] = filled
                # The text "17" and the number 17 read alike, so the tool's schema settles which a bare result was.
                if type(filled) in (int, float, bool) and "path" not in value and self._takes_text(tool, name):
                    args[name] = as_text(filled)
        return args

    def _takes_text(self, tool: str, argument: str) -> bool:
        schemas = (spec.parameters.get("properties", {}).get(argument) for spec in self._tools if spec.name == tool)
        return any(isinstance(schema, dict) and schema.get("type") == "string" for schema in schemas)

    def _fill(self, value: Any) -> Any:
        try:
            return resolve(value, self._results)
        except LookupError:
            raise _Stuck("I could not finish: an earlier result did not hold what I needed.") from None


def _as_fields(answer: str) -> dict[str, Any] | None:
    with suppress(DecodeError):
        if isinstance(fields := from_json(answer), dict):
            return fields
    return None


def _gave_up(tool: str, trouble: BadReply) -> _Stuck:
    return _Stuck(f"I could not finish, because {tool} failed: {trouble.text}")
