"""`mcp`, as a kind of source."""

from typing import Annotated, Any

from pydantic import Field

from seatrial.core.errors import InputError
from seatrial.core.spec import ShortForm
from seatrial.worlds.mcp.settings import McpSettings
from seatrial.worlds.mcp.world import McpWorld
from seatrial.worlds.spec import LoadContext, SourceSpec


def _as_settings(written: Any) -> Any:
    if isinstance(written, str) and written.startswith("http"):
        return {"url": written}
    return {"command": written} if isinstance(written, str | list) else written


class McpSpec(SourceSpec):
    mcp: Annotated[McpSettings, ShortForm(_as_settings, list[str] | str)] = Field(
        description="An MCP server: its settings, or just its command."
    )

    def load(self, context: LoadContext) -> McpWorld:
        settings = self.mcp
        written = context.written.at("mcp")
        if settings.command and settings.command[0].endswith((".json", ".jsonc")):
            raise written.error(f"for a file that lists servers, write `mcp_servers: {settings.command[0]}`")
        if settings.url and settings.reset is None and not context.has_reset:
            raise written.error(
                "a running server keeps what one episode did for the next. Give it a `reset`, such as "
                "{tool: reset}, or `reset: false` if its tools change nothing"
            )
        reset = None
        if settings.reset and settings.reset.python:
            reset = context.code.function(written.at("reset", "python"))
        for word in settings.command or ():
            context.code.argument(word)  # so that a run records the server's source with the rest of the code
        try:
            world = McpWorld(context.name or "mcp", settings, context.folder.absolute(), reset, context.has_reset)
            outage = world.outage
        except InputError as error:
            raise written.error(error.message) from None
        if outage and settings.command:  # it would fail in the same way for every episode
            raise written.error(outage, "command")
        return world
