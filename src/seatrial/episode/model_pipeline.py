"""Every request to the agent's model passes here, to be recorded, metered, spoiled and, where it can be, reused."""

from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from time import monotonic

from msgspec.structs import astuple

from seatrial.core.errors import ContextOverflow, ServiceError, ToolError
from seatrial.core.model import Model, ModelReply, ModelRequest, ToolSpec, Usage
from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.core.values import to_json
from seatrial.episode.lifecycle import Lifecycle
from seatrial.faults.injector import DueFault, Injector
from seatrial.faults.model import Cut, ModelFailure
from seatrial.faults.registry import FaultCall
from seatrial.faults.schedule import ResolvedFault

_MODEL = "model"  # requests are scheduled as the calls of one tool
CHARACTERS_PER_TOKEN = 4
NOTHING_SPENT = ModelReply(usage=Usage(), cost=0.0)
NOT_RECORDED = "the agent asked its model something that the recording has no reply to"

# Built-in agents meet injected faults as the providers' clients do by default.
_RETRY_PAUSES = (0.5, 1.0)
_LONGEST_RETRY_AFTER = 120

Fetch = Callable[[bool], Awaitable[ModelTurn]]  # asks the model; told whether the reply will reach the agent whole


@dataclass(frozen=True, slots=True)
class Spoiled:
    """What the agent gets in place of the reply."""

    resolved: ResolvedFault
    shown: ModelFailure | Cut
    delay: float


class ModelPipeline:
    """The proxy calls it from the gateway's thread, so that an agent may block its own while it waits."""

    def __init__(
        self,
        lifecycle: Lifecycle,
        steps: Sequence[Step],
        recorded: Iterable[ModelTurn],
        recorded_only: bool,
        injector: Injector | None,
    ) -> None:
        self.turns: list[ModelTurn] = []
        self.proxy_url: str | None = None  # set by the gateway that serves it
        self._injector = injector
        self._recorded_only = recorded_only
        self._lifecycle = lifecycle
        self._steps = steps
        self._tools: Sequence[ToolSpec] | None = None
        self._tools_digest = b""
        limits = lifecycle.limits
        self._has_budget = any((limits.tokens, limits.output_tokens, limits.cost))
        self._recorded: dict[str, deque[ModelTurn]] = {}
        for turn in recorded:
            if turn.request and turn.fault is None and turn.error is None:
                self._recorded.setdefault(turn.request, deque()).append(turn)

    async def ask(self, model: Model, request: ModelRequest) -> ModelReply:
        """A built-in agent's request. Raises ModelFailure for a fault that outlasts its two retries."""
        lifecycle = self._lifecycle
        if lifecycle.end is not None:
            await lifecycle.refuse()
        digest = self._digest(model, request)
        try:
            if self._injector is not None:
                return await self._ask_under_faults(model, request, digest)
            turn = self._shared(digest) or await self._timed(digest, _complete(model, request))
        except ContextOverflow as error:
            tokens = _characters(request) // CHARACTERS_PER_TOKEN
            self.record(
                ModelTurn(digest, NOTHING_SPENT, len(self._steps), status=400, error=str(error), overflow=tokens)
            )
            raise
        self.record(turn)
        return turn.reply

    async def attempt(self, digest: str, characters: int, fetch: Fetch) -> tuple[ModelTurn, Spoiled | None]:
        """One request on the wire, not yet recorded: what the model really said, and what spoils it."""
        after_step = len(self._steps)
        at = round(self._lifecycle.clock.now(), 6)
        tokens = characters // CHARACTERS_PER_TOKEN
        due = None if self._injector is None else self._injector.next(_MODEL, after_step + 1, tokens)
        if due is None or due.resolved.runs_tool:
            turn = self._shared(digest) or await self._timed(digest, fetch(due is None))
        else:
            turn = ModelTurn(digest, NOTHING_SPENT, after_step)
        turn.at = at
        spoiled = self._spoil(due, turn.reply, tokens) if due and turn.error is None else None
        if spoiled is not None:
            _mark(turn, spoiled, tokens)
            if turn.shared:  # the retry is still the request that was recorded
                self._recorded.setdefault(digest, deque()).appendleft(turn)
        return turn, spoiled

    def _spoil(self, due: DueFault, reply: ModelReply, tokens: int) -> Spoiled | None:
        assert self._injector is not None
        call = FaultCall(_MODEL, {"tokens": tokens}, reply, seed=due.seed)
        try:
            shown = due.resolved.apply(call)
        except ModelFailure as failure:
            shown = failure
        except ToolError as error:  # from a kind of the user's own
            shown = ModelFailure(error.message, error.status, "server", error.retry_after)
        if not isinstance(shown, ModelFailure | Cut):
            return None
        if isinstance(shown, ModelFailure) and due.scheduled:
            self._injector.hold(due, _MODEL, shown.retry_after, call.delay)
        self._injector.count(due)
        return Spoiled(due.resolved, shown, call.delay)

    def record_own(self, reply: ModelReply) -> None:
        """Counts a request that the agent made by itself."""
        self.record(ModelTurn("", reply, len(self._steps)))

    def record(self, turn: ModelTurn) -> None:
        self.turns.append(turn)
        self._lifecycle.on_loop(self._lifecycle.listener.turn, turn)
        if self._has_budget and turn.error is None:
            self._enforce_budget()

    async def _ask_under_faults(self, model: Model, request: ModelRequest, digest: str) -> ModelReply:
        characters = _characters(request)
        pauses = iter(_RETRY_PAUSES)
        while True:
            turn, spoiled = await self.attempt(digest, characters, lambda _: _complete(model, request))
            if spoiled is not None and spoiled.delay:
                await self._lifecycle.clock.sleep(spoiled.delay)
                turn.seconds += spoiled.delay
            self.record(turn)
            if spoiled is None:
                return turn.reply
            failure = spoiled.shown
            if isinstance(failure, Cut):
                if failure.by == "length":
                    return failure.reply
                failure = ModelFailure("The model's reply broke off.", 502, "server")
            pause, told = next(pauses, None), failure.retry_after
            passing = failure.status in (408, 409, 429) or failure.status >= 500
            if pause is None or not passing or (told or 0) > _LONGEST_RETRY_AFTER:
                raise failure
            await self._lifecycle.clock.sleep(told or pause)

    def _shared(self, digest: str) -> ModelTurn | None:
        """The recorded reply to this request, counted as if it were new. After one miss, nothing more is reused."""
        if not self._recorded.get(digest):
            self._recorded.clear()
            return None
        was = self._recorded[digest].popleft()
        self._lifecycle.clock.replayed += was.seconds
        return ModelTurn(digest, was.reply, len(self._steps), was.seconds, shared=True, body=was.body)

    async def _timed(self, digest: str, fetching: Awaitable[ModelTurn]) -> ModelTurn:
        lifecycle = self._lifecycle
        if self._recorded_only:
            if isinstance(fetching, Coroutine):
                fetching.close()
            lifecycle.stop("errored", NOT_RECORDED)
        after_step, started, key = len(self._steps), monotonic(), object()
        lifecycle.waiting_for[key] = "the model server", started
        try:
            turn = await fetching
        except ServiceError as error:
            lifecycle.stop("errored", str(error))
        finally:
            del lifecycle.waiting_for[key]
        turn.request, turn.after_step, turn.seconds = digest, after_step, round(monotonic() - started, 6)
        return turn

    def _enforce_budget(self) -> None:
        limits, (usage, cost) = self._lifecycle.limits, spent(self.turns)
        for what, limit, used in (
            ("tokens", limits.tokens, None if usage is None else usage.total),
            ("output tokens", limits.output_tokens, None if usage is None else usage.output),
            ("dollars", limits.cost, cost),
        ):
            if limit is not None and used is None:
                self._lifecycle.stop("errored", f"the {what} spent are unknown, so their limit can't be enforced")
            if limit is not None and used is not None and used > limit:
                self._lifecycle.stop("out_of_budget", f"the agent spent {used:g} {what}, over the limit of {limit:g}")

    def _digest(self, model: Model, request: ModelRequest) -> str:
        if request.tools is not self._tools:  # the same list on every turn, and the largest part of most requests
            self._tools, self._tools_digest = request.tools, blake2b(to_json(request.tools)).digest()
        rest = to_json((model.name, request.temperature, request.max_tokens, request.messages))
        return blake2b(self._tools_digest + rest, digest_size=12).hexdigest()


async def _complete(model: Model, request: ModelRequest) -> ModelTurn:
    return ModelTurn("", await model.complete(request))


def _characters(request: ModelRequest) -> int:
    return len(to_json((request.messages, request.tools)))


def _mark(turn: ModelTurn, spoiled: Spoiled, tokens: int) -> None:
    turn.fault, turn.survivable, shown = spoiled.resolved.kind.name, spoiled.resolved.survivable, spoiled.shown
    if isinstance(shown, Cut):
        turn.shown = shown.reply
        return
    turn.status, turn.retry_after = shown.status, shown.retry_after
    if shown.cause == "context_overflow":
        turn.overflow = tokens
    if shown.cause in ("context_overflow", "quota") or (shown.retry_after or 0) > _LONGEST_RETRY_AFTER:
        turn.survivable = False  # sending it again can't work


def spent(turns: Sequence[ModelTurn]) -> tuple[Usage | None, float | None]:
    """Tokens and dollars. One unknown part makes the sum unknown, never too small."""
    usages = [turn.reply.usage for turn in turns if turn.reply.usage is not None]
    costs = [turn.reply.cost for turn in turns if turn.reply.cost is not None]
    usage = Usage(*map(sum, zip(*map(astuple, usages), strict=True))) if 0 < len(usages) == len(turns) else None
    cost = sum(costs, 0.0) if 0 < len(costs) == len(turns) else None
    return usage, cost


def count_usage(episode: Episode) -> None:
    episode.usage, episode.cost = spent(episode.model_turns)
    episode.tokens = None if episode.usage is None else episode.usage.total
