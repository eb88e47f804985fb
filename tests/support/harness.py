"""Ways for tests to run Seatrial: as a command, and one episode at a time in this process."""

import asyncio
import shutil
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

from seatrial import SqlWorld, ToolError
from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition, Limits
from seatrial.core.task import Task
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.engine.sitting import Watch

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-P", "-m", "seatrial"]


def seatrial(*args, cwd=None, **options):
    return subprocess.run([*COMMAND, *map(str, args)], cwd=cwd, capture_output=True, text=True, timeout=200, **options)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"))
    return folder / "suite.yaml"


def copy_of_shop(folder):
    shutil.copytree(ROOT / "examples" / "shop", folder, dirs_exist_ok=True)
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


def episode(agent, faults=(), *, world=None, seed=0, trial=0, limits=None, condition=None, functions=None, **task):
    task = Task.model_validate({"id": "t", "prompt": "Pay 5", "checks": PAID_ONCE} | task)
    experiment = Experiment(
        name="test",
        seed=seed,
        trials=1,
        tasks={task.id: task},
        worlds={task.id: world or bank()},
        agents={"agent": PythonAgent(agent)},
        conditions={"stress": Condition.model_validate({"faults": list(faults)} | (condition or {}))},
        limits=Limits.model_validate(limits or {}),
        functions=functions or {},
    )
    return asyncio.run(play(experiment, Job("agent", task.id, "stress", trial), Watch()))
