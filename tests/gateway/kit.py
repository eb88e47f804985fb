"""One episode of the shop example, played in this process."""

import asyncio
from dataclasses import replace
from functools import cache
from pathlib import Path

from seatrial.agents.outside import OutsideAgent, Proxied
from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition, Limits
from seatrial.core.trace import Answer
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.engine.sitting import Watch
from seatrial.models.proxied import ProxySettings
from seatrial.store.codec import Packer
from seatrial.suite.conditions.loading import has_timed_faults
from seatrial.suite.load import Source, load_suite

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = EXAMPLES / "shop"


@cache
def shop():
    return load_suite(Source(SHOP / "suite.yaml")).experiment


class Deadline(Watch):
    def agent_started(self, live):
        asyncio.get_running_loop().call_later(live.course.limits.seconds, live.course.expire)


def episode(agent, *faults, baseline=None, task=None, trials=1, notice=False, **limits):
    """With several `trials`, the last."""
    condition = Condition.model_validate({"faults": faults, "notice": notice})
    limits = Limits(**{"seconds": 30, **limits})
    experiment = replace(shop(), agents={"a": agent}, limits=limits, offers_wait=has_timed_faults({"c": condition}))
    job = Job("a", "refund-A1", "c", 0)._replace(
        own_condition=condition,
        own_task=task and shop().tasks["refund-A1"].model_copy(update=task),
        recorded=baseline and Packer().pack(baseline),
    )

    async def whole():
        try:
            return [await play(experiment, job._replace(trial=n), Deadline()) for n in range(trials)][-1]
        finally:
            await agent.aclose()

    return asyncio.run(whole())


def proxied(function, model="scripted/careful", **settings):
    return Proxied(PythonAgent(function), ProxySettings(model=model, **settings))


class Caller(OutsideAgent):
    """Hands a coroutine the episode's addresses, as a command agent gets them."""

    def __init__(self, function, model=None, **settings):
        super().__init__(model and ProxySettings(model=model), **settings)
        self._function = function

    async def converse(self, live, served):
        return await self._function(served) or Answer("")


def finished(episode):
    """An agent's own failed assertion shows as its crash."""
    assert episode.end == "finished", episode.error
    return episode
