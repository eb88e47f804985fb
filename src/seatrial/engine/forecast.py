"""A rough guess at what a run will spend, made without calling any model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from seatrial.core.condition import Condition
from seatrial.core.model import Usage
from seatrial.core.task import Task
from seatrial.core.values import to_json
from seatrial.engine.experiment import Experiment, Workload, offered_tools
from seatrial.models.settings import ModelSettings

CHARACTERS_PER_TOKEN = 4
TOKENS_IN_A_RESULT = 150
TOKENS_IN_A_REPLY = 60
STEPS_WITHOUT_SOLUTION = 5
STEPS_TO_RECOVER = 2


@dataclass(frozen=True)
class Forecast:
    agent: str
    model: str | None
    episodes: int
    tokens: int | None  # None when its model is out of Seatrial's sight
    cost: float | None  # None when the price is unknown too


def forecast_spend(experiment: Experiment, models: Mapping[str, ModelSettings]) -> list[Forecast]:
    """It supposes that a model takes the solution's steps, and two more under faults. Sharing and caching save some."""
    episodes = experiment.planned // len(experiment.agents)
    kinds = Counter(
        (_is_stressed(each), experiment.stage(each).workload(each)) for each in experiment.conditions.values()
    )
    guesses = [
        (times * load.agents, _requests(experiment, task, stressed, load))
        for task in experiment.tasks.values()
        for (stressed, load), times in kinds.items()
    ]
    repeats = experiment.trials
    tokens = round(repeats * sum(weight * request.total for weight, requests in guesses for request in requests))
    count = sum(weight * len(requests) for weight, requests in guesses)
    # Prices can rise with a request's size, so the mean request is priced, not the total.
    mean_input = sum(weight * request.input for weight, requests in guesses for request in requests) / count

    estimates = []
    for name, agent in experiment.agents.items():
        preamble = len(models[name].preamble) // CHARACTERS_PER_TOKEN if name in models else 0
        mean = Usage(input=round(mean_input) + preamble, output=TOKENS_IN_A_REPLY)
        each = models[name].cost(mean) if name in models else None
        times = models[name].requests_a_step if name in models else 1
        cost = None if each is None else each * count * repeats * times
        total = None if agent.model is None else (tokens + preamble * count * repeats) * times
        estimates.append(Forecast(name, agent.model, episodes, total, cost))
    return estimates


def _is_stressed(condition: Condition) -> bool:
    return bool(condition.all_faults())


def _requests(experiment: Experiment, task: Task, stressed: bool, load: Workload) -> list[Usage]:
    tools = [tool.spec for tool in offered_tools(experiment.worlds[task.id], task).values()]
    opening = len(to_json([task.system, task.prompt, task.user, tools])) // CHARACTERS_PER_TOKEN
    extra_steps = STEPS_TO_RECOVER * stressed
    steps = min((len(task.solution_calls) or STEPS_WITHOUT_SOLUTION) + extra_steps, experiment.limits.steps)
    steps = load.steps or steps
    opening += load.tokens
    growth = TOKENS_IN_A_RESULT + TOKENS_IN_A_REPLY + load.tokens // steps
    return [Usage(input=opening + turn * growth, output=TOKENS_IN_A_REPLY) for turn in range(steps + 1)]
