"""`state`, as a suite file says it: where the truth is."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from seatrial.core.errors import InputError
from seatrial.core.spec import Name, Positive, Spec, wrong_key
from seatrial.worlds.settings import Address, Command, refuse_written_keys

_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*")
_PASSWORD = re.compile(r"://[^/@:]*:(?!\$\{\w+\}@)[^@]+@|[?&]password=(?!\$\{)")
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_READERS = ("get", "command", "python")


def names_function(text: str) -> bool:
    return _FUNCTION.fullmatch(text.strip()) is not None


def postgres_url(text: str) -> str | None:
    """Without the driver's name that SQLAlchemy's form has."""
    return _POSTGRES.sub("postgresql://", text, count=1) if _POSTGRES.match(text) else None


def _without_password(where: str) -> str:
    if _POSTGRES.match(where) and _PASSWORD.search(where):
        raise ValueError(
            "a suite is stored with its run, so its address takes no password. "
            "Set PGPASSWORD, or write the password or the whole address as ${VARIABLE}"
        )
    return where


class StateReading(Spec):
    """A state that is asked for. What comes back is JSON, or else lines of text."""

    get: Address | None = Field(None, description="An address that answers a GET with the state.")
    command: Command | None = Field(None, description="Prints the state. It runs in the suite's folder.")
    python: Name | None = Field(None, description="file.py:fn, which returns the state as plain data.")
    headers: dict[str, Name] = Field({}, description="Sent with the GET. ${NAME} comes from the environment.")
    timeout: Positive = Field(30, description="Seconds for the GET or the command.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.get, self.command, self.python].count(None) != 2:
            raise ValueError(f"a state is a path, a PostgreSQL address, or exactly one of: {', '.join(_READERS)}")
        if self.headers and self.get is None:
            raise wrong_key("headers", "`headers` needs a `get`")
        refuse_written_keys("headers", self.headers)
        return self


def _form(written: Any) -> str:
    if isinstance(written, StateReading):
        return "<reading>"
    if not isinstance(written, dict):
        return "<place>"
    return "<reading>" if written.keys() & set(_READERS) else "<named>"


_Place = Annotated[Name, AfterValidator(_without_password), Tag("<place>")]
_Reading = Annotated[StateReading, Tag("<reading>")]
OneState = Annotated[_Place | _Reading, Discriminator(lambda each: _form(each).replace("named", "reading"))]
StateSpec = Annotated[_Place | _Reading | Annotated[dict[Name, OneState], Tag("<named>")], Discriminator(_form)]


def state_from_text(where: str) -> str | dict[str, Any]:
    """What `--state WHERE` is in a suite: a path, an address, `file.py:fn`, or `command:` and a shell command."""
    where = where.strip()
    if where.startswith("command:"):
        return {"command": ["sh", "-c", where.removeprefix("command:").strip()]}
    if where.startswith(("http://", "https://")):
        return {"get": where}
    if names_function(where):
        return {"python": where}
    try:
        return _without_password(where)
    except ValueError as error:
        raise InputError(f"--state: {error}") from None
