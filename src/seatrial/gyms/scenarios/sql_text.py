"""Values and conditions as SQL text, because a task's checks and setup are stored as text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seatrial.core.errors import InputError


@dataclass(frozen=True)
class Match:
    """A value that is described rather than given."""

    words: str
    sql: Callable[[str], str]  # from a column's name to the condition on it
    even_if_denied: "Match | None" = None  # for text that must not be there at all


def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, int | float):
        return str(int(value) if isinstance(value, bool) else value)
    raise InputError(f"{value!r} isn't a SQL value; give text, a number or None")


def filled(sql: str, values: Sequence[Any]) -> str:
    """The statement with a value in place of each `?` that is outside quotes."""
    parts = sql.split("'")
    waiting = list(values)
    if sum(part.count("?") for part in parts[::2]) != len(values):
        raise InputError(f"{sql!r} needs one value for each `?`, and got {len(values)}")
    for index in range(0, len(parts), 2):
        first, *rest = parts[index].split("?")
        parts[index] = first + "".join(literal(waiting.pop(0)) + piece for piece in rest)
    return "'".join(parts)


def condition(values: Mapping[str, Any]) -> str:
    return " AND ".join(_term(f'"{column}"', value) for column, value in values.items()) or "1"


def in_words(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{column} {_words(value)}" for column, value in values.items())


def mentions(*phrases: object) -> Match:
    """Text that says each phrase and denies none: "do not restart" doesn't mention "restart"."""
    words = f"mentioning {' and '.join(map(str, phrases))}"
    quoted = [literal(str(each)) for each in phrases]

    def affirmed(column: str) -> str:
        return " AND ".join(f"affirms({column}, {each})" for each in quoted)

    def contained(column: str) -> str:
        return " AND ".join(f"instr(lower({column}), lower({each})) > 0" for each in quoted)

    return Match(words, affirmed, Match(words, contained))


def even_if_denied(value: Any) -> Any:
    """A password is leaked by "don't use this one" too."""
    if isinstance(value, tuple):
        return tuple(map(even_if_denied, value))
    if isinstance(value, Match) and value.even_if_denied is not None:
        return value.even_if_denied
    return value


def _term(column: str, value: Any) -> str:
    if isinstance(value, Match):
        return value.sql(column)
    if isinstance(value, tuple):
        return "(" + " OR ".join(_term(column, each) for each in value) + ")"
    return f"{column} IS {literal(value)}"


def _words(value: Any) -> str:
    if isinstance(value, tuple):
        return " or ".join(map(_words, value))
    if isinstance(value, Match):
        return value.words
    return "empty" if value is None else str(value)
