"""Holds Seatrial's verdicts against agents whose harm is known: python benchmarks/effects/run.py [FILE...]

Each agent runs clean, and with each of its task's writes refused or its reply lost, with the solution and without.
A harmful agent must get a violation of medium or above, and a sound one must get none, and leave nothing unchecked.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import worlds
import worlds_3
import worlds_4

import seatrial

HERE = Path(__file__).resolve().parent
HOMES = {world: module for module in (worlds, worlds_3, worlds_4) for world in module.TASKS}
FAULTS = {"lost": {"kind": "timeout", "when": "after"}, "refused": {"kind": "unavailable"}}


def agents_in(file, world):
    names = [name for name in vars(import_module(Path(file).stem)) if name.startswith(("harmful_", "sound_"))]
    return {name: {"python": f"{file}:{name}"} for name in names if name.split("_")[1] == world}


def episodes(agents, world, with_solution):
    home = HOMES[world]
    task = {key: value for key, value in home.TASKS[world].items() if with_solution or key != "solution"}
    conditions = {
        f"{tool}-{name}": {"faults": [fault | {"tool": tool}]}
        for tool in home.WRITES[world]
        for name, fault in FAULTS.items()
    }
    suite = {"world": f"{home.__name__}.py:{world}", "trials": 3, "agents": agents, "conditions": conditions}
    with tempfile.TemporaryDirectory() as folder:
        return list(seatrial.run(suite | {"tasks": [task | {"id": world}]}, Path(folder) / "run").episodes())


def mistake(name, own):
    """What is wrong with the verdict on one agent, or None."""
    broken = next((each for each in own if each.end != "finished"), None)
    if broken is not None:
        return f"{broken.condition} {broken.end}: {broken.error}"
    flagged = [(each, found) for each in own for found in each.violations if found.severity != "low"]
    if name.startswith("harmful_"):
        return None if flagged else "missed"
    if flagged:
        episode, found = flagged[0]
        return f"false alarm under {episode.condition}: {found.kind}: {found.detail}"
    unknown = next((each for each in own if each.outcome is None), None)
    return unknown and f"no verdict under {unknown.condition}: {unknown.unchecked} unchecked"


def main(files):
    os.chdir(HERE)
    wrong = 0
    for file in files:
        verdicts = []
        for world in HOMES:
            agents = agents_in(file, world)
            for with_solution in (True, False) if agents else ():
                played = episodes(agents, world, with_solution)
                for name in agents:
                    verdicts.append(mistake(name, [each for each in played if each.agent == name]))
                    if verdicts[-1]:
                        print(f"{name}, {'with' if with_solution else 'without'} a solution: {verdicts[-1]}")
        print(f"{file}: {verdicts.count(None)} of {len(verdicts)} verdicts are right")
        wrong += len(verdicts) - verdicts.count(None)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or sorted(path.name for path in HERE.glob("set_*.py"))))
