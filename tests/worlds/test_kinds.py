"""A new kind of source is one file and one line in a table."""

import json
import os
import shutil

import pytest
from support.harness import ROOT, finished, kinds, load, played, seatrial, write
from worlds import bell

from seatrial.core.errors import InputError
from seatrial.store.reader import StoredRun
from seatrial.suite.built_in.starter import suite_schema
from seatrial.suite.spec.schema import SuiteSpec
from seatrial.suite.spec.worlds import SOURCE_KINDS, SourcesSpec


@pytest.fixture
def bells():
    SOURCE_KINDS["bell"] = bell.BellSpec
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


@pytest.mark.slow
def test_a_copy_of_the_package_with_that_file_and_that_line_runs_it_under_faults(tmp_path):
    package = shutil.copytree(ROOT / "src" / "seatrial", tmp_path / "src" / "seatrial")
    shutil.copy(bell.__file__, package / "worlds")
    table = package / "suite" / "spec" / "worlds.py"
    line = '    "bell": "seatrial.worlds.bell:BellSpec",\n'
    table.write_text(table.read_text().replace("_SPECS = {\n", f"_SPECS = {{\n{line}"))

    suite = SUITE % ("{sources: {door: {bell: dong}, tower: {bell: bong, prefix: big_}}}", "{answer: dong}")
    suite += "conditions: {lost: {faults: [{kind: timeout, when: after}]}}"
    agent = """
        async def agent(env):
            try:
                return await env.call("ring")
            except Exception:
                return await env.call("ring")
    """
    write(tmp_path, {"suite.yaml": suite, "agent.py": agent})
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    result = seatrial("run", "suite.yaml", "--out", "out", "--trials", 1, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    found = {each.condition: kinds(each) for each in StoredRun(tmp_path / "out").episodes()}
    assert found == {"baseline": [], "lost": ["duplicate_write"]}
