"""Addresses that stay the same from episode to episode, for a service that reads its configuration once."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING

from yarl import URL

from seatrial.agents.command import Launch, variables, without_http_proxy
from seatrial.core.errors import ServiceError
from seatrial.models.settings import ModelSettings
from seatrial.worlds.http.source import HttpSource

if TYPE_CHECKING:
    from seatrial.gateway.backend.model_traffic import ModelServers
    from seatrial.gateway.backend.ports import LastingPorts
    from seatrial.gateway.served import Served

_KNOWN_PATH = "seatrial"


class FixedAddresses:
    """The gateway's, and the proxy's if there is a backend or a model. Its ports open with the first episode."""

    def __init__(self, gateway_port: int | None, backends: Sequence[HttpSource], ports: Mapping[URL, int]) -> None:
        """`ports` are for the backends, by origin. Any port that isn't given is chosen freely."""
        self.gateway_port = gateway_port or 0
        self.token = secrets.token_urlsafe(24) if gateway_port is None else _KNOWN_PATH
        self.backends = backends
        self._wanted = ports
        self._ports: LastingPorts | None = None
        self._model_servers: ModelServers | None = None
        self._files: TemporaryDirectory[str] | None = None

    @asynccontextmanager
    async def leading_to(self, served: "Served", settings: ModelSettings | None) -> AsyncIterator[None]:
        """Inside this block, requests to the backends and the model are that episode's."""
        if not self.backends and settings is None:
            yield
            return
        from seatrial.gateway.backend.model_traffic import ModelServers
        from seatrial.gateway.backend.ports import LastingPorts
        from seatrial.gateway.backend.proxy import intercepting

        self._model_servers = self._model_servers or ModelServers(settings)
        try:
            self._ports = self._ports or LastingPorts(self.backends, self._wanted)
        except OSError as error:
            raise ServiceError(f"a port under `backend_ports` can't be opened: {error.strerror}") from None
        async with intercepting(served, self._model_servers, self._ports) as proxy:
            if not self.backends:
                proxy.allow_any_host()
            try:
                yield
            finally:
                proxy.check_trust()

    def invocation(
        self, launch: Launch, served: "Served", settings: ModelSettings | None
    ) -> tuple[list[str], dict[str, str]]:
        """A program's arguments and environment, such that its requests come to these addresses."""
        from seatrial.gateway.mcp.servers_copy import copy_servers_files

        given = variables(served, settings)
        del given["SEATRIAL_EPISODE_ID"], given["SEATRIAL_SYSTEM"]
        argv, environment = launch.filled_in(given)
        self._files = self._files or TemporaryDirectory(prefix="seatrial-settings-")
        folder = Path(mkdtemp(dir=self._files.name))
        copies = copy_servers_files(served, folder, launch.cwd)
        argv = copies.command(argv)
        environment = copies.environment(environment)
        if self._ports is None or self._model_servers is None:
            return argv, environment | without_http_proxy()
        detour = self._ports.detour
        if not self.backends:
            return argv, detour.only_for(self._model_servers.origins, environment | without_http_proxy(), folder)
        named = {each.variable: each.address for each in self.backends if each.variable}
        return [*map(detour.rewritten, argv)], detour.environment(environment | named, folder)

    async def aclose(self) -> None:
        if self._ports is not None:
            await self._ports.aclose()
        if self._model_servers is not None:
            await self._model_servers.aclose()
        if self._files is not None:
            self._files.cleanup()
        self._ports = None
        self._model_servers = None
        self._files = None
