"""The model of an agent that makes its own requests, which Seatrial only passes on."""

import os
import socket
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies

from pydantic import Field, model_validator

from seatrial.core.errors import InputError
from seatrial.core.spec import wrong_key
from seatrial.models.remote import RemoteModel
from seatrial.models.servers import SERVERS
from seatrial.models.settings import LOOPBACK_NAMES, ModelSettings

__all__ = ["ANY_MODEL", "LOOPBACK_NAMES", "ProxySettings", "check_reachable", "preflight", "server_address"]

ANY_MODEL = "*"


class ProxySettings(ModelSettings):
    model: str = Field(description="provider/name. With `*` as the name, each request keeps the model it asks for.")

    @model_validator(mode="after")
    def _leaves_the_client_alone(self) -> Self:
        if "timeout" in self.model_fields_set:
            raise wrong_key("timeout", "this agent's own client decides how long to wait, so it takes no `timeout`")
        if self.api is not None:
            raise wrong_key("api", "this agent's own client chooses the protocol, so it takes no `api`")
        return self


def server_address(settings: ModelSettings, protocol: str) -> str:
    """Where requests in that provider's protocol go, up to and including the /v1."""
    if settings.provider == "ollama":
        return SERVERS["ollama"](settings).url("v1")
    address = SERVERS[protocol](settings).address
    if settings.api_version:
        return f"{address.removesuffix('/openai')}/openai"
    written_for = settings.provider if settings.base_url else protocol
    return address if written_for == "openai" else f"{address.removesuffix('/v1')}/v1"


def preflight(settings: ModelSettings) -> None:
    """The agent may keep its key where Seatrial can't see it. Then only the address can be checked."""
    if settings.scripted:
        return
    server = SERVERS[settings.provider](settings)
    if settings.api_key_env:
        server.key()
    if settings.model_name != ANY_MODEL and (settings.provider == "ollama" or os.environ.get(server.key_variable)):
        RemoteModel(server).preflight()
    else:
        check_reachable(server_address(settings, settings.provider), settings.model)


def check_reachable(url: str, what: str) -> None:
    parts = urlsplit(url)
    if parts.hostname not in LOOPBACK_NAMES and not getproxies().keys().isdisjoint((parts.scheme, "all")):
        return
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 10).close()
    except OSError as error:
        raise InputError(f"can't reach {what} at {url} ({error.strerror or error}); is it running there?") from None
