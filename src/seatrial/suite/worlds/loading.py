"""A suite's `world`, ready to open: one written in Python, an agent's own tools, or an MCP server."""

from pathlib import Path

from seatrial.core.errors import InputError, unknown
from seatrial.core.world import WorldProtocol
from seatrial.faults.registry import KINDS
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.worlds import McpSpec, WrapSpec
from seatrial.worlds.functions import FunctionWorld
from seatrial.worlds.mcp.settings import McpSettings
from seatrial.worlds.mcp.world import McpWorld
from seatrial.worlds.python import World
from seatrial.worlds.wrapping.errors import ANY_ERROR
from seatrial.worlds.wrapping.frameworks import tools_inside


def load_world(spec: str | WrapSpec | McpSpec, written: Document, folder: Path, code: Code) -> WorldProtocol:
    if isinstance(spec, McpSpec):
        return _mcp_world(spec.mcp, written.at("mcp"), folder, code)
    world = _wrapped_in_place(spec, written, code) if isinstance(spec, WrapSpec) else code.named(written)
    if not isinstance(world, FunctionWorld):
        raise written.error(f"{written.data} is a {type(world).__name__}, not a World or SqlWorld")
    _check_error_map(world, written)
    return world  # type: ignore[return-value]


def _wrapped_in_place(spec: WrapSpec, written: Document, code: Code) -> World:
    tools = tools_inside(code.named(written.at("wrap")))
    if not tools:
        message = f"found none of a framework's tools in {spec.wrap}. For plain functions, call world.wrap in Python"
        raise written.error(message, "wrap")
    state = None if spec.state is None else code.function(written.at("state"))
    errors = {kind: code.function(written.at("errors", kind)) for kind in spec.errors}
    world = World(spec.wrap.rpartition(":")[2], state, isolated=spec.isolated)
    try:
        world.adopt(tools, errors, spec, in_place=True)
    except InputError as error:
        raise written.error(error.message) from None
    return world


def _check_error_map(world: FunctionWorld, written: Document) -> None:
    known = {ANY_ERROR, *KINDS, *(kind.family for kind in KINDS.values())}
    for kind in sorted(world.mapped_faults - known):
        raise written.error(f"`errors` has an {unknown('fault kind', kind, known)}", "errors", kind)


def _mcp_world(settings: McpSettings, written: Document, folder: Path, code: Code) -> McpWorld:
    reset = code.function(written.at("reset", "python")) if settings.reset and settings.reset.python else None
    for word in settings.command or ():
        code.argument(word)  # so that a run records the server's source with the rest of the code
    try:
        world = McpWorld(settings, folder.absolute(), reset)
        outage = world.outage
    except InputError as error:
        raise written.error(error.message) from None
    if outage and settings.command:  # it would fail in the same way for every episode
        raise written.error(outage, "command")
    return world
