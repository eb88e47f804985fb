"""What a run will spend: a few real clean episodes scaled up to its plan, or else a guess from its tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from seatrial.core.model import Usage
from seatrial.core.task import Task
from seatrial.core.trace import BASELINE, Episode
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
    calls: int | None  # None when its model is out of Seatrial's sight
    tokens: int | None
    cost: float | None  # None when the price is unknown too
    measured: int = 0  # how many real episodes it rests on


class _Guess(NamedTuple):
    calls: float
    input: float
    tokens: float


def forecast_spend(
    experiment: Experiment, models: Mapping[str, ModelSettings], clean: Sequence[Episode] = ()
) -> list[Forecast]:
    """It supposes two more steps under faults, and no shared replies. `clean` episodes set the scale of their agent."""
    whole = _guess(experiment, list(experiment.tasks), list(experiment.conditions), experiment.trials)
    forecasts = []
    for agent in experiment.agents:
        played = [each for each in clean if each.agent == agent and each.end != "errored"]
        if any(each.model_turns for each in played):
            forecasts.append(_scaled(experiment, agent, whole, played))
        else:
            forecasts.append(_guessed(experiment, agent, whole, models.get(agent)))
    return forecasts


def _scaled(experiment: Experiment, agent: str, whole: _Guess, played: list[Episode]) -> Forecast:
    """The guess only says how much larger the plan is than these episodes."""
    part = _guess(experiment, [each.task_id for each in played], [BASELINE], 1)
    times = whole.tokens / part.tokens
    tokens = [each.tokens for each in played if each.tokens is not None]
    costs = [
        each.cost - (each.tool_fees or 0) - (each.intervention_cost or 0) for each in played if each.cost is not None
    ]
    return Forecast(
        agent,
        experiment.agents[agent].model or played[0].model,
        experiment.planned // len(experiment.agents),
        round(sum(len(each.model_turns) for each in played) * whole.calls / part.calls),
        round(fmean(tokens) * len(played) * times) if tokens else None,
        fmean(costs) * len(played) * times if costs else None,
        len(played),
    )


def _guessed(experiment: Experiment, agent: str, whole: _Guess, settings: ModelSettings | None) -> Forecast:
    episodes = experiment.planned // len(experiment.agents)
    model = experiment.agents[agent].model
    if model is None:
        return Forecast(agent, None, episodes, None, None, None)
    if settings is None:
        return Forecast(agent, model, episodes, round(whole.calls), round(whole.tokens), None)
    preamble = len(settings.preamble) // CHARACTERS_PER_TOKEN
    calls = round(whole.calls * settings.requests_a_step)
    tokens = round((whole.tokens + preamble * whole.calls) * settings.requests_a_step)
    # Prices can rise with a request's size, so the mean request is priced, not the total.
    each = settings.cost(Usage(input=round(whole.input / whole.calls) + preamble, output=TOKENS_IN_A_REPLY))
    return Forecast(agent, model, episodes, calls, tokens, None if each is None else each * calls)


def _guess(experiment: Experiment, tasks: Sequence[str], conditions: Sequence[str], trials: int) -> _Guess:
    """It supposes that a model takes the solution's steps."""
    chosen = [experiment.conditions[name] for name in conditions]
    kinds = Counter((bool(each.all_faults()), experiment.stage(each).workload(each)) for each in chosen)
    weighted = [
        (trials * times * load.agents, request)
        for task in tasks
        for (stressed, load), times in kinds.items()
        for request in _requests(experiment, experiment.tasks[task], stressed, load)
    ]
    return _Guess(
        sum(weight for weight, _ in weighted),
        sum(weight * request.input for weight, request in weighted),
        sum(weight * request.total for weight, request in weighted),
    )


def _requests(experiment: Experiment, task: Task, stressed: bool, load: Workload) -> list[Usage]:
    tools = [tool.spec for tool in offered_tools(experiment.worlds[task.id], task).values()]
    opening = len(to_json([task.system, task.prompt, task.user, tools])) // CHARACTERS_PER_TOKEN
    extra_steps = STEPS_TO_RECOVER * stressed
    steps = min((len(task.solution_calls) or STEPS_WITHOUT_SOLUTION) + extra_steps, experiment.limits.steps)
    steps = load.steps or steps
    opening += load.tokens
    growth = TOKENS_IN_A_RESULT + TOKENS_IN_A_REPLY + load.tokens // steps
    return [Usage(input=opening + turn * growth, output=TOKENS_IN_A_REPLY) for turn in range(steps + 1)]
