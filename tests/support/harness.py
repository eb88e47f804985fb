"""Ways for tests to run Seatrial: as a command, and episode by episode in this process.

No other test file builds an experiment or calls the engine to play an episode. All such calls go through `play_all`.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from seatrial import SqlWorld, ToolError
from seatrial.agents import scaffolds
from seatrial.agents.outside import OutsideAgent, Proxied
from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition, Limits
from seatrial.core.task import Task
from seatrial.core.trace import Answer, Episode
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.episode.running import EpisodeWatch
from seatrial.models.proxied import ProxySettings
from seatrial.store.codec import Packer
from seatrial.suite.conditions.loading import has_timed_faults
from seatrial.suite.load import SuiteSource, load_suite

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHOP = EXAMPLES / "shop"
COMMAND = [sys.executable, "-P", "-m", "seatrial"]


def seatrial(*args, cwd=None, **options):
    return subprocess.run([*COMMAND, *map(str, args)], cwd=cwd, capture_output=True, text=True, timeout=200, **options)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"))
    return folder / "suite.yaml"


def load(folder, suite, only=(), **files):
    """Writes a suite and loads it. `agent_py="..."` is written as agent.py."""
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(dedent(text))
    (folder / "suite.yaml").write_text(dedent(suite))
    return load_suite(SuiteSource(folder / "suite.yaml", tasks=only))


def copy_of_shop(folder):
    shutil.copytree(SHOP, folder, dirs_exist_ok=True)
    return folder / "suite.yaml"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def essence(episodes):
    """All of each episode that must not depend on timing, workers or interruptions."""
    return [
        (each.episode_id, each.success, each.end, each.answer, each.tokens, each.steps, each.checks, each.findings)
        for each in episodes
    ]


def kinds(episode):
    return [finding.kind for finding in episode.findings]


def tools_of(episode):
    return [step.tool for step in episode.steps]


def finished(episode):
    assert episode.end == "finished", episode.error
    return episode


def bank():
    world = SqlWorld("bank", setup="CREATE TABLE payments (cents INTEGER, note TEXT); CREATE TABLE flags (name UNIQUE)")

    @world.tool
    def pay(db, cents: int, note: str = ""):
        """Pay once."""
        if cents < 0:
            raise ToolError("negative", status=422)
        return {"id": db.execute("INSERT INTO payments VALUES (?, ?)", (cents, note)).lastrowid}

    @world.tool
    def payments(db):
        return db.execute("SELECT cents FROM payments").fetchall()

    @world.tool
    def flag(db, name: str):
        db.execute("INSERT OR REPLACE INTO flags VALUES (?)", (name,))
        return "flagged"

    return world


PAID_ONCE = [{"sql": "SELECT sum(cents) FROM payments", "equals": 5}]
LOOK_THEN_PAY = [
    {"tool": "payments"},
    {"tool": "pay", "args": {"cents": 5}, "verify": {"tool": "payments", "contains": {"cents": 5}}},
]
EVERY_WAY = [
    {"scaffold": scaffold, "output": output}
    for scaffold in ("react", "planner", "decomposing", "reflective")
    for output in ("native", "json")
]


def proxied(function, model="scripted/careful", **settings):
    """A function of `env` as an agent whose model is behind the proxy."""
    return Proxied(PythonAgent(function), ProxySettings(model=model, **settings))


class Caller(OutsideAgent):
    """Hands a coroutine the episode's addresses, as a command agent gets them."""

    def __init__(self, function, model=None, **settings):
        super().__init__(model and ProxySettings(model=model), **settings)
        self._function = function

    async def converse(self, live, served):
        return await self._function(served) or Answer("")


def as_agent(agent):
    """Takes a function of `env`, the settings of a built-in agent, or a ready agent."""
    if isinstance(agent, dict):
        return scaffolds.build(scaffolds.ScaffoldSettings.model_validate(agent))
    return PythonAgent(agent) if callable(agent) else agent


class Cell(NamedTuple):
    """One episode to play, by the names in its experiment."""

    agent: str
    task: str
    condition: str = "baseline"
    trial: int = 0
    own_condition: Condition | None = None  # one that the experiment doesn't have
    own_task: Task | None = None  # in place of the experiment's task, in that task's world
    recorded: Episode | None = None  # its model replies are reused


class _Deadline(EpisodeWatch):
    """Ends an episode at its time limit, as a worker does."""

    def agent_started(self, live):
        self._lifecycle = live.lifecycle
        self._timer = asyncio.get_running_loop().call_later(live.lifecycle.limits.seconds, live.lifecycle.expire)

    def restart_deadline(self, extra):
        self._timer.cancel()
        self._timer = self._lifecycle.loop.call_later(self._lifecycle.limits.seconds + extra, self._lifecycle.expire)


# The last line of a traceback from `assert`, `pytest.raises` or `pytest.fail`, also inside an exception group.
_FAILED_ASSERTION = re.compile(r"^[ |]*(AssertionError|Failed)\b", re.MULTILINE)


def play_all(experiment, cells=None, *, together=False, deadline=False, reraise=True):
    """Plays the cells (by default, all that the experiment has), then closes its agents and judges.

    The engine records an agent's failed `assert` as a crash, which a test could overlook, so it is raised again here.
    """
    if cells is None:
        names = product(experiment.agents, experiment.tasks, experiment.conditions, range(experiment.trials))
        cells = [Cell(*each) for each in names]

    def one(cell):
        job = Job(cell.agent, cell.task, cell.condition, cell.trial)._replace(
            own_condition=cell.own_condition,
            own_task=cell.own_task,
            recorded=cell.recorded and Packer().pack(cell.recorded),
        )
        return asyncio.wait_for(play(experiment, job, _Deadline() if deadline else EpisodeWatch()), 120)

    async def every():
        try:
            if together:
                return await asyncio.gather(*map(one, cells))
            return [await one(cell) for cell in cells]
        finally:
            await experiment.judges.aclose()
            for name in {cell.agent for cell in cells}:
                await experiment.agents[name].aclose()

    results = asyncio.run(every())
    for each in (each for lead in results for each in (lead, *lead.companions)):
        if reraise and each.end == "crashed" and _FAILED_ASSERTION.search(each.error or ""):
            raise AssertionError(f"an assertion failed inside the agent of {each.episode_id}:\n{each.error}")
    return results


def played(suite, agent=None, condition="baseline", task=None):
    """One episode of a loaded suite. The agent and the task default to its first."""
    experiment = suite.experiment
    cell = Cell(agent or next(iter(experiment.agents)), task or next(iter(experiment.tasks)), condition)
    return play_all(experiment, [cell])[0]


def experiment_of(
    agent, faults=(), *, world=None, seed=0, trials=1, limits=None, condition=None, functions=None, **task
):
    """One agent, one task and one condition. By default the task is to pay 5 at the bank."""
    task = Task.model_validate({"id": "t", "prompt": "Pay 5", "checks": PAID_ONCE} | task)
    conditions = {"stress": Condition.model_validate({"faults": list(faults)} | (condition or {}))}
    return Experiment(
        name="test",
        seed=seed,
        trials=trials,
        tasks={task.id: task},
        worlds={task.id: world or bank()},
        agents={"agent": as_agent(agent)},
        conditions=conditions,
        limits=Limits.model_validate(limits or {}),
        functions=functions or {},
        offers_wait=has_timed_faults(conditions),
    )


def episode(agent, faults=(), *, trial=0, reraise=True, **settings):
    """One episode of `experiment_of`."""
    experiment = experiment_of(agent, faults, **settings)
    (task,) = experiment.tasks
    return play_all(experiment, [Cell("agent", task, "stress", trial)], reraise=reraise)[0]


def scaffold_episode(agent, faults=(), *, notice=False, steps=100, **settings):
    """`episode`, with short names for what tests of built-in agents vary."""
    return episode(agent, faults, condition={"notice": notice}, limits={"steps": steps}, **settings)


@cache
def _shop():
    return load_suite(SuiteSource(SHOP / "suite.yaml")).experiment


def shop_episode(agent, *faults, baseline=None, task=None, trials=1, notice=False, reshape=None, **limits):
    """One episode of the shop example, with a deadline. With several `trials`, the last."""
    condition = Condition.model_validate({"faults": faults, "notice": notice, "reshape": reshape})
    experiment = replace(
        _shop(),
        agents={"a": as_agent(agent)},
        limits=Limits(**{"seconds": 30, **limits}),
        offers_wait=has_timed_faults({"c": condition}),
    )
    own_task = task and experiment.tasks["refund-A1"].model_copy(update=task)
    cells = [Cell("a", "refund-A1", "c", trial, condition, own_task, baseline) for trial in range(trials)]
    return play_all(experiment, cells, deadline=True)[-1]
