"""What a hook asks about each request: whose it is, and whether it is for a model, for a backend, or to be let by."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from yarl import URL

from seatrial.core.current_call import request_scope
from seatrial.core.errors import WorldError
from seatrial.episode.running import RunningEpisode
from seatrial.gateway.inprocess.agent_scope import AgentScope, running_agents
from seatrial.gateway.inprocess.call_scope import CallScope
from seatrial.gateway.inprocess.hooks import starters_scope
from seatrial.worlds.http.addresses import is_loopback
from seatrial.worlds.http.messages import HttpRequest
from seatrial.worlds.http.naming import RequestName
from seatrial.worlds.http.source import HttpSource, backend_for, backends_in

if TYPE_CHECKING:
    from seatrial.gateway.inprocess.exchange import CaughtRequest

_TELEMETRY = ("/v1/traces", "/v1/metrics", "/v1/logs")  # OpenTelemetry's collector is nobody's backend
_MAY_BE_A_MODEL = re.compile(r"/(completions|responses|messages|embed|api/(chat|generate)|models?/)")


@dataclass(frozen=True, slots=True)
class RequestRoute:
    """A request that is worth reading. With a `backend` it is a step, or the child of one if it has a `call`."""

    live: RunningEpisode
    url: URL
    call: CallScope | None
    backend: HttpSource | None
    agent: AgentScope | None  # if a request to a model would be its agent's

    def model_port(self, request: HttpRequest) -> int | None:
        """Where on loopback to send it instead, if it is for a model. Raises EpisodeOver."""
        if self.agent is None or self.agent.models is None or not _asks_a_model(request):
            return None
        return self.agent.models.port_for(self.live)

    def is_a_step(self, request: HttpRequest) -> bool:
        if "Upgrade" in request.headers or _asks_a_model(request):
            return False
        if self.backend is None and self.call is not None:
            self.call.wrote_unseen = True
        return self.backend is not None

    def catch(self, request: HttpRequest, timeout: float | None) -> "CaughtRequest":
        from seatrial.gateway.inprocess.exchange import CaughtRequest  # slow to import, and most runs never need it

        assert self.backend is not None
        return CaughtRequest(self.live, self.call, self.backend, request, timeout)


def route_for(method: str, address: str) -> RequestRoute | None:
    """None for a request that the hook is to leave alone."""
    try:
        scope = request_scope.get()
    except LookupError:
        scope = _scope_of_thread(address)
    if scope is None or (url := _parsed(address)) is None:
        return None
    live = scope.live
    if live.models.proxy_url is not None and address.startswith(live.models.proxy_url):
        return None
    named = backend_for(url, backends_in(live.offered))
    may_ask_a_model = method == "POST" and _MAY_BE_A_MODEL.search(url.path) is not None
    if isinstance(scope, AgentScope):
        return RequestRoute(live, url, None, named, scope) if named or may_ask_a_model else None
    if scope.ended or url.path.endswith(_TELEMETRY):
        return None
    # A trial repeats writes on purpose, so with no word from the suite only this machine is fair game.
    backend = named or (_unnamed_backend(url.origin()) if is_loopback(url.host) else None)
    if backend is None and not may_ask_a_model:
        scope.wrote_unseen |= RequestName(method, url.path, "").writes
        return None
    return RequestRoute(live, url, scope, backend, None)  # a model that a tool asks is the world's, and not the agent's


def _scope_of_thread(address: str) -> AgentScope | CallScope | None:
    """For a thread with no context. One that outlasts its episode, as a queue's worker does, may serve the next."""
    scope: AgentScope | CallScope | None = starters_scope()
    if scope is not None and scope.live.lifecycle.end is None and not (isinstance(scope, CallScope) and scope.ended):
        return scope
    if not running_agents or (url := _parsed(address)) is None:
        return None
    agents = [each for each in list(running_agents.values()) if backend_for(url, backends_in(each.live.offered))]
    if len(agents) > 1:
        reason = (
            f"a request to {url.origin()} came from a thread of no known episode, while several were running. "
            "Leave the source's `isolated` off, or hand the thread its work through contextvars.copy_context().run"
        )
        for each in agents:
            each.live.lifecycle.finish("errored", reason)
        raise WorldError(reason)
    return agents[0] if agents else None


def _parsed(address: str) -> URL | None:
    try:
        url = URL(address, encoded=True)
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:  # the client will say what is wrong with it
        return None


@lru_cache(maxsize=64)
def _unnamed_backend(origin: URL) -> HttpSource:
    return HttpSource(origin.raw_authority, str(origin))


def _asks_a_model(request: HttpRequest) -> bool:
    from seatrial.models.codecs.recognition import is_model_request

    path = request.url.path
    return (
        request.method == "POST" and bool(_MAY_BE_A_MODEL.search(path)) and is_model_request(path, request.plain_body())
    )
