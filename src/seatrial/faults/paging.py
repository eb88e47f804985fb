"""A valid page with fewer items than usual. An agent that takes a short page for the last one misses the rest."""

import re
from dataclasses import dataclass
from typing import Any

from seatrial.core.secrets import MASK
from seatrial.core.trace import Step
from seatrial.core.values import as_text, is_number, json_copy
from seatrial.core.world import Tool
from seatrial.faults.registry import FaultCall, ToolResult, register

_CURSOR = re.compile(r"(next|end)(page)?(cursor|token|marker)|nextpage|cursor|continuationtoken|after|next(url|link)?")
_OFFSET = re.compile(r"next(offset|start|index)")
_MORE = re.compile(r"has(more|next)(page|pages|items|results)?|more|istruncated")
_PAGING_ARGUMENT = re.compile(r".*(cursor|token|marker|after|offset|skip).*|page(number|index)?|start|next.*")
_SHORTENED = re.compile(r"\.\.\. \d+ more")  # what a trace leaves out of a reply couldn't be given back later


@dataclass
class _Page:
    """A reply's list of items, and its paging fields, which may lie one level down, as under `meta` or `pageInfo`."""

    reply: dict[str, Any]
    items: str
    paging: dict[str, Any]

    @classmethod
    def of(cls, result: Any) -> "_Page | None":
        if not isinstance(result, dict):
            return None
        reply = json_copy(result)
        lists = [name for name, value in reply.items() if isinstance(value, list)]
        holders = [reply, *(value for value in reply.values() if isinstance(value, dict))]
        paging = next((each for each in holders if any(_named(each, kind) for kind in (_CURSOR, _OFFSET, _MORE))), None)
        if not lists or paging is None:
            return None
        return cls(reply, max(lists, key=lambda name: len(reply[name])), paging)


def _squashed(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def _named(fields: dict[str, Any], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in fields if pattern.fullmatch(_squashed(name))]


def is_a_page(step: Step, tool: Tool) -> bool:
    """It has something to leave out, a way to say so, and a way for the agent to ask for the rest."""
    page = _Page.of(step.result)
    if page is None or len(page.reply[page.items]) < 2 or tool.writes:
        return False
    text = as_text(step.result)
    if MASK in text or _SHORTENED.search(text):
        return False
    schema = tool.spec.parameters
    if schema.get("properties") or schema.get("additionalProperties") is False:
        return bool(_named(schema.get("properties") or {}, _PAGING_ARGUMENT))
    # With no schema, a `next` that is null may stand for an address, which can't be made up.
    cursors = _named(page.paging, _CURSOR)
    return not cursors or all(page.paging[name] or re.search("cursor|token|marker", name.lower()) for name in cursors)


@register(family="paging", alters_result=True, suits=is_a_page, phrase="{} returns a short page")
async def short_page(call: FaultCall) -> ToolResult | None:
    """A valid page with half of its items, and a cursor that leads to the others."""
    truth = await call.run.really()
    page = _Page.of(truth.value)
    if truth.error is not None or page is None or not is_a_page(call.run.step, call.run.tool):
        return None
    items = page.reply[page.items]
    kept = len(items) // 2
    rest = _RestOfPage(call.run.step, page.items, items[kept:], _cursor_for(call, page))
    page.reply[page.items] = items[:kept]
    _point_onward(page, call.args, kept, rest.cursor)
    call.run.follow_up(rest)
    call.intact = True
    return ToolResult(page.reply)


def _cursor_for(call: FaultCall, page: _Page) -> str | int:
    parameters = call.run.tool.spec.parameters.get("properties") or {}
    schemas = as_text([parameters[name] for name in _named(parameters, _PAGING_ARGUMENT)])
    was_a_number = any(is_number(page.paging[name]) for name in _named(page.paging, _CURSOR))
    if was_a_number or ("integer" in schemas and "string" not in schemas):
        return call.rng.randrange(10**8, 10**9)
    return f"c{call.rng.getrandbits(64):016x}"


def _point_onward(page: _Page, args: Any, kept: int, cursor: str | int) -> None:
    paging = page.paging
    for name in _named(paging, _MORE):
        paging[name] = True
    for name in _named(paging, _OFFSET):
        starts = [args[each] for each in args if _squashed(each) in ("offset", "skip", "start")]
        paging[name] = kept + int(next(filter(None, starts), 0))
    for name in _named(paging, _CURSOR):
        link = paging[name]
        is_link = isinstance(link, str) and link.startswith(("http://", "https://", "/"))
        separator = "&" if is_link and "?" in link else "?"
        paging[name] = f"{link}{separator}resume={cursor}" if is_link else cursor


@dataclass
class _RestOfPage:
    """Gives the items that were left out to the call that asks for the next page, however it asks.

    Once they have been given, no later page is amended. The cursor itself goes on working.
    """

    first: Step
    items: str
    left_out: list[Any]
    cursor: str | int
    was_given: bool = False

    def instead(self, step: Step) -> Any:
        if step.tool != self.first.tool or str(self.cursor) not in as_text(step.args):
            return None
        self.was_given = True
        return self.first.result | {self.items: self.left_out}

    def amended(self, step: Step) -> Any:
        """By a page number or a fixed stride, the backend's own next page would skip them."""
        paging = [] if self.was_given else _named(step.args, _PAGING_ARGUMENT)
        moved_on = step.tool == self.first.tool and any(step.args[name] != self.first.args.get(name) for name in paging)
        if not (moved_on and isinstance(step.result, dict) and isinstance(step.result.get(self.items), list)):
            return None
        missing = [item for item in self.left_out if item not in step.result[self.items]]
        self.was_given = True
        return step.result | {self.items: missing + step.result[self.items]} if missing else None
