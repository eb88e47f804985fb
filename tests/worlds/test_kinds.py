"""A new kind of source is one class and one line in a table."""

import json
from contextlib import asynccontextmanager

import pytest
from support.harness import finished, load, played

from seatrial.core.errors import InputError
from seatrial.core.model import ToolSpec
from seatrial.core.trace import Effect
from seatrial.core.world import Session, Source, Tool
from seatrial.suite.built_in.starter import suite_schema
from seatrial.suite.spec.schema import SuiteSpec
from seatrial.suite.spec.worlds import SOURCE_KINDS, SourcesSpec
from seatrial.worlds.spec import SourceSpec


class BellSession(Session):
    def __init__(self, sound):
        self.sound = sound
        self.unreported = []

    async def call(self, tool, bound):
        self.unreported.append(Effect("bell", "rings/1", "insert", None, self.sound))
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


@pytest.fixture
def bells():
    SOURCE_KINDS["bell"] = BellSpec
    SourcesSpec.model_rebuild(force=True)
    SuiteSpec.model_rebuild(force=True)
    yield
    del SOURCE_KINDS["bell"]
    SourcesSpec.model_rebuild(force=True)
    SuiteSpec.model_rebuild(force=True)


SUITE = """
world: %s
agents: {ringer: {python: agent.py:agent}}
tasks: [{id: ring, prompt: Ring, checks: [%s]}]
"""
AGENT = "async def agent(env):\n    return await env.call('ring')\n"


def test_a_kind_in_the_table_loads_plays_and_is_in_the_schema(bells, tmp_path):
    suite = load(tmp_path, SUITE % ("{bell: dong}", "{answer: dong}"), agent_py=AGENT)
    assert finished(played(suite)).success
    assert "BellSpec" in json.loads(suite_schema())["$defs"]


def test_what_a_kind_does_not_declare_is_refused_at_load(bells, tmp_path):
    with pytest.raises(InputError, match="has no SQL"):
        load(tmp_path, SUITE % ("{bell: dong}", "{sql: SELECT 1, equals: 1}"), agent_py=AGENT)
    with pytest.raises(InputError, match=r"one of: .*bell"):
        load(tmp_path, SUITE % ("{gong: dong}", "{answer: dong}"), agent_py=AGENT)
