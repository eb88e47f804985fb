"""A curriculum from a suite to a folder: its episodes as a run, the suite that it bred, and a fresh twin of that."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from seatrial.core.terminal import safe
from seatrial.core.wording import count
from seatrial.hunt.curriculum.levels import Breeder, Level
from seatrial.hunt.curriculum.rounds import Curriculum
from seatrial.hunt.curriculum.writing import write_suite
from seatrial.hunt.lab import open_lab
from seatrial.hunt.search.launch import needs_wait, repertoire_for
from seatrial.hunt.text import spending
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import Options, warnings
from seatrial.suite.spec.worlds import EnterpriseOpsSpec, Tau2Spec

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
    out, name = options.out, suite.experiment.name
    assert out is not None
    if isinstance(suite.spec.world, EnterpriseOpsSpec | Tau2Spec):
        raise suite.written.error("a curriculum writes tasks, and this benchmark takes only its own. Hunt it", "world")
    if not any(task.solution for task in suite.experiment.tasks.values()):
        raise suite.written.error("regret is measured against a task's `solution`, and no task has one", "tasks")
    repertoire = repertoire_for(suite, settings.families)
    seed = suite.experiment.seed if settings.seed is None else settings.seed
    for warning in warnings(suite):
        say(warning)

    with open_lab(suite, options, offers_wait=needs_wait(suite, repertoire)) as lab:
        most = (settings.rounds + 1) * settings.size * settings.trials
        say(f"Breeding a suite against {lab.agent} with about {most:,} episodes, in {out}")
        rng = Random(seed)
        search = Curriculum(lab, Breeder(suite, repertoire, rng), rng, settings.size, settings.trials)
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
    yield f"A curriculum against {spending(search.lab)}."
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
    run = f"  seatrial run {suite} --agent {shlex.quote(search.lab.agent)} --out"
    yield f"{run} runs/before\n{run} runs/after\n  seatrial compare runs/before runs/after"
