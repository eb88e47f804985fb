"""The hunt against the zoo, beside random injection followed by the same shrinker.

    python benchmarks/hunt/run.py [--seeds 20] [--first-seed 0] [--agent NAME] [--rate 0.5] [--no-random]

Every figure is a count of episodes, so it doesn't depend on the machine. Exits 1 if the hunt misses a defect, blames
a sound agent, leaves a deterministic defect larger than its minimum, or writes a case that doesn't replay.
"""

import argparse
import asyncio
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import cycle
from math import inf
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

from seatrial.core.condition import Fault
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.play import play
from seatrial.engine.pool import Pool
from seatrial.episode.running import EpisodeWatch
from seatrial.hunt.choices import DEPTH, FaultChoices
from seatrial.hunt.regression import judge
from seatrial.hunt.runner import OutOfBudget, Played, SearchJob, SearchRunner, SearchTask, with_reference
from seatrial.hunt.search.loop import Hunt
from seatrial.hunt.search.scouting import shape_of, varied_order
from seatrial.hunt.shrink.confirm import FailureConfirmer, Suspicion
from seatrial.store.case import Case
from seatrial.store.codec import Packer
from seatrial.suite.load import SuiteSource, load_suite

BUDGET = 500
RATES = (0.5, 0.2, 0.05)


@dataclass(frozen=True)
class Found:
    case: Case | None
    episodes: float  # in all, until the case was confirmed; inf if it never was
    searching: float  # of those, the ones that looked for a failure


class OwnProcess(Pool):
    """Plays each job as it is submitted. The zoo needs no containing, and workers would take most of the time."""

    room = 1

    def __init__(self, experiment: Experiment) -> None:
        super().__init__()
        self.experiment = experiment
        self._rigged = with_reference(experiment)
        self._loop = asyncio.new_event_loop()
        self._packer = Packer()
        self._finished: list[tuple[int, JobResult]] = []

    def _queue(self, ticket: int, job: Job) -> None:
        episode = self._loop.run_until_complete(play(self._rigged, job, EpisodeWatch()))
        self._finished.append((ticket, JobResult.of(episode, self._packer)))

    def _collect(self) -> list[tuple[int, JobResult]]:
        finished = self._finished
        self._finished = []
        return finished

    def close(self) -> list[tuple[int, JobResult]]:
        self._loop.close()
        return []


def random_injection(runner: SearchRunner, rate: float, seed: int, cutoff: float) -> Iterator[Case]:
    """Each call meets a fault with this chance, drawn evenly from all that the hunt may use."""
    rng = Random(seed)
    choices = FaultChoices()
    confirmer = FailureConfirmer(runner, choices, DEPTH)
    moves = choices.on("any", writes=True)
    each = 1 - (1 - rate) ** (1 / len(moves))
    faults = [Fault(kind=move.kind, rate=each, when="after" if move.after else "before") for move in moves]
    clean: dict[str, Played] = {}
    for name in cycle(one_of_each_shape(runner.experiment, rng)):
        if runner.spent.total() > cutoff:
            return
        search_task = SearchTask(runner.experiment.tasks[name], name)
        is_first = name not in clean
        while name not in clean or clean[name].symptoms:  # the grader and the shrinker need a clean episode
            (clean[name],) = runner.play("scout", [SearchJob(search_task)])
        (played,) = runner.play("search", [SearchJob(search_task, rng.sample(faults, len(faults)))])
        symptom = confirmer.symptom_of(played)
        if symptom is None or not played.episode.faults_delivered:
            continue
        if case := confirmer.investigate(Suspicion(played, symptom, clean[name], first_attack=is_first)).case:
            yield case


def one_of_each_shape(experiment: Experiment, rng: Random) -> list[str]:
    """The hunt spends few clean episodes on tasks that are alike, so its rival spends none."""
    return list({shape_of(experiment, name): name for name in varied_order(experiment, rng)}.values())


def first_case(runner: SearchRunner, cases: Iterator[Case]) -> Found:
    try:
        case = next(cases, None)
    except OutOfBudget:
        case = None
    return Found(None, inf, inf) if case is None else Found(case, runner.spent.total(), runner.spent["search"])


def is_minimal(case: Case, defect: type) -> bool:
    tools = [fault.tool for fault in case.faults]
    fits = len(tools) == len(defect.minimum) and all(map(fnmatchcase, tools, defect.minimum))
    return fits and case.finding == defect.finding


def middle(runs: list[Found], what: str = "episodes") -> float:
    return median(getattr(run, what) for run in runs)


def figure(count: float) -> str:
    return f">{BUDGET}" if count == inf else f"{count:g}"


def new_lab(pool: OwnProcess, agent: str, seed: int, most: float = BUDGET) -> SearchRunner:
    """Random agents draw from the trial's number, so each seed meets other luck."""
    return SearchRunner(pool.experiment, pool, agent, most, first_trial=seed * 10_000)


def best_random(pool: OwnProcess, agent: str, seeds: range, rates: Sequence[float]) -> tuple[float, list[Found]]:
    """The rate with the lowest median. Runs stop once they can't beat it, and are finished only if their rate might."""

    def runs(rate: float, cutoff: float) -> list[Found]:
        labs = {seed: new_lab(pool, agent, seed) for seed in seeds}
        return [first_case(runner, random_injection(runner, rate, seed, cutoff)) for seed, runner in labs.items()]

    best = rates[0]
    found = runs(best, inf)
    for rate in rates[1:]:
        cutoff = middle(found)
        hopeful = sum(run.episodes <= cutoff for run in runs(rate, cutoff)) >= len(seeds) / 2
        if hopeful and middle(in_full := runs(rate, inf)) < cutoff:
            best = rate
            found = in_full
    return best, found


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--agent", action="append", default=[])
    parser.add_argument("--rate", type=float, action="append", help="of random injection; by default the best of three")
    parser.add_argument("--no-random", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    suite = load_suite(SuiteSource(Path(__file__).parent / "zoo" / "suite.yaml", agents=args.agent))
    pool = OwnProcess(suite.experiment)
    problems = []
    ratios = []
    totals = {"Hunt": list[Found](), "Random, at its best rate": list[Found]()}

    heading("Agent", "Faults", "Found", "Minimal", "Replays", "Median", "Worst", "Random", "Rate", "Found", "Ratio")
    for agent in suite.experiment.agents:
        module, _, name = suite.spec.agents[agent].python.removesuffix(".run").partition(".py:")
        labs = {seed: new_lab(pool, agent, seed) for seed in seeds}
        hunts = [first_case(runner, Hunt(runner, FaultChoices(), seed).cases()) for seed, runner in labs.items()]
        cases = {seed: run.case for seed, run in zip(seeds, hunts, strict=True) if run.case}
        if module == "sound":
            row(agent, "sound", len(cases), *[""] * 8)
            problems += [f"{agent}, seed {seed}: {case.summary}" for seed, case in cases.items()]
            continue

        defect = getattr(sys.modules[module], name)
        minimal = sum(is_minimal(case, defect) for case in cases.values())
        replays = sum(judge(new_lab(pool, agent, seed, inf), case)[0] == "failed" for seed, case in cases.items())
        if len(cases) < len(seeds) or (not defect.random and min(minimal, replays) < len(seeds)):
            problems.append(f"{agent}: {len(cases)} found, {minimal} minimal, {replays} replay")
        totals["Hunt"] += hunts
        cells = [agent, f"{len(defect.minimum)}{', random' if defect.random else ''}", len(cases), minimal, replays]
        cells += [figure(middle(hunts)), figure(max(run.episodes for run in hunts))]
        if not args.no_random:
            rate, rival = best_random(pool, agent, seeds, args.rate or RATES)
            totals["Random, at its best rate"] += rival
            ratios.append(
                [middle(hunts, each) / min(middle(rival, each), BUDGET) for each in ("episodes", "searching")]
            )
            cells += [figure(middle(rival)), rate, sum(bool(run.case) for run in rival), f"{ratios[-1][0]:.2f}"]
        row(*cells)

    heading("Over all defects and seeds", "Found", "Median episodes", "Median spent searching", "9 in 10 within")
    for method, runs in filter(lambda total: total[1], totals.items()):
        slow = sorted(run.episodes for run in runs)[len(runs) * 9 // 10]
        found = f"{sum(bool(run.case) for run in runs)} of {len(runs)}"
        row(method, found, *map(figure, (middle(runs), middle(runs, "searching"), slow)))
    if ratios:
        whole, searching = map(geometric_mean, zip(*ratios, strict=True))
        print(f"\nGeometric mean of the ratios: {whole:.2f}; of searching episodes alone: {searching:.2f}")
    for problem in problems:
        print(f"PROBLEM {problem}")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
