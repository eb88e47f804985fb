"""The model of an agent that makes its own requests, which Seatrial only passes on."""

import os
import socket
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies

from pydantic import Field, model_validator

from seatrial.core.errors import InputError
from seatrial.core.spec import wrong_key
from seatrial.models.remote.anthropic_api import AnthropicApi
from seatrial.models.remote.api import Api
from seatrial.models.remote.model import RemoteModel
from seatrial.models.remote.ollama_api import OllamaApi
from seatrial.models.remote.openai_api import OpenAIApi
from seatrial.models.settings import ModelSettings

ANY_MODEL = "*"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

_APIS: dict[str, type[Api]] = {"openai": OpenAIApi, "anthropic": AnthropicApi, "ollama": OllamaApi}
_OLLAMA_PORT = 11434


class ProxySettings(ModelSettings):
    model: str = Field(description="provider/name. With `*` as the name, each request keeps the model it asks for.")

    @model_validator(mode="after")
    def _leaves_the_client_alone(self) -> Self:
        if "timeout" in self.model_fields_set:
            raise wrong_key("timeout", "this agent's own client decides how long to wait, so it takes no `timeout`")
        return self


def server_address(settings: ModelSettings, protocol: str) -> str:
    """Where requests in that provider's protocol go, up to and including the /v1."""
    if settings.provider == "ollama":
        address = OllamaApi(settings).address.removesuffix("/v1").removesuffix("/api")
        if "://" not in address:  # OLLAMA_HOST is often a bare host
            address = f"http://{address}" if ":" in address else f"http://{address}:{_OLLAMA_PORT}"
        return f"{address}/v1"
    address = _APIS[protocol](settings).address
    if settings.api_version:
        return f"{address.removesuffix('/openai')}/openai"
    written_for = settings.provider if settings.base_url else protocol
    return address if written_for == "openai" else f"{address.removesuffix('/v1')}/v1"


def preflight(settings: ModelSettings) -> None:
    """The agent may keep its key where Seatrial can't see it. Then only the address can be checked."""
    if settings.scripted:
        return
    api = _APIS[settings.provider](settings)
    if settings.api_key_env:
        api.key()
    if settings.model_name != ANY_MODEL and (settings.provider == "ollama" or os.environ.get(api.key_variable)):
        RemoteModel(api).preflight()
    else:
        check_reachable(server_address(settings, settings.provider), settings.model)


def check_reachable(url: str, what: str) -> None:
    parts = urlsplit(url)
    if parts.hostname not in LOOPBACK_NAMES and parts.scheme in getproxies():
        return
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 10).close()
    except OSError as error:
        raise InputError(f"can't reach {what} at {url} ({error.strerror or error}); is it running there?") from None
