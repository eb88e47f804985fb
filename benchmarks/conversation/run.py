"""Measures how the cost of an episode grows with its model's turns: python benchmarks/conversation/run.py [TURNS...]

Each row is the CPU time of a whole `seatrial.run` of four episodes, its workers included. The Python agent makes the
same calls with no model, so the difference is what the built-in loop, the scripted model and the transcript cost.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

EPISODES = 4
CODE = """
from seatrial import World

world = World("counter", state=dict)


@world.tool
def look(state, n: int):
    return {"n": n, "text": "A result of an ordinary length. " * 6}


async def agent(env):
    for n in range(int(env.prompt)):
        await env.call("look", {"n": n})
    return "Done."
"""
AGENTS = {"built-in": {"model": "scripted/retry"}, "python": {"python": "counter.py:agent"}}


def children_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(agent: dict, turns: int) -> tuple[float, int]:
    """Seconds of CPU, and the bytes that are stored."""
    solution = [*({"tool": "look", "args": {"n": n}} for n in range(turns)), {"answer": "Done."}]
    suite = {
        "world": "counter.py:world",
        "agents": {"agent": agent},
        "tasks": [{"id": "long", "prompt": str(turns), "solution": solution, "checks": [{"answer": "Done."}]}],
        "trials": EPISODES,
        "limits": {"steps": turns + 100, "seconds": 600},
    }
    program = "import seatrial; assert all(each.success for each in seatrial.run('suite.json', 'run').episodes())"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "counter.py").write_text(CODE)
        Path(folder, "suite.json").write_text(json.dumps(suite))
        before = children_cpu()
        subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
        return children_cpu() - before, Path(folder, "run", "episodes.sqlite").stat().st_size


def main() -> None:
    print("| Turns | Built-in agent (s) | Python agent (s) | Built-in, stored (kB) |\n|---|---|---|---|")
    for turns in map(int, sys.argv[1:] or (1, 1000, 2000, 4000)):
        built_in, stored = measure(AGENTS["built-in"], turns)
        python, _ = measure(AGENTS["python"], turns)
        print(f"| {turns:,} | {built_in:.1f} | {python:.1f} | {stored / 1000:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
