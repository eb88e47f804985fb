"""One episode's proxy for the model requests that hooks catch. They come as plain HTTP, wherever they were going."""

from aiohttp import web
from yarl import URL

from seatrial.episode.running import RunningEpisode
from seatrial.gateway.backend.listener import HOST
from seatrial.gateway.backend.model_traffic import ModelServers
from seatrial.gateway.backend.proxy import BackendProxy
from seatrial.gateway.inprocess.hooks import SCHEME_HEADER
from seatrial.gateway.served import Served

_NO_GATEWAY = f"http://{HOST}:0"  # a request for the gateway is never sent this way


class ModelPort(BackendProxy):
    def __init__(self, live: RunningEpisode, servers: ModelServers) -> None:
        super().__init__(Served(live, _NO_GATEWAY, "flagged"), servers)
        self.number: int = self.detour.proxy.port or 0
        live.recorders.append(self.record)

    async def handle(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        headers = request.headers.copy()
        scheme = headers.pop(SCHEME_HEADER, "http")
        return await super().handle(tunnel, request.clone(scheme=scheme, headers=headers))
