"""An agent that is already running. Each episode is one request to it, with the prompt and the episode's addresses."""

import os
from typing import TYPE_CHECKING

from seatrial.agents.outside import OutsideAgent, read_answer
from seatrial.core.condition import ErrorForm
from seatrial.core.errors import InputError, ServiceError
from seatrial.core.trace import Answer
from seatrial.episode.running import RunningEpisode
from seatrial.models.proxied import check_reachable
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.served import Served

_LONGEST_ANSWER = 4 << 20
_NEVER_REACHED_IT = (401, 403, 404, 405)  # the address or the token is wrong, which says nothing about the agent
_TURNED_AWAY = (429, 502, 503, 504)  # by what stands in front of it, unless it is passing on a tool's error


class ServiceAgent(OutsideAgent):
    def __init__(
        self,
        url: str,
        token_env: str | None = None,
        settings: ModelSettings | None = None,
        deliver: ErrorForm = "flagged",
        wait: bool | None = None,
    ) -> None:
        super().__init__(settings, deliver, wait)
        self._url = url
        self._token_env = token_env

    def preflight(self) -> None:
        self._headers()
        check_reachable(self._url, "its service")
        super().preflight()

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        import aiohttp

        env, body = live.env, bytearray()
        setup = {"prompt": env.prompt, "system": env.system, "episode_id": env.episode_id, **served.addresses}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,  # the episode has its own deadline
                session.post(self._url, json=setup, headers=self._headers()) as reply,
            ):
                while len(body) <= _LONGEST_ANSWER and (chunk := await reply.content.readany()):
                    body += chunk
        except aiohttp.ClientConnectorError as error:
            raise ServiceError(
                f"can't reach the agent's service at {self._url}: {error.strerror}. Start it first"
            ) from None
        except aiohttp.ClientError as error:
            live.lifecycle.stop("crashed", f"the agent's service broke off without an answer: {error}")
        text = body.decode(errors="replace")
        live.output.write(text)
        if reply.status in _NEVER_REACHED_IT:
            raise ServiceError(f"{self._url} answered a POST with HTTP {reply.status}; check `url` and `token_env`")
        if reply.status in _TURNED_AWAY and not live.steps and not live.models.turns:
            raise ServiceError(f"the agent's service at {self._url} is down or busy: it answered HTTP {reply.status}")
        if reply.status >= 300:
            live.lifecycle.stop("crashed", f"the agent's service answered HTTP {reply.status}\n{text[:8000]}".strip())
        if len(body) > _LONGEST_ANSWER:
            live.lifecycle.stop("crashed", f"the agent's answer is longer than {_LONGEST_ANSWER >> 20} MiB")
        return read_answer(text, live)

    def _headers(self) -> dict[str, str]:
        if self._token_env is None:
            return {}
        token = os.environ.get(self._token_env, "").strip()
        if not token or not token.isprintable():
            raise InputError(f"the variable {self._token_env} must hold the service's token, on one line")
        return {"Authorization": f"Bearer {token}"}
