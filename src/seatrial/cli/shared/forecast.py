"""What a person sees before a run: its size, its likely cost, and whether it can pass its gate."""

from seatrial.core.task import PlayedUser
from seatrial.core.text import count, printable
from seatrial.engine.forecast import forecast_spend
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import models


def forecast(suite: Suite) -> str:
    experiment = suite.experiment
    parts = {"agent": experiment.agents, "task": experiment.tasks, "condition": experiment.conditions}
    counts = [(len(names), noun) for noun, names in parts.items()] + [(experiment.trials, "trial")]
    product = " x ".join(count(size, noun) for size, noun in counts)
    lines, guessed = [f"{experiment.planned:,} episodes: {product}"], False
    for each in forecast_spend(experiment, models(suite)):
        if each.model is None:
            spend = "cost unknown, since Seatrial doesn't see its model"
        elif each.model.startswith("scripted/"):
            spend = "no cost, since its model is scripted"
        else:
            cost = f"${each.cost:,.2f}" if each.cost is not None else f"the price of {each.model} is unknown"
            spend, guessed = f"about {each.tokens:,} tokens, {cost}", True
        lines.append(f"  {each.agent}: {each.episodes:,} episodes, {spend}")
    if guessed:
        lines.append("This is a rough estimate from each task's prompt, tools and solution. --max-cost sets a limit.")
    if others := _other_models(suite):
        lines.append(f"This leaves out what is spent on {' and '.join(others)}.")
    return printable("\n".join([*lines, *gate_warnings(suite)]))


def _other_models(suite: Suite) -> list[str]:
    judges, tasks = suite.experiment.judges, suite.experiment.tasks.values()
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
