"""What --until-decided spends, beside a run of fixed size that is right as often.

python benchmarks/gates/early_stopping.py [RUNS]

Every episode is taken to make as many model calls, so the shares of episodes and of calls are the same.
"""

import sys
from collections import Counter
from statistics import median

import numpy as np
from agents import AGENT, STRESS, Agent, Run, as_results, difficulties, kind_of, task_name

from seatrial.gates.draws import drawing_for
from seatrial.gates.gate import gate
from seatrial.gates.rules import Rule
from seatrial.gates.sequential import SequentialGate, replayed
from seatrial.store.manifest import Manifest

RULES = [
    Rule(metric="success_rate", condition="baseline", min=0.9),
    Rule(metric="retention", min=0.8),
    Rule(severity="high", max=0),
]
TASKS = 10
FIXED_TRIALS = 30  # about the fewest at which a fixed run passes a 95% agent nine times in ten
IN_FLIGHT = 8  # the default concurrency: episodes that have started can't be taken back

# The last says which verdict is right. The agent that is on the limit measures errors, and is not in the median.
AGENTS = {
    "100%": (Agent(1.0), "pass"),
    "99%": (Agent(0.99), "pass"),
    "97%": (Agent(0.97), "pass"),
    "95%": (Agent(0.95), "pass"),
    "82%": (Agent(0.82), "fail"),
    "70%": (Agent(0.7), "fail"),
    "50%": (Agent(0.5), "fail"),
    "97%, and 60% in one condition": (Agent(0.97, {"auth": 0.6}), "fail"),
    "97%, and 60% under any stress": (Agent(0.6, {"baseline": 0.97}), "fail"),
    "90%, on the limit": (Agent(0.9), None),
}
CHANGES = {
    "99%, unchanged": (Agent(0.99), Agent(0.99), "pass"),
    "97%, unchanged": (Agent(0.97), Agent(0.97), "pass"),
    "90%, unchanged": (Agent(0.9), Agent(0.9), "pass"),
    "90% to 97%": (Agent(0.9), Agent(0.97), "pass"),
    "97% to 87%": (Agent(0.97), Agent(0.87), "fail"),
    "97% to 80%": (Agent(0.97), Agent(0.8), "fail"),
    "97% to 40% in one condition": (Agent(0.97), Agent(0.97, {"auth": 0.4}), "fail"),
}


def until_decided(run, rules, tasks, trials, seed, earlier=None):
    """The verdict, and the episodes that were paid for."""
    manifest = Manifest(
        name="simulated",
        seed=seed,
        trials=trials,
        agents=[AGENT],
        tasks=[task_name(index) for index in range(tasks)],
        conditions=list(run.conditions),
        drawing=drawing_for(rules, trials, paired=earlier is not None),
        versions={},
    )
    sequential = SequentialGate(rules, manifest, earlier=earlier)
    played = {condition: [] for condition in run.conditions}
    running = []
    for _, task, trial, conditions in sequential.launches():
        for condition in conditions:
            played[condition].append(run.episode(task, trial, condition))
            running.append((condition, kind_of(condition), played[condition][-1]))
            if len(running) >= IN_FLIGHT:
                sequential.add(AGENT, *running.pop(0))
    status = replayed(as_results(played), rules, manifest, earlier=earlier).status
    return status, sum(map(len, played.values()))


def show(name, fixed, early, size):
    """Returns the median share of the fixed run that was spent."""
    share = median(spent for _, spent in early) / size

    def tally(statuses):
        counts = Counter(statuses)
        return "/".join(f"{counts[status] / len(fixed):.0%}" for status in ("pass", "inconclusive", "fail"))

    stopped = tally(status for status, _ in early)
    print(f"  {name}: fixed {tally(fixed)}, early {stopped}, spent {share:.0%} of {size:,} episodes", flush=True)
    return share


def thresholds(repeats):
    print("Against thresholds (pass/inconclusive/fail)")
    shares = []
    for number, (name, (agent, right)) in enumerate(AGENTS.items()):
        rng = np.random.default_rng(number)
        fixed = []
        early = []
        for seed in range(repeats):
            run = Run(agent, difficulties(rng, TASKS), 2 * FIXED_TRIALS * len(STRESS), STRESS, rng)
            fixed.append(gate(run.results(FIXED_TRIALS), RULES).status)
            early.append(until_decided(run, RULES, TASKS, FIXED_TRIALS, seed))
        share = show(name, fixed, early, TASKS * FIXED_TRIALS * len(STRESS))
        shares += [share] if right else []
    print(f"  The median agent: {median(shares):.0%}")
    return median(shares)


def against(tasks, trials, repeats):
    print(f"Against an earlier run of {tasks}x{trials}")
    shares = []
    for number, (name, (before, after, _)) in enumerate(CHANGES.items()):
        rng = np.random.default_rng([tasks, number])
        fixed = []
        early = []
        for seed in range(repeats):
            places = difficulties(rng, tasks)
            earlier = Run(before, places, trials, STRESS, rng).results()
            run = Run(after, places, trials, STRESS, rng)
            fixed.append(gate(run.results(), [], earlier).status)
            early.append(until_decided(run, [], tasks, trials, seed, earlier))
        shares.append(show(name, fixed, early, tasks * trials * len(STRESS)))
    print(f"  The median agent: {median(shares):.0%}")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 40
    spent = thresholds(runs)
    against(30, 5, runs // 2)
    against(100, 10, runs // 5)
    sys.exit(spent > 1 / 3)
