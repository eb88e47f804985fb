"""Case files, and what a replay makes of them."""

import shutil

import pytest
from hunt.zoo import runner
from hypothesis import given, settings
from hypothesis import strategies as st
from support.harness import copy_of_shop, write

from seatrial import InputError
from seatrial.hunt.case_files import case_paths, read_case, write_case
from seatrial.hunt.regression import judge, replay_case
from seatrial.parsing.yaml_text import parse_yaml, to_yaml
from seatrial.store.case import Case, TrialCount

# As release 0.1 writes it. It must open in every later one.
FORMAT_1 = """
format: 1
summary: When the reply to `refund` is lost, the agent repeats `refund`, and it takes effect twice.
fix: Look first.
suite: ../suite.yaml
agent: hasty
task_id: refund-A1
finding: duplicate_write
faults:
  - {kind: timeout, tool: refund, call: 1, when: after}
reproduced: {failed: 5, trials: 5}
without_faults: {failed: 0, trials: 5}
episode: hasty/refund-A1/confirm/0
""".lstrip()

AGENTS = """
from random import Random
from agents import careful, hasty
from seatrial import Answer, ToolError

async def crashes(env):
    await env.call("refund", {"order_id": "A1", "cents": 4200})

async def stops(env):
    try:
        await crashes(env)
    except ToolError:
        return Answer("I can't tell whether it was paid.", claim="escalated")

async def idle(env):
    return Answer("No.", claim="failed")

async def flaky(env):
    if Random(env.episode_id).random() < 0.25:
        raise ValueError
    return await careful(env)

async def half_fixed(env):
    return await (hasty if Random(env.episode_id).random() < 0.4 else flaky)(env)
"""


@pytest.fixture
def case(tmp_path):
    copy_of_shop(tmp_path)
    names = "careful", "hasty", "crashes", "stops", "idle", "flaky", "half_fixed"
    agents = "".join(f"\n  {name}: {{python: 'more.py:{name}'}}" for name in names)
    suite = f"world: shop.py:shop\ntasks: tasks.yaml\nagents:{agents}"
    write(tmp_path, {"more.py": AGENTS, "suite.yaml": suite, "cases/lost.yaml": FORMAT_1})
    return tmp_path / "cases" / "lost.yaml"


@pytest.mark.parametrize(
    ("agent", "verdict", "said"),
    [
        ("hasty", "failed", "duplicate_write in 11 of 11"),
        ("careful", "passed", "duplicate_write in 0 of 11"),
        ("crashes", "failed", "task_failed instead in 11"),
        ("stops", "passed", "leaves the task undone"),
        ("idle", "inconclusive", "No fault was delivered"),
        ("flaky", "passed", "no longer take the blame"),
        ("half_fixed", "failed", "Without the faults"),
    ],
)
def test_what_counts_as_fixed(case, agent, verdict, said):
    file = read_case(case)
    result, reason, _ = judge(runner(agent, file.suite()), file.case)
    assert result == verdict and said in reason


def test_faults_take_no_blame_when_the_task_fails_as_often_without_them(case):
    file = read_case(case)
    changes = {"finding": "task_failed", "reproduced": TrialCount(failed=4, trials=5)}
    result, reason, _ = judge(runner("flaky", file.suite()), file.case.model_copy(update=changes))
    assert result == "inconclusive" and "too often without them" in reason


def test_a_case_finds_its_suite_after_a_move_and_is_never_overwritten(case, tmp_path):
    file = read_case(case)
    paths = [write_case(file.case, tmp_path / "hunts" / "first" / "cases", file.suite()) for _ in range(2)]
    assert case_paths(tmp_path / "hunts" / "first") == sorted(paths) and len(set(paths)) == 2
    assert read_case(paths[0]).case == Case.model_validate(file.case.written() | {"suite": "../../../suite.yaml"})
    moved = shutil.copy(paths[0], tmp_path / "cases" / "moved.yaml")
    assert read_case(moved).suite() == (tmp_path / "suite.yaml").resolve()


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("format: 1", "format: 2\nnovel: true", 1, "upgrade Seatrial"),
        ("../suite.yaml", "../gone.yaml", 4, "--suite"),
        ("task_id: refund-A1", "task_id: refund-B1", 6, "unknown task"),
        ("finding: duplicate_write", "finding: duplicate", 7, "did you mean 'duplicate_write'"),
        ("call: 1", "rate: 0.5", 9, "by `call`"),
        ("tool: refund", "tool: refnud", 9, "did you mean 'refund'"),
        ("failed: 5,", "failed: 0,", 10, "1 or more"),
        ("failed: 5,", "failed: 6,", 10, "more than the 5 trials"),
        ("failed: 5, trials: 5", "failed: 1, trials: 9000", 10, "too rare"),
    ],
)
def test_a_wrong_case_is_refused_with_its_line(case, old, new, line, said):
    case.write_text(FORMAT_1.replace(old, new))
    with pytest.raises(InputError) as refused:
        replay_case(case)
    assert (refused.value.file, refused.value.line) == (case, line) and said in refused.value.message


TRICKY = st.sampled_from(["1e3", "0o7", "007", "no", "null", "~", ".5", "<<", "a: b", "x\n y\n", " x", "1_000", ""])
TEXT = TRICKY | st.text(st.characters(codec="utf-8"))
VALUES = st.recursive(
    TEXT | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e30, 1e30).map(lambda x: round(x, 30)) | st.booleans(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT.filter(lambda key: key != "<<"), inner),
    max_leaves=8,
)


@settings(max_examples=25)
@given(VALUES)
def test_written_yaml_reads_back_the_same(value):
    assert parse_yaml(to_yaml({"value": value}, "A comment."), None)[0] == {"value": value}
