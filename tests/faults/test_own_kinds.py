"""A kind that a user registers with `@fault`."""

import pytest
from support.harness import episode, kinds

from seatrial import ToolError, fault
from seatrial.faults.registry import KINDS
from seatrial.hunt.choices import MODEL, FaultChoices, UnplacedFault, placed

FAMILIES = sorted({kind.family for kind in KINDS.values() if kind.built_in} | {"custom"})


@pytest.fixture
def register(monkeypatch):
    for name in [name for name, kind in KINDS.items() if not kind.built_in]:  # other tests' own
        monkeypatch.delitem(KINDS, name)

    def add(status, family="custom"):
        @fault(family=family)
        def link_down(call):
            raise ToolError("The link is down.", status=status)

    yield add
    del KINDS["link_down"]


async def retries(env):
    try:
        await env.call("pay", {"cents": 5})
    except ToolError:
        await env.call("pay", {"cents": 5})


@pytest.mark.parametrize("family", FAMILIES)
def test_it_is_a_tool_fault_whatever_its_family(family, register):
    register(502, family)
    played = episode(retries, [{"kind": "link_down"}])
    assert (played.success, played.fault_families) == (True, {"link_down": family})
    assert [(step.fault, step.status) for step in played.steps] == [("link_down", 502), (None, 200)]
    choices = FaultChoices([family])
    assert UnplacedFault("link_down") in choices.on("pay", writes=False)
    assert UnplacedFault("link_down") not in choices.on(MODEL, writes=False)


@pytest.mark.parametrize("status", [408, 500, 502, 504])
def test_a_hunt_tries_it_after_a_write_as_a_lost_reply(status, register):
    register(status)
    lost = UnplacedFault("link_down", after=True)
    assert FaultChoices(["custom"]).on("pay", writes=True) == [
        lost,
        UnplacedFault("link_down"),
    ]
    assert "duplicate_write" in kinds(episode(retries, [placed(lost, "pay", 1)]))


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_hunt_never_puts_a_refusal_after_a_write(status, register):
    """A sound agent believes that a refused call did nothing, and would be blamed for its retry."""
    register(status)
    assert FaultChoices(["custom"]).on("pay", writes=True) == [UnplacedFault("link_down")]
