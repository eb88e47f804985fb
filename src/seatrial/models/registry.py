"""From settings to a model."""

from typing import Protocol

from seatrial.core.model import Model
from seatrial.core.task import Task
from seatrial.models.remote import RemoteModel
from seatrial.models.scripted.model import ScriptedProvider
from seatrial.models.servers import SERVERS
from seatrial.models.settings import ModelSettings


class Provider(Protocol):
    def for_task(self, task: Task) -> Model:
        """The model for one episode."""

    def preflight(self) -> None:
        """Spends nothing. Raises InputError for a wrong key, model or address, and ModelError for a failing server."""

    async def aclose(self) -> None:
        """Closes open connections. A later request opens new ones."""


def connect(settings: ModelSettings) -> Provider:
    if settings.scripted:
        return ScriptedProvider(settings.model_name)
    return RemoteModel(SERVERS[settings.provider](settings))
