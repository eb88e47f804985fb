"""`wrap`, as a suite file says it: an agent's own tools, wrapped where they are."""

from collections.abc import Mapping

from pydantic import Field

from seatrial.core.errors import InputError
from seatrial.core.spec import Name
from seatrial.worlds.python import World
from seatrial.worlds.spec import LoadContext, SourceSpec
from seatrial.worlds.state.settings import StateReading, names_function
from seatrial.worlds.traits import Traits
from seatrial.worlds.wrapping.discovery import tools_inside
from seatrial.worlds.wrapping.wrap import declared_in


class WrapSpec(Traits, SourceSpec):
    wrap: Name = Field(description="file.py:name of an agent, a compiled graph, or a list of a framework's tools.")
    isolated: bool = Field(False, description="Whether two episodes can run at once without meeting in the tools.")
    errors: dict[str, Name] = Field({}, description="By fault kind or family, the exception to raise, as module:name.")

    @property
    def _makes_state(self) -> bool:
        """Here alone, `state: file.py:fn` is a function that makes or resets the state for each episode."""
        return isinstance(self.state, str) and names_function(self.state)

    def states(self, default_name: str) -> Mapping[str, str | StateReading]:
        return {} if self._makes_state else super().states(default_name)

    def load(self, context: LoadContext) -> World:
        written = context.written
        code = context.code
        tools = tools_inside(code.named(written.at("wrap")), declared_in(self))
        if not tools:
            message = f"found none of a framework's tools in {self.wrap}"
            raise written.error(f"{message}. For plain functions, call world.wrap in Python", "wrap")
        state = code.function(written.at("state")) if self._makes_state else None
        errors = {kind: code.function(written.at("errors", kind)) for kind in self.errors}
        world = World(self.wrap.rpartition(":")[2], state, isolated=self.isolated)
        try:
            world.adopt(tools, errors, self, in_place=True)
        except InputError as error:
            raise written.error(error.message) from None
        return world
