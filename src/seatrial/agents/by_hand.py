"""Stands in for an agent that a person runs by hand. Its episodes share one address, so a client is set up once."""

import asyncio
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from seatrial.agents.command import variables
from seatrial.agents.outside import OutsideAgent, read_answer
from seatrial.core.condition import ErrorForm
from seatrial.core.trace import Answer
from seatrial.episode.running import RunningEpisode
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.served import Served


class ByHand(OutsideAgent):
    def __init__(
        self,
        opened: Callable[[RunningEpisode, dict[str, str]], None],
        settings: ModelSettings | None,
        deliver: ErrorForm,
        wait: bool | None,
    ) -> None:
        super().__init__(settings, deliver, wait)
        self.answers: asyncio.Queue[str] = asyncio.Queue()  # each ends an episode
        self._opened = opened
        self._token = secrets.token_urlsafe(24)

    def token(self) -> str:
        return self._token

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        self._opened(live, variables(served, self.settings))
        return read_answer(await self.answers.get(), live)
