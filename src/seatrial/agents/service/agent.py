"""One episode of a service: a request for each of the user's messages, and whose failure a bad reply is."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from contextvars import Context
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from seatrial.agents.outside import OutsideAgent, read_answer
from seatrial.agents.service.addresses import FixedAddresses
from seatrial.agents.service.deployment import STOPPING_S, Deployment
from seatrial.agents.service.exchange import LONGEST_ANSWER, BrokenReply, ServiceReply, exchange
from seatrial.agents.service.reply import NoAnswerFound, ReplyFailed, ReplyReader
from seatrial.agents.service.request import MESSAGES, PROMPT, SESSION_ID, USUAL, RequestTemplate
from seatrial.core.condition import Condition, ErrorForm
from seatrial.core.errors import ServiceError
from seatrial.core.text import clipped
from seatrial.core.trace import Answer
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.running import RunningEpisode
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.served import Served

_TURNED_AWAY = (429, 502, 503, 504)  # by what stands in front of it
_REMEDIES = {
    202: "Name a route that answers only when the agent has finished",
    401: "Check `headers` and `token_env`",
    403: "Check `headers` and `token_env`",
    404: "Check `url`",
    405: "Check `url` and `method`",
}
_OTHER_REMEDY = "Write the body that it expects under `request`"


class ServiceAgent(OutsideAgent):
    """Without `addresses`, each request tells the service its episode's own, and episodes can overlap.

    With them, every call that arrives is taken for the current episode's. So only one episode is `_playing`, and none
    begins while the service may still be working on an `_unanswered` request of an earlier one.
    """

    def __init__(
        self,
        request: RequestTemplate | str,
        token_env: str | None = None,
        settings: ModelSettings | None = None,
        deliver: ErrorForm = "flagged",
        wait: bool | None = None,
        reader: ReplyReader | None = None,
        deployment: Deployment | None = None,
        addresses: FixedAddresses | None = None,
    ) -> None:
        super().__init__(settings, deliver, wait)
        self._request = RequestTemplate(request, token_env=token_env) if isinstance(request, str) else request
        self._reader = reader or ReplyReader()
        self._deployment = deployment or Deployment(self._request.url)
        self._addresses = addresses
        self.isolated = addresses is None
        self.closing_s = STOPPING_S if self._deployment.is_ours else 0.0
        if addresses is not None and addresses.backends and self._deployment.is_ours:
            self.metered = True  # as a command is, behind the proxy
        self._playing = False
        self._may_be_broken = False
        self._unanswered: asyncio.Task[ServiceReply] | None = None
        self._tools_at_start: object = None

    def preflight(self) -> None:
        self._request.check(has_model=self.settings is not None)
        self._deployment.preflight()
        super().preflight()

    def listen(self, port: int = 0) -> None:
        super().listen(port if self._addresses is None else self._addresses.gateway_port)

    def token(self) -> str | None:
        return None if self._addresses is None else self._addresses.token

    async def run(self, live: RunningEpisode) -> Answer:
        if self._playing and not self.isolated:
            raise ServiceError("a service at fixed addresses can't have several episodes at once, as a crowd needs")
        self._playing = True
        answer = None
        try:
            with live.lifecycle.before_the_clock(self.closing_s + self._deployment.timeout + live.setup.limits.seconds):
                await self._get_ready(live)
            async with self._reaching(live) as served:
                answer = await self.converse(live, served)
            return answer
        finally:
            self._playing = False
            self._may_be_broken = _did_not_recover(live, has_answered=answer is not None)

    @asynccontextmanager
    async def _reaching(self, live: RunningEpisode) -> AsyncIterator["Served"]:
        async with self.serving(live) as served:
            proxy = nullcontext() if self._addresses is None else self._addresses.leading_to(served, self.settings)
            async with proxy:
                yield served

    async def _get_ready(self, live: RunningEpisode) -> None:
        deployment = self._deployment
        tools = list(live.env.tools)
        if self._unanswered is not None:
            await self._see_last_request_out(self._unanswered, live.setup.limits.seconds)
        restarts = self._may_be_broken if deployment.restarts is None else deployment.restarts
        if restarts or tools != self._tools_at_start:  # it may have listed them only once
            await deployment.stop()
        deployment.output = live.output
        if await deployment.is_up():
            return
        if self._addresses is None or not deployment.is_ours:
            await deployment.bring_up(lambda launch: launch.filled_in({}))
            return
        addresses = self._addresses
        async with self._reaching(_rehearsal_of(live)) as served:
            await deployment.bring_up(lambda launch: addresses.invocation(launch, served, self.settings))
        self._tools_at_start = tools

    async def _see_last_request_out(self, request: "asyncio.Task[ServiceReply]", patience: float) -> None:
        if self._deployment.is_ours and not request.done():
            await self._deployment.stop()
        if not (await asyncio.wait([request], timeout=patience))[0]:
            raise ServiceError(
                "the service is still working on an earlier episode's request, whose calls would be taken for this "
                "one's. Restart it, or give it a `start` command so that Seatrial can"
            )
        request.exception()  # that episode is over, so how its request ended is no news
        self._unanswered = None

    async def converse(self, live: RunningEpisode, served: "Served") -> Answer:
        env = live.env
        given = {"system": env.system, "episode_id": env.episode_id, **served.addresses}
        values: dict[str, Any] = {USUAL[key]: value for key, value in given.items() if key in USUAL}
        values[SESSION_ID] = str(uuid4())  # an episode's id comes again in every run, and the service may remember it
        messages = [{"role": "system", "content": env.system}] if env.system else []
        heard: str | None = env.prompt
        while heard is not None:
            messages.append({"role": "user", "content": heard})
            reply = await self._ask(live, values | {PROMPT: heard, MESSAGES: messages})
            answer = self._answer_in(reply, live)
            messages.append({"role": "assistant", "content": answer.text})
            relays = live.user.is_present and not self._request.tells_of_user
            heard = await env.say(answer.text) if relays else None
        self.check_model_was_asked(
            live, "Give it `start` or `gateway_port`, and point its client at the proxy's address"
        )
        return answer

    async def _ask(self, live: RunningEpisode, values: dict[str, Any]) -> ServiceReply:
        try:
            if self.isolated:
                return await exchange(self._request, values)
            # It stays open if the episode ends first, since its end is how we know that the service is idle again.
            self._unanswered = asyncio.create_task(exchange(self._request, values), context=Context())
            return await asyncio.shield(self._unanswered)
        except BrokenReply as error:
            live.lifecycle.stop("crashed", f"the agent's service broke off without an answer: {error}")

    def _answer_in(self, reply: ServiceReply, live: RunningEpisode) -> Answer:
        live.output.write(reply.text)
        if not (live.steps or live.models.turns):
            self._check_was_accepted(reply)
        if reply.status >= 300:
            said = f"the agent's service answered HTTP {reply.status}\n{reply.text[:8000]}"
            live.lifecycle.stop("crashed", said.strip())
        if reply.is_cut:
            live.lifecycle.stop("crashed", f"the agent's answer is longer than {LONGEST_ANSWER >> 20} MiB")
        try:
            return read_answer(self._reader.read(reply.text, reply.media_type), live)
        except ReplyFailed as error:
            live.lifecycle.stop("crashed", f"the agent's service answered with an error: {error}")
        except NoAnswerFound as error:
            if live.fault_counts.delivered:  # a fault can leave an agent with nothing to say
                return Answer("")
            raise ServiceError(f"set `reply` to where the answer is, since the service's reply {error}") from None

    def _check_was_accepted(self, reply: ServiceReply) -> None:
        """For a service that has called nothing yet. Later, the same status may be a tool's error that it passes on."""
        status = reply.status
        url = self._request.url
        if status in _TURNED_AWAY:
            raise ServiceError(f"the agent's service at {url} is down or busy: it answered HTTP {status}")
        if status in (202, 501) or 300 <= status < 500:
            said = clipped(" ".join(reply.text.split()), 300)
            raise ServiceError(
                f"{url} answered a {self._request.method} with HTTP {status} before its agent did anything. "
                f"{_REMEDIES.get(status, _OTHER_REMEDY)}.{said and f' It said: {said}'}"
            )

    async def aclose(self) -> None:
        try:
            await self._deployment.stop()
        finally:
            if self._unanswered is not None:
                self._unanswered.cancel()
                await asyncio.gather(self._unanswered, return_exceptions=True)
                self._unanswered = None
            if self._addresses is not None:
                await self._addresses.aclose()
            await super().aclose()


def _did_not_recover(live: RunningEpisode, has_answered: bool) -> bool:
    """Then it may be left with a dead MCP session or an open circuit breaker, which would fail the next episodes."""
    if not live.fault_counts.delivered:
        return False
    last_calls = {step.tool: step for step in live.steps}.values()
    tool_failed = any(step.fault is not None and step.status >= 400 for step in last_calls)
    model_failed = any(turn.fault is not None for turn in live.models.turns[-1:])
    return tool_failed or model_failed or not has_answered


def _rehearsal_of(live: RunningEpisode) -> RunningEpisode:
    """Answers what a service asks while it starts. It has the episode's tools and no faults, and is never stored."""
    setup = replace(
        live.setup, condition=Condition(reshape=live.condition.reshape), recorded_turns=(), watchers=(), middleware=()
    )
    return RunningEpisode(setup, live.executor.session, live.offered, EpisodeListener())
