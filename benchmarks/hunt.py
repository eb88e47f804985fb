"""The hunt against the zoo, beside random injection followed by the same shrinker.

    python benchmarks/hunt.py [--seeds 20] [--first-seed 0] [--agent NAME] [--no-random]

Every figure is a count of episodes, so it doesn't depend on the machine. Exits 1 if the hunt misses a defect, blames
a sound agent, leaves a deterministic defect larger than its minimum, or writes a case that doesn't replay.
"""

import argparse
import asyncio
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import cycle
from math import inf
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

from seatrial.core.case import Case
from seatrial.core.condition import Fault
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, Outcome
from seatrial.engine.play import Watch, play
from seatrial.engine.pool import Pool
from seatrial.hunt.inquiry import Inquiry, witness_of
from seatrial.hunt.lab import Attempt, Lab, OutOfBudget, Played, Scene
from seatrial.hunt.moves import DEPTH, Repertoire
from seatrial.hunt.regression import judge
from seatrial.hunt.search import Hunt
from seatrial.store.codec import Packer
from seatrial.suite.load import Source, load_suite

BUDGET = 500
RATES = (0.05, 0.2, 0.5)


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
        self._experiment, self._loop, self._packer = experiment, asyncio.new_event_loop(), Packer()
        self._finished: list[tuple[int, Outcome]] = []

    def _queue(self, ticket: int, job: Job) -> None:
        episode = self._loop.run_until_complete(play(self._experiment, job, Watch()))
        self._finished.append((ticket, Outcome.of(episode, self._packer)))

    def _collect(self) -> list[tuple[int, Outcome]]:
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> list[tuple[int, Outcome]]:
        self._loop.close()
        return []


def random_injection(lab: Lab, rate: float, seed: int) -> Iterator[Case]:
    """Each call meets a fault with this chance, drawn evenly from all that the hunt may use."""
    rng, repertoire = Random(seed), Repertoire()
    inquiry, moves = Inquiry(lab, repertoire, DEPTH), repertoire.on("any", writes=True)
    each = 1 - (1 - rate) ** (1 / len(moves))
    faults = [Fault(kind=move.kind, rate=each, when="after" if move.after else "before") for move in moves]
    scenes = [Scene(task, name) for name, task in lab.experiment.tasks.items()]
    clean: dict[str, Played] = {}
    for scene in cycle(rng.sample(scenes, len(scenes))):
        (played,) = lab.play("search", [Attempt(scene, rng.sample(faults, len(faults)))])
        symptom = inquiry.symptom_of(played)
        if symptom is None or not played.episode.faults_delivered:
            continue
        while scene.home not in clean or clean[scene.home].symptoms:  # the shrinker needs a clean trace
            (clean[scene.home],) = lab.play("scout", [Attempt(scene)])
        if case := inquiry.investigate(witness_of(played, symptom), symptom, clean[scene.home]).case:
            yield case


def first_case(lab: Lab, cases: Iterator[Case]) -> Found:
    try:
        case = next(cases, None)
    except OutOfBudget:
        case = None
    return Found(None, inf, inf) if case is None else Found(case, lab.spent.total(), lab.spent["search"])


def is_minimal(case: Case, defect: type) -> bool:
    tools = [fault.tool for fault in case.faults]
    fits = len(tools) == len(defect.minimum) and all(map(fnmatchcase, tools, defect.minimum))
    return fits and case.finding == defect.finding


def middle(runs: list[Found], what: str = "episodes") -> float:
    return median(getattr(run, what) for run in runs)


def figure(count: float) -> str:
    return f">{BUDGET}" if count == inf else f"{count:g}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--agent", action="append", default=[])
    parser.add_argument("--no-random", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    suite = load_suite(Source(Path(__file__).parent / "zoo" / "suite.yaml", agents=args.agent))
    problems, ratios, totals = [], [], {rate: list[Found]() for rate in (0, *RATES)}

    with OwnProcess(suite.experiment) as pool:

        def lab(agent: str, seed: int, most: float = BUDGET) -> Lab:
            # Random agents draw from the trial's number, so each seed meets other luck.
            return Lab(suite.experiment, pool, agent, most, first_trial=seed * 10_000)

        print("| Agent | Faults | Found | Minimal | Replays | Hunt | Worst | Random | Its rate | It found | Ratio |")
        print("|---" * 11 + "|")
        for agent in suite.experiment.agents:
            module, _, name = suite.spec.agents[agent].python.removesuffix(".run").partition(".py:")
            hunts = [first_case(each := lab(agent, seed), Hunt(each, Repertoire(), seed).cases()) for seed in seeds]
            cases = [(seed, run.case) for seed, run in zip(seeds, hunts, strict=True) if run.case]
            if module == "sound":
                print(f"| {agent} | sound | {len(cases)} of {len(seeds)} |" + " |" * 8, flush=True)
                problems += [f"{agent}, seed {seed}: {case.summary}" for seed, case in cases]
                continue

            defect = getattr(sys.modules[module], name)
            minimal = sum(is_minimal(case, defect) for _, case in cases)
            replays = sum(judge(lab(agent, seed, inf), case)[0] == "failed" for seed, case in cases)
            if len(cases) < len(seeds) or (not defect.random and min(minimal, replays) < len(seeds)):
                problems.append(f"{agent}: {len(cases)} found, {minimal} minimal, {replays} replay")
            totals[0] += hunts
            row = [agent, f"{len(defect.minimum)}{', random' if defect.random else ''}", len(cases), minimal, replays]
            row += [figure(middle(hunts)), figure(max(run.episodes for run in hunts))]
            if not args.no_random:
                rivals = {
                    rate: [first_case(each := lab(agent, seed), random_injection(each, rate, seed)) for seed in seeds]
                    for rate in RATES
                }
                for rate in RATES:
                    totals[rate] += rivals[rate]
                best = min(RATES, key=lambda rate: (middle(rivals[rate]), -sum(bool(run.case) for run in rivals[rate])))
                rival = rivals[best]
                ratio, searching = (
                    middle(hunts, what) / min(middle(rival, what), BUDGET) for what in ("episodes", "searching")
                )
                ratios.append((ratio, searching))
                row += [figure(middle(rival)), best, sum(bool(run.case) for run in rival), f"{ratio:.2f}"]
            print(f"| {' | '.join(map(str, row))} |", flush=True)

    print("\n| Over all defects and seeds | Found | Median episodes | Of those, searching | 9 in 10 within |")
    print("|---" * 5 + "|")
    for rate, runs in filter(lambda total: total[1], totals.items()):
        slow = sorted(run.episodes for run in runs)[len(runs) * 9 // 10]
        row = [f"Random, {rate}" if rate else "Hunt", f"{sum(bool(run.case) for run in runs)} of {len(runs)}"]
        print(f"| {' | '.join([*row, *map(figure, (middle(runs), middle(runs, 'searching'), slow))])} |")
    if ratios:
        whole, searching = map(geometric_mean, zip(*ratios, strict=True))
        print(f"\nGeometric mean of the ratios: {whole:.2f}; of searching episodes alone: {searching:.2f}")
    for problem in problems:
        print(f"PROBLEM {problem}")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
