"""`wrap`, as a suite file says it: an agent's own tools, wrapped where they are."""

from pydantic import Field

from seatrial.core.errors import InputError
from seatrial.core.spec import Name
from seatrial.worlds.python import World
from seatrial.worlds.spec import LoadContext, SourceSpec
from seatrial.worlds.traits import Traits
from seatrial.worlds.wrapping.frameworks import tools_inside


class WrapSpec(Traits, SourceSpec):
    wrap: Name = Field(description="file.py:name of an agent, a compiled graph, or a list of a framework's tools.")
    state: Name | None = Field(None, description="file.py:fn, which makes or resets the state for each episode.")
    isolated: bool = Field(False, description="Whether two episodes can run at once without meeting in the tools.")
    errors: dict[str, Name] = Field({}, description="By fault kind or family, the exception to raise, as module:name.")

    def load(self, context: LoadContext) -> World:
        written = context.written
        code = context.code
        tools = tools_inside(code.named(written.at("wrap")))
        if not tools:
            message = f"found none of a framework's tools in {self.wrap}"
            raise written.error(f"{message}. For plain functions, call world.wrap in Python", "wrap")
        state = None if self.state is None else code.function(written.at("state"))
        errors = {kind: code.function(written.at("errors", kind)) for kind in self.errors}
        world = World(self.wrap.rpartition(":")[2], state, isolated=self.isolated)
        try:
            world.adopt(tools, errors, self, in_place=True)
        except InputError as error:
            raise written.error(error.message) from None
        return world
