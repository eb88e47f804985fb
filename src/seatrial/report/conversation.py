"""An episode's conversation with its model, as text."""

from collections.abc import Iterator
from textwrap import indent

from seatrial.core.model import ToolSpec
from seatrial.core.text import count
from seatrial.core.trace import Episode
from seatrial.core.transcript import Said, conversation, within
from seatrial.core.values import as_text

_MARGIN = " " * 4


def conversation_lines(episode: Episode, full: bool) -> Iterator[str]:
    """Each message once, in the order in which it was first sent. Unless `full`, only that there is one."""
    transcript = episode.transcript
    if transcript is None:
        return
    requests = count(len(transcript.requests), "request")
    if not full:
        yield f"The conversation with the model took {requests}. `show --full` prints it."
        return
    yield f"The conversation with the model, in {requests}:"
    listed: list[ToolSpec] = []
    offered: list[ToolSpec] = []
    names: dict[str | None, str] = {}
    for said in conversation(episode):
        if said.opens:
            yield "  -- another conversation, or the same one rewritten --"
        tools = within(transcript.tools, transcript.requests[said.request].tools)
        if tools != offered:
            offered = tools
            yield f"  tools offered: {', '.join(tool.name for tool in tools) or 'none'}"
            for tool in (tool for tool in tools if tool not in listed):
                listed.append(tool)
                yield indent(f"{tool.name}: {tool.description} {as_text(tool.parameters)}", _MARGIN)
        names |= {call.id: call.name for call in said.message.tool_calls}
        yield from _message(said, names)


def _message(said: Said, names: dict[str | None, str]) -> Iterator[str]:
    message = said.message
    if message.role == "tool":
        yield f"  {'error' if message.is_error else 'result'} of {names.get(message.tool_call_id, 'an unknown call')}:"
    elif said.from_model:
        yield f"  model, in reply to request {said.request + 1}:"
    else:
        yield f"  {message.role}:"
    if message.content:
        yield indent(message.content, _MARGIN)
    for call in message.tool_calls:
        yield indent(f"calls {call.name} {call.arguments}", _MARGIN)
