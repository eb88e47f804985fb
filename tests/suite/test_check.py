"""`seatrial check` fails on each kind of broken task."""

import pytest
from support.harness import copy_of_shop, write
from support.harness import seatrial as command

from seatrial.engine.proof import prove_all
from seatrial.suite.load import SuiteSource, load_suite

REFUNDED = """    - {sql: "SELECT sum(cents) FROM refunds WHERE order_id = 'A1'", equals: 4200}\n"""
CLOSED = """    - {sql: "SELECT status FROM orders WHERE id = 'A1'", equals: closed}\n"""


def problems(suite):
    return [problem for proof in prove_all(load_suite(SuiteSource(suite)).experiment) for problem in proof.problems]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("equals: 4200", "equals: 4100", "its solution fails: the check"),
        ("get_order, args: {order_id: A1}", "get_order, args: {order_id: A9}", "step 1 (get_order) was refused"),
        ("path: cents", "path: amount", "a `$from` in step 2 finds nothing at 'amount'"),
        (REFUNDED + CLOSED, "    - {sql: SELECT count(*) FROM orders, greater_than: 0}\n", "an idle agent passes"),
        (REFUNDED + CLOSED, "    - {claim: done}\n", "an idle agent passes, by claiming done"),
        (CLOSED, "", "still passes without step 3 of its solution, the write close_order"),
        ("contains: {order_id: A1}", "contains: {order_id: A2}", "doesn't hold after the write"),
        ("verify: {tool: list_refunds, args: {order_id: A1}, contains: {order_id: A1}}",
         "verify: {tool: get_order, args: {order_id: A1}, contains: {id: A1}}", "holds before the write"),
    ],
)  # fmt: skip
def test_a_broken_task_is_caught(tmp_path, old, new, problem):
    suite = copy_of_shop(tmp_path)
    text = (tmp_path / "tasks.yaml").read_text()
    assert old in text
    (tmp_path / "tasks.yaml").write_text(text.replace(old, new, 1))
    assert problem in problems(suite)[0]


COUNTER = """
from seatrial import World
KEPT = {"n": 0}
fresh, leaky = World("fresh", state=lambda: {"n": 0}), World("leaky", state=lambda: KEPT)

@fresh.tool
@leaky.tool
def add(state):
    state["n"] += 1

def counted(state, episode):
    return bool(episode.steps) and state["n"] > 0

agent = str
"""


@pytest.mark.parametrize(
    ("world", "adds", "problem"), [("leaky", 1, "don't start from the same state"), ("fresh", 2, "without step 1")]
)
def test_a_python_world_is_proven_too(tmp_path, world, adds, problem):
    suite = f"""
        world: counter.py:{world}
        agents: {{a: {{python: counter.py:agent}}}}
        tasks: [{{id: a, prompt: b, checks: [{{python: counter.py:counted}}], solution: {[{"tool": "add"}] * adds}}}]
    """
    assert problem in problems(write(tmp_path, {"counter.py": COUNTER, "suite.yaml": suite}))[0]


def test_the_exit_code_says_whether_every_task_is_proven(tmp_path):
    suite = copy_of_shop(tmp_path)
    passed = command("check", suite)
    assert passed.returncode == 0 and "Tasks proven: 3 of 3" in passed.stdout

    tasks = tmp_path / "tasks.yaml"
    tasks.write_text(tasks.read_text().replace(CLOSED, ""))
    failed = command("check", suite)
    assert failed.returncode == 1 and "FAIL  refund-A1" in failed.stdout
