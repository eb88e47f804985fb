"""What every scaffold is: an agent whose model calls Seatrial makes, and so can count."""

from abc import ABC, abstractmethod

from seatrial.agents.scaffolds.settings import ScaffoldSettings
from seatrial.core.trace import Answer
from seatrial.episode.live import LiveEpisode
from seatrial.models.registry import connect


class Scaffold(ABC):
    metered = True

    def __init__(self, settings: ScaffoldSettings) -> None:
        self.settings = settings
        self.model = settings.model
        self.provider = connect(settings)

    @abstractmethod
    async def run(self, live: LiveEpisode) -> Answer: ...

    def preflight(self) -> None:
        self.provider.preflight()

    async def aclose(self) -> None:
        await self.provider.aclose()
