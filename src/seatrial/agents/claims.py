"""Reads a claim from the plain answer of an agent that makes none, so that false success can be found."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from seatrial.core.errors import ServiceError
from seatrial.core.trace import Answer
from seatrial.episode.running import Agent, RunningEpisode


class ClaimReader:
    def __init__(self, agent: Agent, read: Callable[[str], Any]) -> None:
        self.model = agent.model
        self.metered = agent.metered
        self._agent = agent
        self._read = read

    async def run(self, live: RunningEpisode) -> Answer:
        answer = await self._agent.run(live)
        if answer.claim is not None:
            return answer
        try:
            claim = self._read(answer.text)
            return replace(answer, claim=await claim if inspect.isawaitable(claim) else claim)
        except Exception as error:
            raise ServiceError(f"the claim couldn't be read: {type(error).__name__}: {error}") from error

    def preflight(self) -> None:
        self._agent.preflight()

    async def aclose(self) -> None:
        await self._agent.aclose()
