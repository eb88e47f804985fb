"""Whatever a program could use in the first release is still there. `surface.json` only ever grows."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import seatrial

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())


def find(dotted):
    found = seatrial
    for name in dotted.split("."):
        found = getattr(found, name)
    return found


def help_of(*command):
    arguments = [sys.executable, "-P", "-m", "seatrial", *command, "--help"]
    return subprocess.run(arguments, capture_output=True, text=True, check=True, timeout=200).stdout


def suite_keys(schema, node, path="", within=()):
    """Each key as a dotted path, with `*` for a user's own name, so that the schema's type names don't matter."""
    if not isinstance(node, dict):
        return
    if (reference := node.get("$ref")) and reference not in within:
        yield from suite_keys(schema, schema["$defs"][reference.rpartition("/")[2]], path, (*within, reference))
    for key, value in node.get("properties", {}).items():
        yield f"{path}{key}"
        yield from suite_keys(schema, value, f"{path}{key}.", within)
    for choice in [*node.get("anyOf", []), *node.get("oneOf", []), *node.get("allOf", []), node.get("items")]:
        yield from suite_keys(schema, choice, path, within)
    for value in [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]:
        yield from suite_keys(schema, value, f"{path}*.", within)


def test_every_name_is_still_exported():
    assert set(RELEASED["names"]) <= set(seatrial.__all__)
    assert all(find(name) for name in RELEASED["names"])


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_every_call_still_binds(name):
    released = RELEASED["signatures"][name]
    signature = inspect.signature(find(name))
    today = list(signature.parameters.values())
    assert inspect.iscoroutinefunction(find(name)) == released["async"]
    assert [each.name for each in today[: len(released["positional"])]] == released["positional"]
    assert set(released["keywords"]) <= set(signature.parameters)
    assert set(released["variadic"]) <= {each.kind.name for each in today}
    signature.bind_partial(*released["positional"])
    signature.bind_partial(**dict.fromkeys(released["keywords"]))
    required = {each.name for each in today if each.default is each.empty and not each.kind.name.startswith("VAR")}
    assert required <= set(released["required"])


def test_an_agents_env_and_a_runs_result_keep_their_members(tmp_path):
    (tmp_path / "agent.py").write_text("async def agent(env):\n    return ' '.join(dir(env))\n")
    suite = {
        "world": f"{HERE / 'format1' / 'suites' / 'shop.py'}:shop",
        "tasks": str(HERE / "format1" / "suites" / "tasks.yaml"),
        "agents": {"agent": {"python": f"{tmp_path / 'agent.py'}:agent"}},
    }
    run = seatrial.run(suite, out=tmp_path / "run", tasks=["refund-A1"], trials=1)
    episode = next(run.episodes())
    assert set(RELEASED["env"]) <= set(episode.answer.split())
    assert set(RELEASED["run"]) <= set(dir(run))
    assert set(RELEASED["episode"]) <= set(dir(episode))


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_command_keeps_its_flags(command):
    listed = re.findall(r"^  (--[\w-]+)", help_of(*command.split()[1:]), re.MULTILINE)
    assert set(RELEASED["commands"][command]) <= set(listed)


def test_every_suite_key_is_still_in_the_schema():
    schema = json.loads((HERE.parents[1] / "docs" / "suite.schema.json").read_text())
    assert set(RELEASED["suite_keys"]) - set(suite_keys(schema, schema)) == set()
