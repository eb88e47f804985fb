"""How often the default regression gate fails an unchanged agent, and one that really got worse.

python benchmarks/gates/regression.py [PAIRS_OF_RUNS]
"""

import sys
from collections import Counter
from statistics import median

import numpy as np
from agents import STRESS, Agent, Run, difficulties

from seatrial.gates.gate import gate

SIZES = ((10, 3), (30, 5), (100, 10))
RATES = (0.8, 0.9, 0.97, 1.0)


def verdicts(before, after, size, conditions, repeats):
    """The share of each verdict, and the median drop that the gate said it could have seen."""
    tasks, trials = size
    rng = np.random.default_rng([tasks, len(conditions), round(100 * before.success), round(100 * after.success)])
    statuses = Counter()
    claimed = []
    for _ in range(repeats):
        places = difficulties(rng, tasks)
        old, new = (Run(agent, places, trials, conditions, rng).results() for agent in (before, after))
        verdict = gate(new, [], against=old)
        statuses[verdict.status] += 1
        claimed.append(verdict.rulings[0].detectable or 1)
    return {status: statuses[status] / repeats for status in ("fail", "inconclusive", "pass")}, median(claimed)


def show(what, before, after, size, conditions, repeats):
    shares, claimed = verdicts(before, after, size, conditions, repeats)
    said = ", ".join(f"{status} {share:.1%}" for status, share in shares.items())
    print(f"{what}, {size[0]}x{size[1]}x{len(conditions)}, {repeats} pairs: {said}; sees {claimed:.0%}", flush=True)
    return shares["fail"], claimed


def main(repeats):
    worst = 0
    for size in SIZES:
        fewer = repeats // 5 if size == SIZES[-1] else repeats
        for rate in RATES:
            for shares_replies in (False, True):
                agent = Agent(rate, shares_replies=shares_replies)
                what = f"unchanged at {rate:.0%}" + ", shared replies" * shares_replies
                worst = max(worst, show(what, agent, agent, size, STRESS, fewer if rate < 1 else 1)[0])
    for conditions in (STRESS[:1], (*STRESS, *(f"more-{number}" for number in range(24)))):
        worst = max(worst, show("unchanged at 80%", Agent(0.8), Agent(0.8), SIZES[0], conditions, repeats)[0])

    small = SIZES[0]
    caught = show("97% to 80%", Agent(0.97), Agent(0.8), small, STRESS, repeats)[0]
    sharing = Agent(0.97, shares_replies=True), Agent(0.8, shares_replies=True)
    show("97% to 80%, shared replies", *sharing, small, STRESS, repeats)
    show("97% to 80%", Agent(0.97), Agent(0.8), small, STRESS[:1], repeats)
    show("97% to 40% in one condition", Agent(0.97), Agent(0.97, {"auth": 0.4}), small, STRESS, repeats)
    for size in SIZES[:2]:
        claimed = verdicts(Agent(0.97), Agent(0.97), size, STRESS, 21)[1]
        show(
            f"97%, less the {claimed:.0%} that it says it sees",
            Agent(0.97),
            Agent(0.97 - claimed),
            size,
            STRESS,
            repeats,
        )
    print(f"False failures at worst: {worst:.1%}. A drop from 97% to 80% is caught: {caught:.1%}.")
    return worst <= 0.05 and caught >= 0.9


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 200))
