"""The tokens that a first case costs, for the hunt and for random injection. The zoo's agents have no model.

    python benchmarks/hunt/tokens.py [--seeds 10]

The models are scripted, and their tokens are estimated from the length of each request and reply. A reply that is
shared from an earlier episode costs nothing.
"""

import argparse
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median

from run import OwnProcess, figure, first_case, heading, new_lab, random_injection, row

from seatrial.hunt.choices import FaultChoices
from seatrial.hunt.search.loop import Hunt
from seatrial.suite.load import SuiteSource, load_suite

_RANDOM_RATE = 0.5  # its best on the zoo


def spending(pool: OwnProcess, agent: str, seed: int, at_random: bool) -> tuple[float, float]:
    """Episodes and tokens."""
    runner = new_lab(pool, agent, seed)
    hunt = Hunt(runner, FaultChoices(), seed)
    found = first_case(runner, random_injection(runner, _RANDOM_RATE, seed, inf) if at_random else hunt.cases())
    return found.episodes, runner.money.tokens if found.case else inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    suite = load_suite(SuiteSource(Path(__file__).parent / "scripted.yaml"))
    pool = OwnProcess(replace(suite.experiment, offers_wait=True))
    heading("Scripted model", "Method", "Median episodes", "Median tokens")
    for agent in pool.experiment.agents:
        for method in ("Hunt", "Random injection"):
            episodes, tokens = zip(*(spending(pool, agent, seed, method != "Hunt") for seed in seeds), strict=True)
            row(agent, method, figure(median(episodes)), f"{median(tokens):,.0f}")


if __name__ == "__main__":
    main()
