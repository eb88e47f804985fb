"""Time and memory of a report on a large run.

python benchmarks/report/run.py [EPISODES] [TRIALS] [FORMAT]
"""

import os
import random
import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from seatrial.core.trace import CheckResult, Episode, Step, TaskFacts, episode_id
from seatrial.store.manifest import Manifest
from seatrial.store.writer import write_run

AGENTS = ["first", "second"]
CONDITIONS = ["baseline", "timeouts", "auth", "malformed", "friction"]
TOOLS = ["search", "get", "update", "notify", "close"]


def episodes(manifest: Manifest) -> Iterator[Episode]:
    rng = random.Random(0)
    for agent, task, condition, trial in product(AGENTS, manifest.tasks, CONDITIONS, range(manifest.trials or 0)):
        stressed, success = condition != "baseline", rng.random() < 0.8
        rows = [{"id": f"{task}-{row}", "note": "x" * 80} for row in range(3)]
        steps = [Step(n, rng.choice(TOOLS), {"id": task}, result=rows, shown=rows) for n in range(1, 7)]
        if stressed:
            steps[1] = Step(2, "get", {"id": task}, "timeout", False, 504, spoiled=True)
        yield Episode(
            episode_id=episode_id(agent, task, condition, trial),
            agent=agent,
            task_id=task,
            condition=condition,
            condition_kind="fault" if stressed else "baseline",
            trial=trial,
            tags={"gym": int(task) % 8, "workflow": int(task) % 64, "risk": int(task) % 3},
            success=success,
            prompt=f"Close ticket {task}",
            answer=f"Closed {task}-1",
            confidence=rng.random(),
            tokens=rng.randrange(1000, 9000),
            cost=rng.random() / 100,
            latency_s=rng.expovariate(0.1),
            checks=[CheckResult("closed", success), CheckResult("nothing else changed", True)],
            task=TaskFacts(human_minutes=1 + int(task) % 30, solution_steps=5, relevant_tools=TOOLS),
            faults_planned=int(stressed),
            faults_delivered=int(stressed),
            steps=steps,
            step_times=[(n, n + rng.random()) for n in range(6)],
        )


def main(size: int = 100_000, trials: int = 10, format: str = "json") -> None:
    tasks = [str(task) for task in range(size // (trials * len(AGENTS) * len(CONDITIONS)))]
    manifest = Manifest(name="large", trials=trials, agents=AGENTS, tasks=tasks, conditions=CONDITIONS)
    with TemporaryDirectory() as folder:
        run, file = Path(folder, "run"), Path(folder, "report")
        write_run(run, manifest, episodes(manifest))
        command = [sys.executable, "-m", "seatrial", "report", run, "--format", format, "--output", file]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert status == 0
        written = file.stat().st_size / 1e6
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{manifest.planned:,} episodes, {trials:,} trials a task: {seconds:.1f} s of CPU, {megabytes:.0f} MB")
    print(f"The {format} file is {written:.1f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
