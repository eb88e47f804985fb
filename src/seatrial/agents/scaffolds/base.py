"""What every scaffold is: an agent whose model calls Seatrial makes, and so can count."""

from abc import ABC, abstractmethod

from seatrial.agents.scaffolds.conversation import ModelConversation, ModelRefused
from seatrial.agents.scaffolds.settings import ScaffoldSettings
from seatrial.core.trace import Answer
from seatrial.episode.running import RunningEpisode
from seatrial.models.registry import connect


class Scaffold(ABC):
    metered = True
    isolated = True
    closing_s = 0.0
    has_subtasks = False

    def __init__(self, settings: ScaffoldSettings) -> None:
        self.settings = settings
        self.model = settings.model
        self.provider = connect(settings)

    async def run(self, live: RunningEpisode) -> Answer:
        model = self.provider.for_task(live.task)
        try:
            return await self.solve(ModelConversation(live, model, self.settings, has_subtasks=self.has_subtasks))
        except ModelRefused as refusal:
            return refusal.answer

    @abstractmethod
    async def solve(self, talk: ModelConversation) -> Answer: ...

    def preflight(self) -> None:
        self.provider.preflight()

    async def aclose(self) -> None:
        await self.provider.aclose()
