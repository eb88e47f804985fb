"""`world: {mcp: ...}`, as a suite file says it."""

import os
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from seatrial.core.errors import InputError
from seatrial.core.secrets import holds_key
from seatrial.core.spec import Name, Positive, Spec, wrong_key
from seatrial.worlds.served import Address, Pattern
from seatrial.worlds.traits import Names, Traits

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"(authorization|cookie|[-_]key|apikey|token|secret|password)$", re.IGNORECASE)


def _as_words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


Command = Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_words, list[str | int] | str)]


class SetupCall(Spec):
    tool: Name
    args: dict[str, Any] = {}


class Reset(Spec):
    """One way to put the server back to its starting state."""

    tool: Name | None = Field(None, description="One of the server's tools, which no agent is then offered.")
    args: dict[str, Any] = {}
    url: Address | None = Field(None, description="Gets a POST of the task's id and setup.")
    command: Command | None = Field(None, description="Runs in the suite's folder.")
    python: Name | None = Field(None, description="file.py:fn. It may take the task.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.tool, self.url, self.command, self.python].count(None) != 3:
            raise ValueError("a reset is exactly one of: tool, url, command, python")
        if self.args and self.tool is None:
            raise wrong_key("args", "`args` needs a `tool`")
        return self


class McpSettings(Traits):
    command: Command | None = Field(None, description="Starts a stdio server for each episode.")
    env: dict[str, Name] = Field({}, description="More environment for the command. ${NAME} is filled in.")
    files: Names = Field([], description="Files or folders to copy into each episode's working folder.")
    url: Address | None = Field(None, description="A running server, over streamable HTTP.")
    headers: dict[str, Name] = Field({}, description="Sent with each request. ${NAME} comes from the environment.")
    reset: Reset | Literal[False] | None = Field(None, description="Runs before each episode.")
    isolated: bool | None = Field(None, description="Whether episodes can overlap. By default, if there is no `reset`.")
    timeout: Positive = Field(30, description="Seconds for the server to start, or to answer one call.")
    error_pattern: Pattern | None = Field(None, description="Results that match are errors, whatever `isError` says.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("an MCP world needs either a `command` or a `url`")
        for key in ("headers",) if self.command else ("env", "files"):
            if getattr(self, key):
                raise wrong_key(key, f"`{key}` doesn't go with a `{'command' if self.command else 'url'}`")
        for key in ("headers", "env"):
            for name, value in getattr(self, key).items():
                if _SECRET_NAME.search(name) and not _VARIABLE.search(value):
                    raise wrong_key(key, f"a suite is stored with its run, so write {name} with a ${{VARIABLE}}")
        return self


def filled(values: dict[str, str]) -> dict[str, str]:
    """With each ${NAME} taken from the environment."""

    def fill(name: str, value: str) -> str:
        for variable in _VARIABLE.findall(value):
            if variable not in os.environ:
                raise InputError(f"{name} needs the environment variable {variable}, which isn't set")
            if _SECRET_NAME.search(name):
                holds_key(variable)
        return _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), value)

    return {name: fill(name, value) for name, value in values.items()}
