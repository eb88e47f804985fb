"""A suite's `world`, ready to open."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from seatrial.core.errors import InputError, unknown
from seatrial.core.world import Source
from seatrial.faults.registry import KINDS
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.worlds import SourcesSpec
from seatrial.worlds.combined import CombinedWorld, Member
from seatrial.worlds.reset import ResetHook
from seatrial.worlds.spec import LoadContext, SourceSpec, StateAndReset
from seatrial.worlds.state.named import NamedState, load_state
from seatrial.worlds.wrapping.errors import ANY_ERROR


def load_world(spec: str | SourceSpec | SourcesSpec, written: Document, folder: Path, code: Code) -> Source:
    context = LoadContext(written, folder, code)
    if not isinstance(spec, SourcesSpec):
        member = _load_member(spec, context)
        return _combine(member.name, [member], None, context) if member.prefix else member.source

    context = replace(context, has_reset=spec.reset is not None)
    as_written = {str(name): name for name in written.data["sources"]}  # a name such as 2024 is a number in the file
    members = [
        _load_member(each, replace(context, written=written.at("sources", as_written[name]), name=name))
        for name, each in spec.sources.items()
    ]
    return _combine("+".join(spec.sources), members, spec, context)


def _load_member(spec: str | SourceSpec, context: LoadContext) -> Member:
    written = context.written
    if not isinstance(spec, str) and spec.reset is not None:
        context = replace(context, has_reset=True)
    source = context.code.named(written) if isinstance(spec, str) else spec.load(context)
    if not isinstance(source, Source):
        raise written.error(f"{written.data} is a {type(source).__name__}, not a World or SqlWorld")
    known = {ANY_ERROR, *KINDS, *(kind.family for kind in KINDS.values())}
    for kind in sorted(source.mapped_faults - known):
        raise written.error(f"`errors` has an {unknown('fault kind', kind, known)}", "errors", kind)

    name = context.name or source.name
    if isinstance(spec, str):
        return Member(name, source)
    if spec.prefix and not source.can_rename:
        raise written.error("the agent calls these tools by their own names, so they can't take a prefix", "prefix")
    if spec.states(name) or spec.reset is not None:
        source = _combine(name, [Member(name, source)], spec, context)
    return Member(name, source, spec.prefix)


def _combine(name: str, members: list[Member], spec: StateAndReset | None, context: LoadContext) -> Source:
    written = context.written
    members = [part for member in members for part in member.unpacked()]
    for repeated, times in Counter(member.name for member in members).items():
        if times > 1:
            raise written.error(f"two sources are called {repeated!r}. Give one another name", "sources")
    states = [] if spec is None else _load_states(members, spec, context)
    reset = None
    if spec is not None and spec.reset is not None:
        function = context.code.function(written.at("reset", "python")) if spec.reset.python else None
        reset = ResetHook(spec.reset, function, context.folder.absolute())
    world = CombinedWorld(name, members, states, reset)
    try:
        world.tools  # noqa: B018 - it refuses two tools with one name
    except InputError as error:
        raise written.error(error.message, "sources") from None
    return world


def _load_states(members: list[Member], spec: StateAndReset, context: LoadContext) -> list[NamedState]:
    written = context.written.at("state")
    as_written = {str(key): key for key in written.data} if isinstance(spec.state, dict) else {}
    states = []
    for key, each in spec.states(context.name or "state").items():
        place = replace(context, written=written.at(as_written[key]) if as_written else written)
        if "/" in key and as_written:
            raise place.written.error("a state's name can't hold a /")
        states.append(load_state(key, each, place, [member.source for member in members]))
    return states
