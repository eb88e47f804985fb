"""An episode's conversation with its model, as passages that the terminal and the page both show."""

from collections.abc import Iterator
from textwrap import indent
from typing import NamedTuple

from seatrial.core.model import ToolSpec
from seatrial.core.text import count
from seatrial.core.trace import Episode
from seatrial.core.transcript import Said, conversation, within
from seatrial.core.values import as_text

_MARGIN = " " * 4


class Passage(NamedTuple):
    kind: str  # a message's role, `tools` for those on offer, or `break` before another conversation
    heading: str
    texts: list[str]


def conversation_lines(episode: Episode, full: bool) -> Iterator[str]:
    """Unless `full`, only that there is one."""
    if episode.transcript is None:
        return
    requests = count(len(episode.transcript.requests), "request")
    if not full:
        yield f"The conversation with the model took {requests}. `show --full` prints it."
        return
    yield f"The conversation with the model, in {requests}:"
    for kind, heading, texts in passages(episode):
        yield {"break": f"  -- {heading} --", "tools": f"  {heading}"}.get(kind, f"  {heading}:")
        yield from (indent(text, _MARGIN) for text in texts)


def passages(episode: Episode) -> Iterator[Passage]:
    """Each message and each tool once, in the order in which it was first sent."""
    transcript = episode.transcript
    if transcript is None:
        return
    listed: list[ToolSpec] = []
    offered: list[ToolSpec] = []
    names: dict[str | None, str] = {}
    for said in conversation(episode):
        if said.opens:
            yield Passage("break", "another conversation, or the same one rewritten", [])
        tools = within(transcript.tools, transcript.requests[said.request].tools)
        if tools != offered:
            offered = tools
            new = [tool for tool in tools if tool not in listed]
            listed += new
            described = [f"{tool.name}: {tool.description} {as_text(tool.parameters)}" for tool in new]
            yield Passage("tools", f"tools offered: {', '.join(tool.name for tool in tools) or 'none'}", described)
        for call in said.message.tool_calls:
            names[call.id] = call.name
        yield _message(said, names)


def _message(said: Said, names: dict[str | None, str]) -> Passage:
    message = said.message
    if message.role == "tool":
        heading = f"{'error' if message.is_error else 'result'} of {names.get(message.tool_call_id, 'an unknown call')}"
    elif said.from_model:
        heading = f"model, in reply to request {said.request + 1}"
    else:
        heading = message.role
    calls = [f"calls {call.name} {call.arguments}" for call in message.tool_calls]
    return Passage(message.role, heading, [message.content, *calls] if message.content else calls)
