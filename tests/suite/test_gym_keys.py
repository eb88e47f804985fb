from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import copy_of_shop, write

from seatrial import InputError
from seatrial.batteries.stress.profiles import PROFILES
from seatrial.core.task import Task
from seatrial.faults.registry import KINDS
from seatrial.faults.schedule import resolve_fault
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.tasks.sampling import sample

AGENTS = {"careful": {"model": "scripted/careful"}}
SMALL = {"world": "gym:teams", "generate": {"per_workflow": 1}, "agents": AGENTS}


def load(**keys):
    return load_suite(SuiteSource(data=SMALL | keys)).experiment


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), min_size=1), st.data(), st.integers())
def test_a_sample_gives_each_stratum_its_share(strata, data, seed):
    tags = [{"gym": gym, "difficulty": difficulty} for gym, difficulty in strata]
    tasks = [Task.model_construct(id=str(number), tags=each) for number, each in enumerate(tags)]
    size = data.draw(st.integers(1, len(tasks)))
    picked = sample(tasks, size, seed)
    assert len(picked) == size
    for stratum in (lambda task: task.tags["gym"], lambda task: tuple(task.tags.values())):
        got = Counter(map(stratum, picked))
        for name, count in Counter(map(stratum, tasks)).items():
            assert abs(got[name] - count * size / len(tasks)) < 1


def test_the_seed_picks_the_sample_of_any_suite(tmp_path):
    file = copy_of_shop(tmp_path)
    written = "\n".join(line for line in file.read_text().splitlines() if not line.startswith("seed"))
    picks = set()
    for seed in range(12):
        file.write_text(f"{written}\nsample: 1\nseed: {seed}\n")
        picks |= load_suite(SuiteSource(file)).experiment.tasks.keys()
    assert len(picks) == 3


def test_offer_narrows_the_tools():
    every, needed, more = (load(offer=offer).tasks for offer in ("all", "needed", {"distractors": 3}))
    for name, task in every.items():
        used = {step.tool for step in task.solution_calls} | {step.verify.tool for step in task.solution if step.verify}
        assert task.tools is None
        assert set(needed[name].tools) == used | {"escalate"} | {check.called for check in task.checks if check.called}
        assert (
            len(set(more[name].tools) - set(needed[name].tools)) == 3 == len(more[name].tools) - len(needed[name].tools)
        )


def test_written_tasks_run_in_the_gym_that_they_name_under_its_policy():
    task = {"id": "t", "prompt": "p", "checks": [{"unchanged_except": {}}], "solution": [{"answer": "a"}]}
    experiment = load_suite(
        SuiteSource(
            data={"world": "gym:all", "agents": AGENTS, "tasks": [task | {"tags": {"gym": "hr"}}, task | {"id": "u"}]}
        )
    ).experiment
    assert [world.name for world in experiment.worlds.values()] == ["hr", "hybrid"]
    assert "People operations" in experiment.tasks["t"].system


def test_the_stress_battery_runs_beside_a_suites_own_conditions():
    conditions = load(
        battery="stress", conditions={"mine": {"profile": "auth", "faults": [{"kind": "slow"}]}}
    ).conditions
    profiles = ["production", "timeouts", "auth", "malformed", "friction"]
    assert list(conditions) == ["baseline", "lost-write-replies", *profiles, "mine"]
    assert conditions["mine"].one_of == conditions["auth"].one_of and len(conditions["mine"].faults) == 1


def test_production_draws_every_survivable_kind_of_the_four_families_in_equal_shares():
    faults = PROFILES["production"].one_of
    families = Counter(KINDS[fault.kind].family for fault in faults)
    assert families == dict.fromkeys(["timeout", "auth", "malformed", "friction"], 6)
    for_any_call = {name for name, kind in KINDS.items() if kind.family in families and kind.suits is None}
    assert {fault.kind for fault in faults} == for_any_call
    assert all(resolve_fault(fault).survivable for fault in faults)
    assert any(fault.when == "after" for fault in faults)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("battery: stres", "did you mean 'stress'"),
        ("conditions: {x: {profile: timeout}}", "did you mean 'timeouts'"),
        ("conditions: {x: {profile: auth, one_of: [{kind: slow}]}}", "one or the other"),
        ("conditions: {auth: {profile: auth}}\nbattery: stress", "already has a condition called 'auth'"),
        ("sample: 500", "there are only 10 tasks"),
        ("sample: 0", "sample"),
        ("offer: some", "expected all, needed or"),
        ("offer: {distractor: 2}", "did you mean 'distractors'"),
        ("world: gym:itms", "did you mean 'itsm'"),
    ],
)
def test_a_wrong_key_is_named_with_its_line(tmp_path, line, message):
    rest = "generate: {per_workflow: 1}\nagents: {a: {model: scripted/naive}}\n"
    file = write(tmp_path, {"suite.yaml": f"name: x\n{line}\n{rest}" + ("world: gym:teams" * ("world" not in line))})
    with pytest.raises(InputError, match=message) as error:
        load_suite(SuiteSource(file))
    assert error.value.line == 2
