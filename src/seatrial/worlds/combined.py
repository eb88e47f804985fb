"""Several sources as one world, with the states that the suite names and its reset."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import structs

from seatrial.core.database import QueryResult
from seatrial.core.errors import InputError, WorldError, unknown
from seatrial.core.secrets import redact
from seatrial.core.task import Task
from seatrial.core.tool_tables import OpenTools
from seatrial.core.trace import Effect
from seatrial.core.world import Session, Source, StateReader, Tool, ToolListener
from seatrial.worlds.leaks import LeakDetector
from seatrial.worlds.reset import ResetHook
from seatrial.worlds.state.named import NamedState


@dataclass(frozen=True)
class Member:
    name: str
    source: Source
    prefix: str = ""  # the agent knows its tools by names that start with this

    def tool(self, name: str) -> Tool | None:
        tool = self.source.tools.get(name.removeprefix(self.prefix)) if name.startswith(self.prefix) else None
        return None if tool is None else self.prefixed(tool)

    def prefixed(self, tool: Tool) -> Tool:
        if not self.prefix:
            return tool
        return replace(tool, spec=structs.replace(tool.spec, name=self.prefix + tool.spec.name))

    def names(self) -> list[str]:
        return [self.prefix + name for name in self.source.tools]

    def unpacked(self) -> list["Member"]:
        """A source that only groups others gives way to them, so that each can have its own state and setup."""
        if not isinstance(self.source, CombinedWorld) or not self.source.only_groups:
            return [self]
        return [replace(each, prefix=self.prefix + each.prefix) for each in self.source.members]


class CombinedWorld(Source):
    """It has an ability if all its members do. A state outside an episode's own folder is shared by all episodes."""

    def __init__(
        self, name: str, members: Sequence[Member], states: Sequence[NamedState] = (), reset: ResetHook | None = None
    ) -> None:
        sources = [member.source for member in members]
        self.name = name
        self.members = members
        self.states = states
        self._sources = sources
        self._reset = reset
        self.only_groups = not states and reset is None
        self._shares_state = any(state.owner is None for state in states)
        self.isolated = reset is None and not self._shares_state and all(each.isolated for each in sources)
        self.served = any(each.served for each in sources)
        self.can_rename = all(each.can_rename for each in sources)
        self.setup = [each.setup for each in sources]
        self.notes = [note for each in sources for note in each.notes]
        self.mapped_faults = {kind for each in sources for kind in each.mapped_faults}
        self._tools: Mapping[str, Tool] | None = None
        self._leaks = LeakDetector("Have the `reset` put all of it back")

    @property
    def tools(self) -> Mapping[str, Tool]:
        if self._tools is not None:
            return self._tools
        tools = OpenTools(self._listed_tools(), self._unlisted_tool)
        if self.outage is None:  # a server that was down lists its tools only later
            self._tools = tools
        return tools

    @property
    def outage(self) -> str | None:
        return next((each.outage for each in self._sources if each.outage), None)

    @property
    def knows_tools(self) -> bool:
        return all(each.knows_tools for each in self._sources)

    @property
    def starts_fresh(self) -> bool:
        if self._reset is not None:
            return True
        has_own_reset = any(each.starts_fresh and not each.isolated for each in self._sources)
        return all(each.starts_fresh for each in self._sources) and (has_own_reset or not self._shares_state)

    def self_contained(self, task: Task) -> bool:
        in_memory = not self.states and self._reset is None
        return in_memory and all(source.self_contained(own) for source, own in self._own_tasks(task))

    def can_copy(self, task: Task) -> bool:
        return all(source.can_copy(own) for source, own in self._own_tasks(task))

    def sql_problem(self, task: Task, query: str) -> str | None:
        problems = [source.sql_problem(own, query) for source, own in self._own_tasks(task)]
        if None in problems or any(state.may_have_sql for state in self.states):
            return None
        return "; ".join(dict.fromkeys(filter(None, problems)))

    def unchanged_problem(self, task: Task, allowed: Mapping[str, str]) -> str | None:
        problems = [source.unchanged_problem(own, allowed) for source, own in self._own_tasks(task)]
        return None if self.states or None in problems else problems[0]

    def check_setup(self, task: Task) -> None:
        names = [member.name for member in self.members]
        if len(names) > 1 and task.setup is not None and self._reset is None:
            if not isinstance(task.setup, Mapping):
                raise InputError(f"with several sources, `setup` is a mapping by their names: {', '.join(names)}")
            for name in task.setup.keys() - names:
                raise InputError(f"`setup` has an {unknown('source', name, names)}")
        for source, own in self._own_tasks(task):
            source.check_setup(own)

    def preflight(self, task: Task) -> None:
        for source, own in self._own_tasks(task):
            source.preflight(own)

    def without_reset(self) -> "CombinedWorld":
        return CombinedWorld(self.name, [replace(each, source=each.source.without_reset()) for each in self.members])

    def parts(self) -> Sequence[Source]:
        return [part for source in self._sources for part in source.parts()]

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Session]:
        if self._reset is not None:
            await self._reset.run(task)
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(source.open(own)) for source, own in self._own_tasks(task)]
            readers = {}
            for state in self.states:
                folder = None if state.owner is None else sessions[self._sources.index(state.owner)].folder
                with _reading(state.name):
                    reader = state.reader(folder)
                    readers[state.name] = reader
                    stack.push_async_callback(reader.aclose)
                    await reader.begin()
            session = CombinedSession(self, sessions, readers)
            await session.begin()
            if self.starts_fresh:
                await self._leaks.check(task, session)
                stack.callback(lambda: self._leaks.remember(task, session.history))
            yield session

    def member_of(self, tool: str) -> Member:
        """A source that lists the tool comes before one that would answer for any request."""
        having = [member for member in self.members if member.tool(tool) is not None]
        if len(having) > 1:
            having = [member for member in having if tool in member.names()] or having
        return having[0]

    def _listed_tools(self) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for member in self.members:
            for name in member.names():
                if name in tools:
                    first = next(each for each in self.members if name in each.names())
                    raise InputError(
                        f"the sources {first.name!r} and {member.name!r} both have a tool called {name!r}. "
                        f"Give one a prefix for its tools' names, as in `prefix: {member.name}_`"
                    )
                if tool := member.tool(name):
                    tools[name] = tool
        return tools

    def _unlisted_tool(self, name: str) -> Tool | None:
        return next(filter(None, (member.tool(name) for member in self.members)), None)

    def _own_tasks(self, task: Task) -> Iterator[tuple[Source, Task]]:
        """Each source with the part of the `setup` that is for it. The reset is handed all of it."""
        for member in self.members:
            own = task
            if isinstance(task.setup, Mapping) and (len(self.members) > 1 or task.setup.keys() == {member.name}):
                own = task.model_copy(update={"setup": task.setup.get(member.name)})
            elif task.setup is not None and self._reset is not None and not self._takes(member.source, task):
                own = task.model_copy(update={"setup": None})
            yield member.source, own

    def _takes(self, source: Source, task: Task) -> bool:
        with suppress(InputError):
            source.check_setup(task)
            return len(self.members) == 1
        return False


class CombinedSession(Session):
    """Every look at the state goes through `_look`, which adds to `history`; `_reported` of those have been given out.

    A member is blind if it can't show all that its tools do. The named states are taken to show it if it is the only
    blind one, or one of them has its name. Otherwise nobody has said which state is whose, and each tool has to prove
    that they show it.
    """

    def __init__(self, world: CombinedWorld, sessions: Sequence[Session], readers: Mapping[str, StateReader]) -> None:
        self._world = world
        self._sessions = {member.name: session for member, session in zip(world.members, sessions, strict=True)}
        self._readers = readers
        self._all: list[tuple[str, StateReader]] = [*self._sessions.items(), *readers.items()]
        self._unseen: set[str] = set()  # the members that gave None at the last look
        self._missing = False  # a named state's file isn't there yet
        self._reported = 0
        self.history: list[Effect] = []
        self.state = (
            sessions[0].state if len(sessions) == 1 else {name: each.state for name, each in self._sessions.items()}
        )
        self.moves_unasked = bool(readers) or any(each.moves_unasked for each in sessions)
        self.instructions = "\n\n".join(each.instructions for each in sessions if each.instructions) or None

    async def begin(self) -> None:
        await self._look_at_members()

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        member = self._world.member_of(tool)
        session = self._sessions[member.name]
        try:
            return await session.call(tool.removeprefix(member.prefix), bound)
        finally:
            self.wrote = session.wrote

    def follow_tools(self, listener: ToolListener) -> None:
        def tell(member: Member, changed: Sequence[Tool], gone: Sequence[str]) -> None:
            tools = [tool for tool in map(member.prefixed, changed) if self._world.member_of(tool.spec.name) is member]
            listener(tools, [member.prefix + name for name in gone])

        for member in self._world.members:
            self._sessions[member.name].follow_tools(partial(tell, member))

    def sees(self, tool: Tool) -> bool:
        member = self._world.member_of(tool.spec.name)
        own_tool = member.source.tools[tool.spec.name.removeprefix(member.prefix)]
        if member.name not in self._unseen and self._sessions[member.name].sees(own_tool):
            return True
        if not self._readers or self._missing:
            return False
        return member.name in self._readers or self._unseen <= {member.name}

    async def changes(self) -> list[Effect] | None:
        await self._look()
        effects = self.history[self._reported :]
        self._reported = len(self.history)
        sees_nothing = self._missing or (not self._readers and self._unseen == self._sessions.keys())
        return None if sees_nothing and not effects else effects

    @property
    def has_sql(self) -> bool:
        return any(each.has_sql for _, each in self._all)

    async def query(self, sql: str, source: str | None = None) -> QueryResult:
        databases = [(name, each) for name, each in self._all if each.has_sql]
        if source is not None:
            names = [name for name, _ in databases]
            databases = [(name, each) for name, each in databases if name == source]
            if not databases:
                raise WorldError(f"`source` has an {unknown('database', source, names)}")
        if len(databases) == 1:
            return await databases[0][1].query(sql)
        results = {}
        errors = []
        for name, database in databases:
            try:
                results[name] = await database.query(sql)
            except Exception as error:
                errors.append(f"{name}: {error}")
        if len(results) > 1:
            raise WorldError(f"it runs on {' and '.join(results)}. Say which is meant with `source`")
        if not results:
            raise WorldError("; ".join(errors) or "the world has no database")
        return next(iter(results.values()))

    def has_table(self, name: str) -> bool:
        return any(each.has_table(name) for _, each in self._seen())

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str] | None:
        await self._look()
        for name in allowed:
            if not self.has_table(name):
                raise WorldError(f"no such table: {name}")
        answers = [
            await each.tables_changed({name: allowed[name] for name in allowed if each.has_table(name)})
            for _, each in self._seen()
        ]
        if all(answer is None for answer in answers):
            return None
        return sorted({name for answer in answers for name in answer or ()})

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        found = []
        for name, reader in self._readers.items():
            with _reading(name):
                found += await reader.left_over([effect for effect in effects if effect.source == name])
        return found

    async def snapshot(self) -> object | None:
        snapshots = [await each.snapshot() for each in self._sessions.values()]
        return None if self._readers or None in snapshots else snapshots

    def fork(self) -> "CombinedSession | None":
        forks = [fork for each in self._sessions.values() if (fork := each.fork()) is not None]
        return CombinedSession(self._world, forks, {}) if len(forks) == len(self._sessions) else None

    def parts(self) -> Sequence[Session]:
        return [part for each in self._sessions.values() for part in each.parts()]

    async def aclose(self) -> None:
        for each in self._sessions.values():
            await each.aclose()

    def _seen(self) -> list[tuple[str, StateReader]]:
        members = [(name, each) for name, each in self._sessions.items() if name not in self._unseen]
        return [*members, *self._readers.items()]

    async def _look(self) -> None:
        await self._look_at_members()
        self._missing = False
        for name, reader in self._readers.items():
            with _reading(name):
                effects = await reader.changes()
            self._missing |= effects is None
            self.history += effects or ()

    async def _look_at_members(self) -> None:
        for member in self._world.members:
            effects = await self._sessions[member.name].changes()
            if effects is None:
                self._unseen.add(member.name)
                continue
            self._unseen.discard(member.name)
            for effect in effects:
                if effect.source == member.source.name:
                    effect.source = member.name
            self.history += effects


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, WorldError) else f"{type(error).__name__}: {error}"
        raise WorldError(redact(f"the state {name!r} can't be read: {cause}")) from None
