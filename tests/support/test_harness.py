import pytest
from support.harness import episode


async def asserts(env):
    assert await env.call("payments") == ["something"]


def asserts_in_a_thread(env):
    assert env.call_sync("payments") == ["something"]


async def expects_an_error(env):
    with pytest.raises(KeyError):
        await env.call("payments")


async def asserts_in_a_group(env):
    raise ExceptionGroup("several", [AssertionError("one")])


@pytest.mark.parametrize("agent", [asserts, asserts_in_a_thread, expects_an_error, asserts_in_a_group])
def test_an_agents_failed_assertion_fails_the_test(agent):
    with pytest.raises(AssertionError, match="inside the agent"):
        episode(agent)
    assert episode(agent, reraise=False).end == "crashed"


def test_any_other_exception_is_the_agents_crash():
    assert episode(lambda env: 1 / 0).end == "crashed"
