import pytest
from support import framework_cases as cases
from support.harness import episode
from worlds.loopback import ChatServer

from seatrial import World, smolagents_tools
from seatrial.worlds.wrapping.discovery import tools_inside

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def smolagents():
    return pytest.importorskip("smolagents")


@pytest.fixture(params=["decorated", "subclass"])
def paying(request, smolagents):
    paid = []

    @smolagents.tool
    def pay(cents: int) -> dict:
        """Pays.

        Args:
            cents: How much.
        """
        paid.append("ready")
        return {"id": len(paid)}

    class Pay(smolagents.Tool):
        name, description, output_type = "pay", "Pays.", "string"
        inputs = {"cents": {"type": "integer", "description": "How much."}}

        def setup(self):
            self.bank = "ready"

        def forward(self, cents: int):
            paid.append(self.bank)
            return {"id": len(paid)}

    return pay if request.param == "decorated" else Pay(), paid


def test_the_example(tmp_path):
    assert cases.example_outcomes("smolagents", tmp_path) == {"baseline": cases.CLEAN, "lost-reply": cases.RECOVERED}


def test_awkward_schema():
    cases.check_awkward_schema("smolagents")


def test_wrapped_tools(smolagents, paying):
    (pay, paid), world = paying, World("w")
    tools = world.wrap([pay], writes=["pay"])

    def agent(env):
        model = smolagents.OpenAIModel("any", api_base=env.openai_base_url, api_key="none")
        return str(smolagents.ToolCallingAgent(tools, model).run(env.prompt))

    cases.check_wrapped(world, agent, paid, "ready")


def test_a_wrapped_tool_can_be_called_directly(smolagents, paying):
    (pay, paid), world = paying, World("w")
    world.wrap(tools_inside(smolagents.ToolCallingAgent([pay], smolagents.Model())))
    assert list(world.tools) == ["pay"]
    cases.check_called_directly(world, paid)


@pytest.mark.parametrize("adapted", [False, True])
def test_a_code_agent_meets_faults_from_its_own_thread(smolagents, paying, adapted):
    (pay, paid), world = paying, World("w")
    wrapped = world.wrap([pay])
    code = "<code>\ntry:\n    pay(5)\nexcept Exception:\n    final_answer(pay(cents=6))\n</code>"

    def agent(env):
        model = smolagents.OpenAIModel("any", api_base=server.url, api_key="none")
        return str(smolagents.CodeAgent(smolagents_tools(env) if adapted else wrapped, model).run(env.prompt))

    with ChatServer(lambda request: code) as server:
        played = episode(agent, [{"kind": "server_error"}], world=world, checks=[{"answer": "ok"}])
    assert [(step.args, step.status) for step in played.steps] == [({"cents": 5}, 500), ({"cents": 6}, 200)]
    assert (played.answer, len(paid)) == ("{'id': 1}", 1)


def test_an_unwrapped_tool_is_noticed(smolagents, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("smolagents", smolagents.tool, monkeypatch)
