"""A whole kind of source."""

from contextlib import asynccontextmanager

from seatrial.core.model import ToolSpec
from seatrial.core.trace import Effect
from seatrial.core.world import Session, Source, Tool
from seatrial.worlds.spec import SourceSpec


class BellSession(Session):
    def __init__(self, sound):
        self.sound = sound
        self.rings = 0
        self.unreported = []

    async def call(self, tool, bound):
        self.rings += 1
        self.unreported.append(Effect("bell", f"rings/{self.rings}", "insert", None, self.sound))
        return self.sound

    async def changes(self):
        effects = self.unreported
        self.unreported = []
        return effects


class Bell(Source):
    name = "bell"
    isolated = True

    def __init__(self, sound):
        self.sound = sound

    @property
    def tools(self):
        return {"ring": Tool(ToolSpec("ring", "", {"type": "object"}))}

    @asynccontextmanager
    async def open(self, task):
        yield BellSession(self.sound)


class BellSpec(SourceSpec):
    bell: str

    def load(self, context):
        return Bell(self.bell)
