"""A Python agent while it runs, as the hooks know it."""

from dataclasses import dataclass

from seatrial.core.current_call import request_scope
from seatrial.episode.running import RunningEpisode
from seatrial.gateway.inprocess.hooks import install_hooks
from seatrial.gateway.inprocess.model_detour import ModelDetour


@dataclass(frozen=True, slots=True)
class AgentScope:
    live: RunningEpisode
    models: ModelDetour | None  # None for an agent that counts its own tokens

    async def __aenter__(self) -> None:
        """Requests that this task makes from here on are the agent's."""
        install_hooks()
        running_agents[self.live] = self
        request_scope.set(self)

    async def __aexit__(self, *_: object) -> None:
        del running_agents[self.live]
        if self.models is not None:
            await self.models.release(self.live)


running_agents: dict[RunningEpisode, AgentScope] = {}
