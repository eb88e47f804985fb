"""What agents share that reach their tools or their model through the gateway."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from time import monotonic
from typing import TYPE_CHECKING

from msgspec import DecodeError

from seatrial.agents.python import PythonAgent
from seatrial.core.condition import ErrorForm
from seatrial.core.errors import ServiceError
from seatrial.core.trace import Answer
from seatrial.core.values import as_text, from_json, is_number
from seatrial.episode.running import RunningEpisode
from seatrial.models.proxied import preflight
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.served import Served
    from seatrial.gateway.server import Gateway


class OutsideAgent(ABC):
    """An agent in another process, which reaches its episode through a gateway.

    One gateway serves all its episodes. It opens with the first, unless `listen` was called, and lasts until `aclose`.
    `_uses_proxy` only ever turns true.
    """

    isolated = True
    closing_s = 0.0

    def __init__(
        self, settings: ModelSettings | None, deliver: ErrorForm = "flagged", wait: bool | None = None
    ) -> None:
        self.settings = settings
        self.model = None if settings is None else settings.model
        self.metered = settings is not None
        self._deliver = deliver
        self._waits = settings is not None if wait is None else wait
        self._gateway: Gateway | None = None
        self._uses_proxy = False  # an earlier episode's requests reached the model proxy

    @abstractmethod
    async def converse(self, live: RunningEpisode, served: "Served") -> Answer: ...

    async def run(self, live: RunningEpisode) -> Answer:
        async with self.serving(live) as served:
            return await self.converse(live, served)

    def serving(self, live: RunningEpisode) -> AbstractAsyncContextManager["Served"]:
        if self._gateway is None:
            began = monotonic()
            self.listen()
            live.lifecycle.clock.held_up += monotonic() - began  # no part of the agent's latency
        assert self._gateway is not None
        if self._waits:
            live.offer_wait()
        return self._gateway.serving(live, self.token())

    def listen(self, port: int = 0) -> None:
        from seatrial.gateway.server import Gateway

        try:
            self._gateway = Gateway(self.settings, self._deliver, port)
        except OSError as error:
            raise ServiceError(f"the gateway can't listen on loopback: {error.strerror}") from None

    def check_model_was_asked(self, live: RunningEpisode, remedy: str) -> None:
        if self.settings is None or live.models.turns or live.models.was_reached:
            self._uses_proxy = True
            return
        # A fault may stop an agent before it needs its model, and that episode must stay in the score.
        if not (live.fault_counts.delivered and (self._uses_proxy or live.setup.recorded_turns)):
            raise ServiceError(
                f"the agent has the `model` {self.model}, but no request reached the model proxy, so whatever it spent "
                f"went uncounted. {remedy}, or take `model` away"
            )

    def token(self) -> str | None:
        """The secret part of the next episode's address, if it isn't to be a new one."""
        return None

    def preflight(self) -> None:
        if self.settings is not None:
            preflight(self.settings)

    async def aclose(self) -> None:
        gateway = self._gateway
        self._gateway = None
        if gateway is not None:
            await gateway.aclose()


class Proxied(OutsideAgent):
    """A Python agent, with a model proxy at its Env's addresses."""

    def __init__(self, agent: PythonAgent, settings: ModelSettings, wait: bool | None = None) -> None:
        super().__init__(settings, wait=wait)
        agent.use_model(settings)
        self._agent = agent

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        answer = await self._agent.run(live)
        self.check_model_was_asked(live, "Have it call the model over HTTP from this process")
        return answer

    async def aclose(self) -> None:
        await self._agent.aclose()
        await super().aclose()


def read_answer(output: str, live: RunningEpisode) -> Answer:
    """All of the output, unless it is a JSON object with `text`, or its last line is one."""
    output = output.removeprefix("\ufeff").strip()
    for candidate in (output.rpartition("\n")[2], output):
        try:
            said = from_json(candidate)
        except (DecodeError, UnicodeError, RecursionError):
            continue
        if not isinstance(said, dict) or "text" not in said:
            continue
        try:
            if not (said.get("confidence") is None or is_number(said["confidence"])):
                raise ValueError(f"confidence must be a number, not {said['confidence']!r}")
            return Answer(
                "" if said["text"] is None else as_text(said["text"]), said.get("claim"), said.get("confidence")
            )
        except ValueError as error:
            live.lifecycle.stop("crashed", f"the agent's answer is wrong: {error}")
    return Answer(output)
