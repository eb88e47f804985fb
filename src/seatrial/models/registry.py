"""From settings to a model. No provider's SDK is imported until a request needs it."""

from typing import Protocol

from seatrial.core.model import Model
from seatrial.core.task import Task
from seatrial.models.remote.anthropic_api import AnthropicApi
from seatrial.models.remote.api import Api
from seatrial.models.remote.model import RemoteModel
from seatrial.models.remote.ollama_api import OllamaApi
from seatrial.models.remote.openai_api import OpenAIApi
from seatrial.models.scripted.model import ScriptedProvider
from seatrial.models.settings import ModelSettings

_APIS: dict[str, type[Api]] = {"openai": OpenAIApi, "anthropic": AnthropicApi, "ollama": OllamaApi}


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
    return RemoteModel(_APIS[settings.provider](settings))
