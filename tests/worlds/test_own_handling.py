"""Wrapped tools that make no HTTP request, and retry or catch a fault's exception themselves."""

import pytest
from support.harness import episode, finished

from seatrial import World
from seatrial.metrics.coverage import AgentCoverage

LEDGER = []
LOST = {"kind": "timeout", "when": "after"}


def post(cents):
    LEDGER.append(cents)


def plain(cents: int):
    try:
        cents = int(cents)
    except Exception:
        return "not a number"
    return post(cents)


def each_item(cents: int):
    for part in [cents]:
        try:
            post(part)
        except KeyError:
            continue


def retries(cents: int):
    for _ in range(3):
        try:
            return post(cents)
        except OSError:
            pass
    raise TimeoutError


def retries_in_a_helper(cents: int):
    return retries(cents)


def handles(cents: int):
    try:
        post(cents)
        return "paid"
    except Exception as error:
        return type(error).__name__


async def handles_async(cents: int):
    try:
        return post(cents)
    except TimeoutError:
        return "TimeoutError"


def retries_and_never_raises(cents: int):
    try:
        return post(cents)
    except TimeoutError:
        return post(cents)


def played(tool, fault=LOST, **traits):
    LEDGER.clear()
    world = World("w", lambda: LEDGER)
    wrapped = world.wrap(tool, errors={"timeout": TimeoutError}, **traits)

    async def agent(env):
        try:
            result = wrapped(500)
            return await result if tool is handles_async else result
        except TimeoutError:
            return "raised"

    return episode(agent, [fault], world=world, checks=[{"answer": "paid"}])


@pytest.mark.parametrize("tool", [plain, each_item])
def test_a_tool_that_lets_the_error_out_is_tested_above(tool):
    result = finished(played(tool))
    assert (result.answer, result.untested_handling, LEDGER) == ("raised", [], [500])


@pytest.mark.parametrize("tool", [retries, retries_in_a_helper])
def test_retries_that_no_fault_could_reach_withhold_every_pass(tool):
    coverage = AgentCoverage("agent")
    coverage.note(finished(played(tool)))
    gap = next(each for each in coverage.untested() if each.kind == "untested_handling")
    assert (gap.names, gap.withholds) == ([tool.__name__], "every gate")
    assert played(tool, idempotent=[tool.__name__]).untested_handling == []


@pytest.mark.parametrize("tool", [handles, handles_async])
@pytest.mark.parametrize(("when", "ledger"), [("after", [500]), ("before", [])])
def test_the_tools_own_except_runs(tool, when, ledger):
    result = finished(played(tool, LOST | {"when": when}))
    assert (result.answer, result.untested_handling, LEDGER) == ("TimeoutError", [], ledger)


def test_an_exception_that_a_tool_cannot_raise_is_held_back():
    result = finished(played(retries_and_never_raises))
    assert (result.faults_delivered, result.untested_handling, LEDGER) == (0, ["retries_and_never_raises"], [500])
    assert played(retries_and_never_raises, LOST | {"lasts": "forever"}).end == "errored"
