"""What a person sees before a run: its size, its likely cost, and whether it can pass its gate."""

from collections.abc import Sequence

from seatrial.cli.shared.exits import say
from seatrial.core.errors import InputError, ServiceError
from seatrial.core.task import PlayedUser
from seatrial.core.text import count, safe
from seatrial.core.trace import Episode
from seatrial.engine.forecast import Forecast, forecast_spend
from seatrial.metrics.display import number
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import Options, budget_for, models
from seatrial.suite.running.probing import probe


def dry_run(suite: Suite, options: Options, each_agent: int) -> str:
    """The forecast from `each_agent` real clean episodes, where they can be run without touching anything real."""
    budget_for(suite, options)  # a limit that can't be kept is bad input, whether or not anything runs
    clean: list[Episode] = []
    if each_agent and suite.experiment.shared_worlds:
        say("No episode is run, since episodes would use a real backend, and a dry run must change nothing real.")
    elif each_agent:
        say(f"Running {count(each_agent, 'clean episode')} for each agent, to measure it. --probe 0 runs none.")
        try:
            clean = probe(suite, options, each_agent)
        except (InputError, ServiceError) as error:
            say(f"Warning: no episode could be run: {error}")
    for episode in {each.agent: each for each in clean if each.end != "finished"}.values():
        headline = (episode.error or episode.end).strip().partition("\n")[0]
        say(f"Warning: an episode of {episode.agent} didn't finish: {headline}")
    return forecast(suite, clean, has_earlier=options.against is not None)


def forecast(suite: Suite, clean: Sequence[Episode] = (), has_earlier: bool = False) -> str:
    experiment = suite.experiment
    parts = {"agent": experiment.agents, "task": experiment.tasks, "condition": experiment.conditions}
    counts = [(len(names), noun) for noun, names in parts.items()] + [(experiment.trials, "trial")]
    lines = [f"{experiment.planned:,} episodes: {' x '.join(count(size, noun) for size, noun in counts)}"]
    forecasts = forecast_spend(experiment, models(suite), clean)
    lines += [f"  {each.agent}: {each.episodes:,} episodes, {_spend(each)}" for each in forecasts]
    if any(each.calls is not None and not _is_scripted(each) for each in forecasts):
        lines.append("Faults are taken to add two steps. Shared replies will save some. --max-cost sets a limit.")
    if others := _other_models(suite):
        lines.append(f"This leaves out what is spent on {' and '.join(others)}.")
    return safe("\n".join([*lines, *gate_warnings(suite, has_earlier)]))


def _is_scripted(each: Forecast) -> bool:
    return (each.model or "").startswith("scripted/")


def _spend(each: Forecast) -> str:
    if each.calls is None:
        return "cost unknown, since Seatrial doesn't see its model"
    calls = count(each.calls, "model call")
    if _is_scripted(each):
        return f"roughly {calls}, and no cost, since its model is scripted"
    tokens = "an unknown number of tokens" if each.tokens is None else f"about {each.tokens:,} tokens"
    cost = f"the price of {each.model or 'its model'} is unknown" if each.cost is None else number(each.cost, "dollars")
    basis = "guessed from each task's prompt, tools and solution"
    if each.measured:
        basis = f"from {count(each.measured, 'real clean episode')}"
    return f"roughly {calls}, {tokens}, {cost} ({basis})"


def _other_models(suite: Suite) -> list[str]:
    judges = suite.experiment.judges
    tasks = suite.experiment.tasks.values()
    asked = {
        "the judge": judges.judge is not None,
        "asking for confidence": bool(judges.confidence),
        "playing the user": any(isinstance(task.user, PlayedUser) for task in tasks),
    }
    return [purpose for purpose, is_asked in asked.items() if is_asked]


def gate_warnings(suite: Suite, has_earlier: bool = False) -> list[str]:
    if not suite.spec.gate:
        return []
    from seatrial.gates.power import too_small

    return list(too_small(suite.spec.gate, len(suite.experiment.tasks), suite.experiment.trials, has_earlier))
