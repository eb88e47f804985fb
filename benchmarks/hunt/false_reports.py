"""How often a hunt reports a case against a flaky agent that faults don't hurt. The promise is under 1%.

    python benchmarks/hunt/false_reports.py [--hunts 500] [--budget 30]

Exits 1 if the reports are too many for a rate of 1% to explain.
"""

import argparse
import sys
from pathlib import Path

from run import OwnProcess, heading, new_lab, row
from scipy.stats import binomtest

from seatrial.hunt.choices import FaultChoices
from seatrial.hunt.evidence import FALSE_ALARM
from seatrial.hunt.search.loop import Hunt
from seatrial.suite.load import SuiteSource, load_suite


def is_reported(pool: OwnProcess, agent: str, seed: int, budget: int) -> bool:
    return next(Hunt(new_lab(pool, agent, seed, budget), FaultChoices(), seed).cases(), None) is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hunts", type=int, default=500, help="of each agent")
    parser.add_argument("--budget", type=int, default=30)
    args = parser.parse_args()
    pool = OwnProcess(load_suite(SuiteSource(Path(__file__).parent / "zoo" / "flaky.yaml")).experiment)
    reports = 0
    heading("Agent", "Hunts", "False reports")
    for agent in pool.experiment.agents:
        reported = sum(is_reported(pool, agent, seed, args.budget) for seed in range(args.hunts))
        row(agent, args.hunts, reported)
        reports += reported
    hunts = args.hunts * len(pool.experiment.agents)
    low, high = binomtest(reports, hunts).proportion_ci()
    print(f"\n{reports} of {hunts:,}: {reports / hunts:.2%} (95% interval {low:.2%} to {high:.2%})")
    return int(low > FALSE_ALARM)


if __name__ == "__main__":
    sys.exit(main())
