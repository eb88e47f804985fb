"""A curriculum from a suite to a folder: its episodes as a run, the suite that it bred, and a fresh twin of that."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from seatrial.core.errors import ServiceError
from seatrial.core.text import count, safe
from seatrial.core.values import digest
from seatrial.hunt.curriculum.levels import Breeder, Level
from seatrial.hunt.curriculum.rounds import Curriculum
from seatrial.hunt.runner import open_lab
from seatrial.hunt.search.launch import needs_wait, repertoire_for
from seatrial.hunt.text import spending
from seatrial.parsing.yaml_text import to_yaml
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import Options, warnings
from seatrial.suite.spec.worlds import EnterpriseOpsSpec, Tau2Spec

# Levels as a suite of their own, in another folder than the one that they came from.

CONDITION = "curriculum"
_KEPT = ("seed", "trials", "world", "plugins", "agents", "contract", "share_prefix")
_FILE_KEYS = {"world", "plugins", "python", "command", "mcp", "cwd", "wrap", "state", "reset", "errors"}


def write_suite(suite: Suite, levels: Sequence[Level], path: Path, name: str, comment: str) -> str:
    """Returns its version, which changes with any task or fault."""
    spec = suite.spec
    tasks = [level.search_task.task.written() for level in levels]
    kept = {key: suite.written.data[key] for key in _KEPT if key in suite.written.data}
    # Each task holds the suite's contract already, joined to any of its own.
    if all(level.search_task.task.contract == spec.contract for level in levels):
        tasks = [{key: value for key, value in task.items() if key != "contract"} for task in tasks]
    else:
        kept.pop("contract", None)
    plans = {level.search_task.task.id: [fault.written() for fault in level.faults] for level in levels if level.faults}
    version = digest([tasks, plans])[:12]
    tasks_file = path.with_name(f"{path.stem}-tasks.yaml")

    moved = _Mover(suite.folder, path.resolve().parent)
    data = {"name": name, "version": version, "adversarial": True} | moved.data(kept) | {"tasks": tasks_file.name}
    data |= {"limits": spec.limits.written()} if spec.limits.written() else {}
    data |= {"conditions": {CONDITION: {"by_task": plans}}} if plans else {}
    try:
        checks = [
            task | moved.data({key: task[key] for key in ("checks", "contract") if key in task}) for task in tasks
        ]
        tasks_file.write_text(to_yaml(checks, f"The tasks of {path.name}."), encoding="utf-8")
        path.write_text(to_yaml(data, comment), encoding="utf-8")
    except OSError as error:
        raise ServiceError(f"{path}: can't write the suite: {error.strerror}") from None
    return version


class _Mover:
    """Rewrites references to the user's files, which are relative to their suite."""

    def __init__(self, old: Path, new: Path) -> None:
        self._old = old
        self._new = new

    def data(self, value: Any, key: object = None, names_file: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                inner: self.data(item, inner, key == "errors" or inner in _FILE_KEYS) for inner, item in value.items()
            }
        if names_file and isinstance(value, str) and key in ("command", "mcp") and not value.startswith("http"):
            value = shlex.split(value)
        if isinstance(value, list):
            return [self.data(item, "plugins" if key == "plugins" else None, names_file) for item in value]
        return self._reference(value, key) if names_file and isinstance(value, str) else value

    def _reference(self, text: str, key: object) -> str:
        where, colon, name = text.rpartition(":") if ":" in text else (text, "", "")
        places = [where.replace("\\", "/")]
        if (colon and where != "gym") or key == "plugins":  # a module beside the suite is only found from there
            places += [f"{where.replace('.', '/')}.py", f"{where.replace('.', '/')}/__init__.py"]
        is_there = os.path.isdir if key == "cwd" else os.path.isfile
        for place in places:
            if not Path(place).is_absolute() and is_there(self._old / place):
                return Path(os.path.relpath(self._old / place, self._new)).as_posix() + colon + name
        return text


_BRED = "Bred by `seatrial curriculum` to make one agent fail. The reference solution survives every task here."
_FRESH = "The faults of suite.yaml, on tasks of the same workflows that the search never played."


@dataclass(frozen=True)
class Settings:
    rounds: int
    size: int
    trials: int
    families: str
    seed: int | None = None


@dataclass(frozen=True)
class Bred:
    search: Curriculum
    out: Path
    levels: list[Level]
    again: list[Level] | None  # the same, on new trials
    fresh: list[Level]
    version: str | None  # None when the agent failed nothing, and no suite was written


def run_curriculum(suite: Suite, settings: Settings, options: Options, say: Callable[[str], None]) -> Bred:
    out = options.out
    name = suite.experiment.name
    assert out is not None
    if isinstance(suite.spec.world, EnterpriseOpsSpec | Tau2Spec):
        raise suite.written.error("a curriculum writes tasks, and this benchmark takes only its own. Hunt it", "world")
    if not any(task.solution for task in suite.experiment.tasks.values()):
        raise suite.written.error("regret is measured against a task's `solution`, and no task has one", "tasks")
    choices = repertoire_for(suite, settings.families)
    seed = suite.experiment.seed if settings.seed is None else settings.seed
    for warning in warnings(suite):
        say(warning)

    with open_lab(suite, options, offers_wait=needs_wait(suite, choices)) as runner:
        most = (settings.rounds + 1) * settings.size * settings.trials
        say(f"Breeding a suite against {runner.agent} with about {most:,} episodes, in {out}")
        rng = Random(seed)
        search = Curriculum(runner, Breeder(suite, choices, rng), rng, settings.size, settings.trials)
        search.breed(settings.rounds, say)
        levels = search.hardest()
        if not levels:
            return Bred(search, out, [], None, [], None)
        version = write_suite(suite, levels, out / "suite.yaml", f"{name}-curriculum", _BRED)
        if fresh := search.fresh(levels, suite.spec.generate.seed + 1):
            write_suite(suite, fresh, out / "fresh.yaml", f"{name}-curriculum-fresh", _FRESH)
        return Bred(search, out, levels, search.measure_again(levels), fresh, version)


def render_curriculum(bred: Bred) -> str:
    return safe("\n".join(_lines(bred)))


def _lines(bred: Bred) -> Iterator[str]:
    search = bred.search
    yield f"A curriculum against {spending(search.runner)}."
    yield f"Mean regret of each round's levels: {', '.join(f'{each:.2f}' for each in search.regrets) or 'none ran'}."
    if search.unsurvivable:
        yield f"Dropped, since the reference solution failed too: {count(search.unsurvivable, 'level')}."
    if search.stopped:
        yield f"It stopped early: {search.stopped}."
    if not bred.levels:
        yield "The agent failed no level, so no suite was written." if search.regrets else "No suite was written."
        return
    suite = shlex.quote(str(bred.out / "suite.yaml"))
    yield f"\n{suite}: {count(len(bred.levels), 'task')}, version {bred.version}"
    if bred.again is not None:
        trials = [each for level in bred.again for each in level.trials]
        failures = Counter(each.symptoms[0] for each in trials if each.symptoms)
        kinds = ", ".join(f"{kind} {count}" for kind, count in failures.most_common())
        yield f"  The agent failed {failures.total()} of {len(trials)} new trials{f' ({kinds})' if kinds else ''}."
    if bred.fresh:
        yield f"{bred.out / 'fresh.yaml'}: the same faults, on {count(len(bred.fresh), 'task')} that it hasn't played"
    else:
        yield "There is no fresh suite: that takes workflows with more tasks to give."
    yield "\nThese rates are adversarial, not the agent's usual ones. To see whether a fix helps:"
    run = f"  seatrial run {suite} --agent {shlex.quote(search.runner.agent)} --out"
    yield f"{run} runs/before\n{run} runs/after\n  seatrial compare runs/before runs/after"
