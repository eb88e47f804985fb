"""A wrong suite gets one message with the file, the line and the cause, before anything runs."""

import json

import jsonschema
import pytest
import yaml
from support.harness import ROOT, copy_of_shop, write
from support.harness import seatrial as command

import seatrial
from seatrial import InputError
from seatrial.suite.built_in.starter import suite_schema
from seatrial.suite.load import SuiteSource, load_suite

MISTAKES = [
    ("suite.yaml", "trials: 20", "trails: 20", "suite.yaml:4", "did you mean 'trials'"),
    ("suite.yaml", "trials: 20", "trials: 0", "suite.yaml:4", "greater than or equal to 1"),
    ("suite.yaml", "trials: 20", "trials: [", "suite.yaml:", ""),
    ("suite.yaml", "shop.py:shop", "shops.py:shop", "suite.yaml:2", "did you mean 'shop.py'"),
    ("suite.yaml", "shop.py:shop", "shop.py:shoq", "suite.yaml:2", "did you mean 'shop'"),
    ("suite.yaml", "shop.py:shop", "shop.py", "suite.yaml:2", "file.py:name"),
    ("suite.yaml", "shop.py:shop", "shop.py:refund", "suite.yaml:2", "not a World"),
    ("suite.yaml", "shop.py:shop", "no.such.module:shop", "suite.yaml:2", "No module named 'no'"),
    ("suite.yaml", "tasks.yaml", "task.yaml", "suite.yaml:3", "did you mean 'tasks.yaml'"),
    ("suite.yaml", "agents.py:hasty", "agents.py:hastey", "suite.yaml:8", "did you mean 'hasty'"),
    ("suite.yaml", "agents.py:hasty", "agents.py:retrying", "suite.yaml:8", "must take one argument"),
    ("suite.yaml", "agents.py:hasty", "agents.py:ATTEMPTS", "suite.yaml:8", "not a function"),
    ("suite.yaml", "python: agents.py:hasty", "pyton: agents.py:hasty", "suite.yaml:8", "python"),
    ("suite.yaml", "python: agents.py:hasty", "model: opnai/x", "suite.yaml:8", "did you mean 'openai'"),
    ("suite.yaml", "python: agents.py:hasty", "command: [sh, agent.py]", "suite.yaml:8", "did you mean 'agents.py'"),
    ("suite.yaml", "server_error", "server_eror", "suite.yaml:14", "did you mean 'server_error'"),
    ("suite.yaml", "tool: refund", "tool: refunt", "suite.yaml:17", "did you mean 'refund'"),
    ("suite.yaml", "rate: 0.2", "rate: ", "suite.yaml:14", "`rate` has no value"),
    ("suite.yaml", "rate: 0.2", "rate: 20", "suite.yaml:14", "less than or equal to 1"),
    ("suite.yaml", "rate: 0.2", "rate: 0.2, call: 1", "suite.yaml:14", "not several"),
    ("suite.yaml", "when: after", "with: {second: 3}", "suite.yaml:17", "did you mean 'seconds'"),
    ("suite.yaml", "  flaky:", "  baseline:", "suite.yaml:12", "clean run"),
    ("suite.yaml", "  flaky:", "  empty:\n  flaky:", "suite.yaml:12", "changes nothing"),
    ("suite.yaml", "seed: 7", "limits: {tokens: 100}", "suite.yaml:5", "'hasty' is unmetered"),
    ("suite.yaml", "seed: 7", "gate: [{metric: sucess_rate, min: 1}]", "suite.yaml:5", "did you mean 'success_rate'"),
    ("tasks.yaml", "id: refund-A2", "id: refund-A1", "tasks.yaml:13", "duplicate task id 'refund-A1'"),
    ("tasks.yaml", "- id: refund-A2", "- {id: x}\n- id: z", "tasks.yaml:13", "prompt"),
    ("suite.yaml", "seed: 7", "limits: {seconds: true}", "suite.yaml:5", "expected a number"),
    ("suite.yaml", "seed: 7", "limits: {cost: .inf}", "suite.yaml:5", "finite"),
    ("tasks.yaml", "- id: refund-A2", "- human_minutes: .inf\n  id: refund-A2", "tasks.yaml:13", "finite"),
    ("tasks.yaml", "FROM refunds", "FROM refund", "tasks.yaml:4", "no such table"),
    ("tasks.yaml", ", equals: 4200", "", "tasks.yaml:4", "needs one of: equals"),
    ("tasks.yaml", "tool: close_order", "tool: close", "tasks.yaml:11", "did you mean 'close_order'"),
    ("tasks.yaml", "$from: 1", "$from: 3", "tasks.yaml:8", "earlier tool step"),
    ("agents.py", "ATTEMPTS = 4", "ATTEMPTS = four", "agents.py:7", "NameError"),
    ("agents.py", "ATTEMPTS = 4", "ATTEMPTS = = 4", "agents.py:7", "SyntaxError"),
    ("agents.py", "ATTEMPTS = 4", "raise SystemExit(0)", "agents.py:7", "SystemExit"),
    ("shop.sql", "CREATE TABLE refunds", "CREATE TABEL refunds", "shop.sql:", "syntax error"),
]


@pytest.mark.parametrize(("file", "old", "new", "where", "cause"), MISTAKES)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, file, old, new, where, cause):
    suite = copy_of_shop(tmp_path)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new, 1))

    with pytest.raises(InputError) as raised:
        seatrial.run(suite, out=tmp_path / "run")
    assert str(raised.value).startswith(f"{tmp_path}/{where}") and cause in str(raised.value)
    assert not (tmp_path / "run").exists()


def test_the_command_exits_2_with_one_line(tmp_path):
    result = command("run", copy_of_shop(tmp_path), "--agent", "hastey", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: unknown agent 'hastey'; did you mean 'hasty'?\n"


def test_a_fault_that_the_world_cannot_support_is_refused(tmp_path):
    world = "from seatrial import World\nworld = World('real', state=object)\nasync def agent(env): ...\n"
    suite = """
        world: world.py:world
        tasks: [{id: a, prompt: b, checks: [{answer: c}]}]
        agents: {a: {python: world.py:agent}}
        conditions:
          stale: {faults: [{kind: stale_read}]}
    """
    with pytest.raises(InputError, match=r"suite.yaml:5: stale_read needs a copy of the state"):
        seatrial.run(write(tmp_path, {"world.py": world, "suite.yaml": suite}), out=tmp_path / "run")


def test_two_suites_with_the_same_file_names_do_not_mix(tmp_path):
    for name in ("first", "second"):
        files = {
            "names.py": f"NAME = {name!r}",
            "calendar.py": "from names import NAME\nfrom seatrial import World\nworld = World(NAME)\nagent = str",
            "suite.yaml": "world: calendar.py:world\ntasks: [{id: 1, prompt: b, checks: [{answer: c}]}]\n"
            "agents: {2024: {python: calendar.py:agent}}",
        }
        assert load_suite(SuiteSource(write(tmp_path / name, files))).experiment.worlds["1"].name == name


def test_the_published_schema_is_current_and_fits_the_example():
    published = (ROOT / "docs" / "suite.schema.json").read_text()
    assert published == suite_schema(), "run `python scripts/reference.py`"
    example = yaml.safe_load((ROOT / "examples" / "shop" / "suite.yaml").read_text())
    jsonschema.validate(example, json.loads(published))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"trails": 3}, json.loads(published))
