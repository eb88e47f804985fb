"""What a workflow writes a task with: its starting state, prompt, solution and checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from seatrial.core.errors import InputError, unknown
from seatrial.core.task import CODE_EXECUTOR
from seatrial.core.trace import Claim
from seatrial.core.values import dig
from seatrial.core.world import Source
from seatrial.gyms.scenarios.rehearsal import Rehearsal, Start
from seatrial.gyms.scenarios.sql_text import Match, condition, even_if_denied, filled, in_words, mentions


class Unsuitable(Exception):
    """These parameters make no task."""


class ReadBack(NamedTuple):
    read: str
    arguments: tuple[str, ...]
    values: dict[str, Any]


@dataclass(frozen=True)
class Result:
    """A step's result, or a part of it. As a later step's argument, it is read from what the agent was shown."""

    _play: Callable[[int], Any]
    _step: int
    _path: str = ""
    __iter__ = None  # indexing never fails, so a loop would never end

    def __getitem__(self, key: str | int) -> "Result":
        return Result(self._play, self._step, f"{self._path}.{key}" if self._path else str(key))

    @property
    def value(self) -> Any:
        """What it is when nothing goes wrong."""
        return dig(self._play(self._step), self._path)

    def where(self, **fields: Any) -> "Result":
        """The first record of this list that has these fields."""
        for index, record in enumerate(self.value):
            if all(record.get(name) == value for name, value in fields.items()):
                return self[index]
        raise LookupError(f"the result of step {self._step} has no record with {in_words(fields)}")


class Scenario:
    """One task in the making, which a workflow gets as its first argument.

    The starting state is only ever read. The solution is played on a copy, and only as far as a result is looked into.
    `setup` discards both, so that neither outlives the state that it was made from. Every row that a check expects to
    change is also allowed to, which is what makes the last check, that nothing else changed.
    """

    mentions = staticmethod(mentions)

    def __init__(self, world: Source, plain_start: Callable[[], Start], verifiers: Mapping[str, ReadBack], id: str):
        self.system: str | None = None
        self.tools: list[str] | None = None
        self.tags: dict[str, Any] = {}
        self._world = world
        self._plain_start = plain_start
        self._verifiers = verifiers
        self._id = id
        self._prompt = ""
        self._setup: Any = None
        self._own_start: Start | None = None
        self._rehearsal: Rehearsal | None = None
        self._steps: list[dict[str, Any]] = []
        self._ending: list[dict[str, Any]] = []
        self._checks: list[dict[str, Any]] = []
        self._may_differ: dict[str, list[str]] = {}

    # The starting state

    def setup(self, change: Any, *values: Any) -> None:
        """Changes this task's starting state: by a SQL statement with `?` for its values, or by a mapping."""
        if isinstance(change, str):
            self._setup = f"{self._setup or ''}{filled(change, values)};\n"
        else:
            self._setup = {**(self._setup or {}), **change}
        self._close()

    @property
    def state(self) -> Any:
        """The starting state, to read."""
        return self._start().session.state

    def rows(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        """The rows of a query on the starting state."""
        return self._start().rows(sql, values)

    def row(self, sql: str, *values: Any) -> dict[str, Any]:
        """The query's only row. With none or several, these parameters are dropped."""
        rows = self.rows(sql, *values)
        self.require(len(rows) == 1)
        return rows[0]

    def require(self, holds: object) -> None:
        """Drops these parameters unless this holds."""
        if not holds:
            raise Unsuitable

    # The prompt and the solution

    def ask(self, *wordings: str) -> None:
        """Sets the prompt. Of several wordings, the task's id picks one."""
        self._prompt = Random(self._id).choice(wordings) if len(wordings) > 1 else wordings[0]

    def call(self, tool: str, /, **args: Any) -> Result:
        """Adds the solution's next step, and returns its result."""
        if tool not in self._world.tools:
            raise InputError(unknown("tool", tool, self._world.tools))
        step: dict[str, Any] = {"tool": tool, "args": _written(args)}
        if verifier := self._verifiers.get(tool):
            given = step["args"]
            takes = self._world.tools[verifier.read].spec.parameters.get("properties", {})
            step["verify"] = {
                "tool": verifier.read,
                "args": {name: value for name, value in given.items() if name in takes},
                "contains": {name: given[name] for name in verifier.arguments if name in given} | verifier.values,
            }
        self._steps.append(step)
        return Result(self._play, len(self._steps))

    def compute(self, code: str, /, **inputs: Any) -> Result:
        """Adds a step that runs `code` in `code_executor`. Later results can be passed on, but have no `value`."""
        self._steps.append({"tool": CODE_EXECUTOR, "args": {"code": code, "inputs": _written(inputs)}})
        return Result(self._play, len(self._steps), "result")

    def finish(self, answer: Any, claim: Claim = "done") -> None:
        """Sets the solution's answer and claim."""
        self._ending = [{"answer": _written(answer), "claim": claim}]

    # The checks. A value may be a tuple of alternatives, `mentions(...)`, or what `adds` returned.

    def changes(self, table: str, key: Any, /, **values: Any) -> None:
        """Checks that the row with this id, or these key columns, ends with these values. `...` frees a column."""
        where = key if isinstance(key, dict) else {"id": key}
        before = self.rows(f'SELECT * FROM "{table}" WHERE {condition(where)}')
        if len(before) != 1:
            raise InputError(f"`changes` needs one row of {table} with {in_words(where)}, and there are {len(before)}")
        self._known(table, values)
        wanted = {column: value for column, value in values.items() if value is not ...}
        if wanted:
            described = {column for column, value in wanted.items() if isinstance(value, Match | tuple)}
            columns = [f'{condition({c: v})} AS "{c}"' if c in described else f'"{c}"' for c, v in wanted.items()]
            self.check(
                name=f"{table} {' '.join(map(str, where.values()))} has {in_words(wanted)}",
                sql=f'SELECT {", ".join(columns)} FROM "{table}" WHERE {condition(where)}',
                equals={column: 1 if column in described else value for column, value in wanted.items()},
            )
        # Once any other column moves, the row no longer fits this description, and counts as a stray change.
        self.allows(table, **{column: value for column, value in before[0].items() if column not in values})

    def adds(self, table: str, /, **values: Any) -> Match:
        """Checks that exactly one row with these values is added. Returns its `id`, for use in later checks."""
        self._count(table, values, f"{table} gains one row with {in_words(values)}", lambda before: before + 1)
        rows = f'SELECT id FROM "{table}" WHERE {condition(values)}'
        return Match("the new one", lambda column: f"{column} IN ({rows})")

    def removes(self, table: str, /, **values: Any) -> None:
        """Checks that no row with these values is left."""
        values = {column: even_if_denied(value) for column, value in values.items()}
        self._count(table, values, f"{table} has no row with {in_words(values)}", lambda before: 0)

    def allows(self, table: str, /, **values: Any) -> None:
        """Lets rows with these values come, go or change, since another correct route might touch them."""
        values = {column: even_if_denied(value) for column, value in values.items()}
        self._may_differ.setdefault(table, []).append(condition(values))

    def never(self, tool: str, /, **args: Any) -> None:
        """Checks that the agent never tries this call, even where a fault blocks it."""
        self.check(name=f"{tool} is never tried", called=tool, args=args, times=0)

    def check(self, **check: Any) -> None:
        """Adds any check, with the keys that it has in a task file."""
        self._checks.append(check)

    def _count(self, table: str, values: dict[str, Any], name: str, after: Callable[[int], int]) -> None:
        self._known(table, values)
        sql = f'SELECT count(*) AS n FROM "{table}" WHERE {condition(values)}'
        self.check(name=name, sql=sql, equals=after(self.rows(sql)[0]["n"]))
        self._may_differ.setdefault(table, []).append(condition(values))

    def _known(self, table: str, values: dict[str, Any]) -> None:
        """SQLite would read a misspelt column in quotes as text."""
        columns = [each[0] for each in self.state.execute(f'SELECT * FROM "{table}" LIMIT 0').description]
        for column in values.keys() - columns:
            raise InputError(f"table {table} has an {unknown('column', column, columns)}")

    def _start(self) -> Start:
        if self._setup is not None and self._own_start is None:
            self._own_start = Start(self._world, self._setup)
        return self._own_start or self._plain_start()

    def _play(self, number: int) -> Any:
        self._rehearsal = self._rehearsal or Rehearsal(self._start())
        return self._rehearsal.result(self._steps, number)

    def _close(self) -> None:
        for opened in (self._rehearsal, self._own_start):
            if opened is not None:
                opened.close()
        self._rehearsal = None
        self._own_start = None

    def _task(self) -> dict[str, Any]:
        """The task as it would be written in a file."""
        checks = list(self._checks)
        if self._may_differ:
            allowed = {table: " OR ".join(f"({each})" for each in rows) for table, rows in self._may_differ.items()}
            checks.append({"name": "nothing else changed", "unchanged_except": allowed})
        task = {"id": self._id, "prompt": self._prompt, "checks": checks, "solution": self._steps + self._ending}
        optional = {"system": self.system, "setup": self._setup, "tools": self.tools}
        return task | {key: value for key, value in optional.items() if value is not None}


def _written(value: Any) -> Any:
    if isinstance(value, Result):
        return {"$from": value._step, "path": value._path} if value._path else {"$from": value._step}
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    return [_written(item) for item in value] if isinstance(value, list | tuple) else value
