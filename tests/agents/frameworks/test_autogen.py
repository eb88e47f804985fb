import pytest
from support import framework_cases as cases

from seatrial import World

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def make_tool():
    tools = pytest.importorskip("autogen_core.tools")
    return lambda function: tools.FunctionTool(function, "A tool.")


def test_the_example():
    assert cases.played_example("autogen") == {"baseline": cases.CLEAN, "lost-reply": cases.RECOVERED}


def test_awkward_schema():
    cases.check_awkward_schema("autogen")


@pytest.mark.parametrize("form", ["function", "tool"])
def test_wrapped_tools_keep_their_cancellation_token(make_tool, form, monkeypatch):
    from autogen_core import CancellationToken

    paid = []

    def pay(cents: int, cancellation_token: CancellationToken) -> dict:
        """Pays."""
        paid.append(type(cancellation_token))
        return {"id": len(paid)}

    world = World("w")
    tools = world.wrap([pay if form == "function" else make_tool(pay)], writes=["pay"])
    cases.check_wrapped(world, cases.example_with_tools("autogen", tools, monkeypatch), paid, CancellationToken)


def test_a_wrapped_tool_can_be_called_directly(make_tool):
    paid = []

    def pay(cents: int) -> None:
        paid.append(cents)

    world = World("w")
    world.wrap(make_tool(pay))
    cases.check_called_directly(world, paid)


def test_an_unwrapped_tool_is_noticed(make_tool, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("autogen", make_tool, monkeypatch)


def test_a_cut_call_is_no_unseen_tool():
    cases.check_cut_call_is_no_unseen_tool("autogen")
