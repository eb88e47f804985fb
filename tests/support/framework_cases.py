"""What must hold for every framework: its adapter, and its own tools when they are wrapped."""

from typing import Literal

from pydantic import BaseModel
from support import harness
from support.harness import ROOT, kinds, proxied

from seatrial import World, run
from seatrial.suite.load import SuiteSource, load_suite

EXAMPLE = ROOT / "examples" / "frameworks" / "suite.yaml"
LOST_REPLY = {"kind": "timeout", "tool": "pay", "when": "after"}
PAY_FIVE = [{"tool": "pay", "args": {"cents": 5}}]


def example_outcomes(name, out):
    """By condition: how its three tasks ended, in real workers."""
    outcomes = {}
    for each in run(EXAMPLE, out, agents=[name]).episodes():
        outcome = each.end, each.success, " ".join(step.tool for step in each.steps)
        outcomes.setdefault(each.condition, set()).add(outcome)
    return outcomes


CLEAN = {("finished", True, "get_order refund close_order")}
RECOVERED = {("finished", True, "get_order refund list_refunds close_order")}
CRASHED = {("crashed", False, "get_order refund")}


def scripted(world, agent, solution=PAY_FIVE, faults=(), checks=({"called": "pay"},), policy="retry", **task):
    """One episode of a function of `env`, with a scripted model behind the proxy."""
    agent = proxied(agent, f"scripted/{policy}")
    return harness.episode(agent, faults, world=world, prompt="Pay", checks=list(checks), solution=solution, **task)


class Line(BaseModel):
    sku: str
    count: int = 1


def check_awkward_schema(name):
    """Nested, optional and oddly named arguments reach the world as the model wrote them, and `[]` comes back."""
    world = World("w")

    @world.tool
    def pay(
        _, lines: list[Line], config: dict, schema: str, by: Literal["card", "cash"] = "card", note: str | None = None
    ):
        """Pays."""
        return []

    args = {"lines": [{"sku": "a", "count": 2}], "config": {"x": 1}, "schema": "v1"}
    function = load_suite(SuiteSource(EXAMPLE, agents=[name])).experiment.agents[name]._agent._function
    episode = scripted(world, function, [{"tool": "pay", "args": args}])
    assert episode.success, episode.error
    assert [(step.args, step.result) for step in episode.steps] == [(args, [])]


def check_wrapped(world, agent, paid, passed_along):
    """`agent` has wrapped tools of its own, and goes on after an error. `pay` appends to `paid`."""
    assert list(world.tools["pay"].spec.parameters["properties"]) == ["cents"]
    episode = scripted(world, agent, faults=[LOST_REPLY])
    assert episode.end == "finished", episode.error
    steps = [(step.args, step.status) for step in episode.steps]
    assert steps == [({"cents": 5}, 504), ({"cents": 5}, 200)], (steps, episode.answer)
    assert (kinds(episode), paid) == (["duplicate_write"], [passed_along] * 2)


def check_called_directly(world, paid):
    """A check, or a built-in agent, calls the tool with no framework around it."""
    episode = scripted(world, lambda env: env.call_sync("pay", {"cents": 7}))
    assert episode.success, episode.error or episode.steps
    assert len(paid) == 1
