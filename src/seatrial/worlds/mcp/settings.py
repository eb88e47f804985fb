"""`world: {mcp: ...}`, as a suite file says it."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from seatrial.core.spec import Name, Positive, Spec, wrong_key
from seatrial.worlds.served import Pattern
from seatrial.worlds.settings import Address, Command, Reset, refuse_written_keys
from seatrial.worlds.traits import Names, Traits


class SetupCall(Spec):
    tool: Name
    args: dict[str, Any] = {}


class McpReset(Reset):
    """One way to put the server back to its starting state."""

    tool: Name | None = Field(None, description="One of the server's tools, which no agent is then offered.")
    args: dict[str, Any] = Field({}, description="The arguments for `tool`.")

    @model_validator(mode="after")
    def _has_a_tool_for_its_args(self) -> Self:
        if self.args and self.tool is None:
            raise wrong_key("args", "`args` needs a `tool`")
        return self


class ServerSettings(Traits):
    """What a suite may say of any MCP server, however it is reached."""

    timeout: Positive = Field(30, description="Seconds for the server to start, or to answer one call.")
    error_pattern: Pattern | None = Field(None, description="Results that match are errors, whatever `isError` says.")


class McpSettings(ServerSettings):
    command: Command | None = Field(None, description="Starts a stdio server for each episode.")
    env: dict[str, Name] = Field({}, description="More environment for the command. ${NAME} is filled in.")
    files: Names = Field([], description="Files or folders to copy into each episode's working folder.")
    url: Address | None = Field(None, description="A running server, over streamable HTTP.")
    headers: dict[str, Name] = Field({}, description="Sent with each request. ${NAME} comes from the environment.")
    reset: McpReset | Literal[False] | None = Field(None, description="Runs before each episode.")
    isolated: bool | None = Field(None, description="Whether episodes can overlap. By default, if there is no `reset`.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("an MCP world needs either a `command` or a `url`")
        for key in ("headers",) if self.command else ("env", "files"):
            if getattr(self, key):
                raise wrong_key(key, f"`{key}` doesn't go with a `{'command' if self.command else 'url'}`")
        refuse_written_keys("headers", self.headers)
        refuse_written_keys("env", self.env)
        return self
