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


def played_example(name):
    """The same for its first task, in this process, which spares a worker's import of the framework."""
    suite = load_suite(SuiteSource(EXAMPLE, agents=[name]))
    episodes = {condition: harness.played(suite, condition=condition) for condition in suite.experiment.conditions}
    return {key: {(each.end, each.success, " ".join(harness.tools_of(each)))} for key, each in episodes.items()}


CLEAN = {("finished", True, "get_order refund close_order")}
RECOVERED = {("finished", True, "get_order refund list_refunds close_order")}
CRASHED = {("crashed", False, "get_order refund")}


def scripted(world, agent, solution=PAY_FIVE, faults=(), checks=({"called": "pay"},), policy="retry", **task):
    """One episode of a function of `env`, with a scripted model behind the proxy."""
    agent = proxied(agent, f"scripted/{policy}")
    return harness.episode(agent, faults, world=world, prompt="Pay", checks=list(checks), solution=solution, **task)


def example_agent(name):
    return load_suite(SuiteSource(EXAMPLE, agents=[name])).experiment.agents[name]._agent._function


def example_with_tools(name, tools, monkeypatch):
    """The example's agent, holding these tools in place of the episode's."""
    agent = example_agent(name)
    monkeypatch.setitem(agent.__globals__, f"{name.replace('-', '_')}_tools", lambda env: tools)
    return agent


def check_cut_call_is_no_unseen_tool(name):
    """The framework can't read the arguments, so the call has a result and no step."""
    cut = {"kind": "truncated_arguments", "call": 2}
    agent = proxied(example_agent(name), "scripted/careful")
    episode = harness.shop_episode(agent, cut)
    assert (episode.success, episode.faults_delivered, episode.untested_tools) == (True, 1, [])


def check_unwrapped_tool_is_noticed(name, make_tool, monkeypatch):
    """With no sight of the model's requests. `make_tool` makes a function into the framework's tool."""
    monkeypatch.setattr("seatrial.episode.model_pipeline.ModelPipeline.write_down", lambda *_, **__: None)

    def look() -> str:
        """Looks."""
        return "owed"

    def pay(cents: int) -> str:
        """Pays.

        Args:
            cents: How much.
        """
        return "paid"

    for pay_is_wrapped, untested in ((False, ["pay"]), (True, [])):
        world = World("w")
        wrapped = world.wrap([make_tool(look), make_tool(pay)])
        tools = wrapped if pay_is_wrapped else [wrapped[0], make_tool(pay)]
        episode = scripted(world, example_with_tools(name, tools, monkeypatch), [{"tool": "look"}, *PAY_FIVE])
        assert (episode.end, episode.transcript) == ("finished", None), episode.error
        assert episode.untested_tools == untested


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
    episode = scripted(world, example_agent(name), [{"tool": "pay", "args": args}])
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
    episode = harness.episode(lambda env: env.call_sync("pay", {"cents": 7}), world=world, checks=[{"called": "pay"}])
    assert episode.success, episode.error or episode.steps
    assert len(paid) == 1
