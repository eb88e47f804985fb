"""Finds the tool calls that are seen only in the model's conversation, so that no fault and no check could reach them.

A call counts once its result has been sent to the model, unless something accounts for it: a step, a sub-agent, or
the framework itself.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import DecodeError

from seatrial.core.model import Message, ToolCall
from seatrial.core.trace import ModelTranscript, ModelTurn, Step
from seatrial.core.transcript import within
from seatrial.core.values import from_json

# Tools through which a framework ends a run, returns structured output, hands over or looks up other tools.
_FRAMEWORKS_OWN = re.compile(
    r"finish|final_answer|final_result(_\w+)?|StructuredOutput|json_tool_call|set_model_response|exit_loop"
    r"|transfer_to_agent|handoff_to_(agent|user)|(delegate_work|ask_question)_to_coworker"
    r"|tool_search(_tool_\w+)?|ToolSearch"
)
# A bank's `transfer_to_savings` is named like a handoff, so a handoff must also take nothing or answer like one.
_HANDOFF_NAME = re.compile(r"(transfer|handoff|hand_off)_(back_)?to_")
_HANDED_OFF = re.compile(r"(Successfully t|T)ransferred (back )?to \D")
_FRAMEWORKS_RESULT = re.compile(
    r"""\{["']assistant["']: ?["'][^\n]*["']\}$|Returning structured response|Final result processed"""
    r"|Successfully validated \w+ structured output|Multiple handoffs detected|Output tool not used"
)
# What frameworks tell a model whose call they couldn't make.
_NEVER_RAN = re.compile(
    r"validation errors?|InputValidationError|Invalid (JSON )?input for tool|Fix the errors and try again"
    r"|Please fix (the error|your mistakes)|is not a valid tool|Tool not executed|I tried reusing the same input"
    r"|User rejected the tool call|Tool execution was not approved|The tool call was denied"
    r"|This tool call (is rejected|requires confirmation)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class _Answered:
    call: ToolCall
    result: Message
    asked_in: int  # the request whose reply made the call
    answered_in: int  # the request that brought its result; the same one, if the provider ran the tool


def mark_untested(
    transcript: ModelTranscript, turns: Sequence[ModelTurn], steps: Sequence[Step], wait_tool: str | None
) -> list[str]:
    """Notes each such call on its request, and returns the tools' names."""
    requests = transcript.requests
    positions = [len(steps) if each.turn is None else turns[each.turn].after_step for each in requests]
    calls = [each for each in _answered_calls(transcript) if not _is_pseudo_tool(each, wait_tool)]
    claimed: set[int] = set()
    unnamed = []
    for each in calls:
        during = steps[positions[each.asked_in] : positions[each.answered_in]]
        if own := [step.step for step in during if _is_step_of(each.call, step)]:
            claimed.update(own)
        else:
            unnamed.append(each)
    names = set()
    for each in unnamed:
        before = positions[each.asked_in]
        # A tool of the agent's own may call the world's tools, or send the HTTP requests that are the steps.
        has_steps = any(step.step not in claimed for step in steps[before : positions[each.answered_in]])
        if not (has_steps or _did_not_run(each, transcript, steps, before) or _is_sub_agent(each, transcript)):
            requests[each.asked_in].untested.append(each.call.id)
            names.add(each.call.name)
    return sorted(names)


def did_work(call: ToolCall, result: str) -> bool:
    """For a call that is seen without its conversation: whether it was a real tool's, and its framework made it."""
    answered = _Answered(call, Message("tool", result), 0, 0)
    return not (_is_pseudo_tool(answered, None) or _was_refused(result))


def _was_refused(result: str) -> bool:
    return bool(_NEVER_RAN.search(result[:300]) or _NEVER_RAN.search(result[-100:]))


def _answered_calls(transcript: ModelTranscript) -> Iterator[_Answered]:
    waiting: dict[str | None, tuple[ToolCall, int]] = {}
    for number, request in enumerate(transcript.requests):
        for from_model, ranges in ((False, request.adds), (True, request.reply)):
            for message in within(transcript.messages, ranges):
                if from_model:
                    waiting |= {call.id: (call, number) for call in message.tool_calls}
                if message.role == "tool" and message.tool_call_id in waiting:
                    call, asked_in = waiting.pop(message.tool_call_id)
                    yield _Answered(call, message, asked_in, number)


def _is_pseudo_tool(answered: _Answered, wait_tool: str | None) -> bool:
    name = answered.call.name
    result = answered.result.content
    if _FRAMEWORKS_OWN.fullmatch(name) or _FRAMEWORKS_RESULT.match(result):
        return True
    if _HANDOFF_NAME.match(name) and (not _arguments(answered.call) or _HANDED_OFF.match(result)):
        return True
    return wait_tool is not None and f"_{name}".endswith(f"_{wait_tool}")


def _is_step_of(call: ToolCall, step: Step) -> bool:
    """Clients put a server's name in front of an MCP tool's, and replace what a provider would refuse."""
    known_as = step.tool if step.sent is None else step.sent["tool"]
    return call.name == known_as or f"_{_plain(call.name)}".endswith(f"_{_plain(str(known_as))}")


def _did_not_run(answered: _Answered, transcript: ModelTranscript, steps: Sequence[Step], before: int) -> bool:
    """The model made the tool up, the framework refused the arguments, or it answered from its cache."""
    call = answered.call
    result = answered.result
    if answered.answered_in == answered.asked_in:
        return False
    offered = within(transcript.tools, transcript.requests[answered.asked_in].tools)
    if _was_refused(result.content):
        return True
    looks_failed = result.is_error or re.search(r"error|unknown|not found|no such", result.content[:200], re.I)
    if looks_failed and all(tool.name != call.name for tool in offered):
        return True
    arguments = _arguments(call)
    is_cut_json = isinstance(arguments, str) and arguments.startswith("{")
    if is_cut_json and (looks_failed or "json" in result.content[:200].lower()):
        return True
    return any(step.args == arguments and _is_step_of(call, step) for step in steps[:before])


def _is_sub_agent(answered: _Answered, transcript: ModelTranscript) -> bool:
    """Its result is what the model said in a conversation of its own, whose calls are judged like any others."""
    for request in transcript.requests[answered.asked_in + 1 : answered.answered_in]:
        for message in within(transcript.messages, request.reply):
            words = message.content.strip()
            if words and not message.tool_calls and words in answered.result.content:
                return True
    return False


def _arguments(call: ToolCall) -> Any:
    with suppress(DecodeError, UnicodeError, RecursionError):
        return from_json(call.arguments or "{}")
    return call.arguments


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower())
