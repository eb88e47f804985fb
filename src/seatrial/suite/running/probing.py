"""A few real clean episodes, which are not stored, to learn what a run will spend."""

import random
from itertools import cycle, islice

from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.jobs import Job
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import Options, budget_for, open_pool


def probe(suite: Suite, options: Options, each_agent: int) -> list[Episode]:
    """On different tasks, as far as there are any. Under a budget they run one at a time, and end when it does."""
    experiment = suite.experiment
    budget = budget_for(suite, options)
    suite.preflight()
    tasks = list(experiment.tasks)
    random.Random(experiment.seed).shuffle(tasks)
    jobs = [
        Job(agent, task, BASELINE, number // len(tasks))
        for number, task in enumerate(islice(cycle(tasks), each_agent))
        for agent in experiment.agents
    ]
    episodes = []
    with open_pool(suite, options) as pool:
        for batch in [[job] for job in jobs] if budget else [jobs]:
            if budget.exhausted:
                break
            for result in pool.run(batch):
                budget.charge(result)
                episodes.append(result.episode())
    return episodes
