"""Every request to the agent's model passes here, to be recorded, metered, spoiled and, where it can be, reused."""

from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from time import monotonic

from msgspec.structs import astuple, replace

from seatrial.core.clock import MICROSECONDS
from seatrial.core.errors import ContextOverflow, ServiceError, ToolError
from seatrial.core.model import Message, Model, ModelReply, ModelRequest, RequestFiltered, ToolSpec, Usage
from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.core.values import to_json
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.model_outages import ParallelOutages
from seatrial.episode.transcript import Sent, TranscriptRecorder, without_native
from seatrial.episode.untested_tools import mark_untested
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

Fetch = Callable[[bool], Awaitable[ModelTurn | ModelReply]]
"""Asks the model. It is told whether the reply will reach the agent whole."""


@dataclass(frozen=True, slots=True)
class Spoiled:
    """What the agent gets in place of the reply."""

    resolved: ResolvedFault
    shown: ModelFailure | Cut
    delay: float


class _RequestDigest:
    """The digest and the length of each request of a built-in agent, from what it adds to the one before.

    The digest is that of the whole request's JSON, to which stored runs' replies are keyed. `_hash` has read that JSON
    up to the end of the last message, so it is copied and closed for each request, and never closed itself.
    """

    def __init__(self) -> None:
        self._opening: tuple[object, ...] = ()
        self._hash = blake2b()
        self._characters = 0
        self._requests = 0

    def of(self, model: Model, request: ModelRequest, sent: Sent) -> tuple[str, int]:
        opening = (model.name, request.temperature, request.max_tokens, request.tools)
        if opening != self._opening or sent.continues != self._requests - 1:
            self._opening = opening
            self._start(opening[:-1], request.tools, without_native(tuple(request.messages)))
        elif sent.added:
            added = b"," + to_json(sent.added)[1:-1]
            self._hash.update(added)
            self._characters += len(added)
        self._requests = sent.number + 1
        whole = self._hash.copy()
        whole.update(b"]]")
        return whole.hexdigest(), self._characters

    def _start(self, settings: tuple[object, ...], tools: Sequence[ToolSpec], messages: Sequence[Message]) -> None:
        listed = to_json(tools)
        said = to_json(messages)
        self._hash = blake2b(blake2b(listed).digest() + to_json(settings)[:-1] + b"," + said[:-1], digest_size=12)
        self._characters = len(said) + len(listed) + len("[,]")


class ModelPipeline:
    """The proxy calls it from the gateway's thread, so that an agent may block its own while it waits.

    Each request, retries included, is read into the transcript once and becomes at most one turn. Recorded replies are
    handed out only until the first request that has none. Under a budget, the totals are those of `turns`.
    """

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
        self.was_reached = False  # by any request to the proxy, whether or not it became a turn
        self.caught = 0  # requests that were led here without the agent's knowing, and that it may yet report
        self.transcript = TranscriptRecorder()
        self.outages = ParallelOutages()
        self._injector = injector
        self._recorded_only = recorded_only
        self._lifecycle = lifecycle
        self._steps = steps
        self._digest = _RequestDigest()
        self._is_built_in = False
        self._usage: Usage | None = Usage()
        self._cost: float | None = 0.0
        limits = lifecycle.limits
        self._has_budget = any((limits.tokens, limits.output_tokens, limits.cost))
        self._recorded: dict[str, deque[ModelTurn]] = {}
        for turn in recorded:
            if turn.request and turn.fault is None and turn.error is None:
                self._recorded.setdefault(turn.request, deque()).append(turn)

    async def ask(self, model: Model, request: ModelRequest, retries: int = 0) -> ModelReply:
        """A built-in agent's request. Raises ModelFailure for a fault that outlasts its two retries."""
        if self._lifecycle.end is not None:
            await self._lifecycle.refuse()
        self._is_built_in = True
        sent = self.transcript.read(request)
        digest, characters = self._digest.of(model, request, sent)
        spoiled = None
        try:
            if self._injector is not None:
                turn, spoiled = await self.attempt(digest, characters, lambda _: model.complete(request))
            else:
                shared = self._shared(digest) if self._recorded else None
                turn = shared or await self._timed(digest, model.complete(request))
        except ContextOverflow as error:
            turn = ModelTurn(digest, NOTHING_SPENT, len(self._steps), status=400, error=str(error), cause="overflow")
            turn.overflow = characters // CHARACTERS_PER_TOKEN
            self.record(turn, sent)
            raise
        if spoiled is not None and spoiled.delay:
            await self._lifecycle.clock.sleep(spoiled.delay)
            turn.seconds += spoiled.delay
        self.record(turn, sent)
        if spoiled is None:
            return turn.reply
        return _cut_at_length(turn, spoiled) or await self._ask_again(model, request, spoiled.shown, retries)

    async def _ask_again(
        self, model: Model, request: ModelRequest, shown: ModelFailure | Cut, retries: int
    ) -> ModelReply:
        failure = ModelFailure("The model's reply broke off.", 502, "server") if isinstance(shown, Cut) else shown
        passing = failure.status in (408, 409, 429) or failure.status >= 500
        if retries == len(_RETRY_PAUSES) or not passing or (failure.retry_after or 0) > _LONGEST_RETRY_AFTER:
            raise failure
        await self._lifecycle.clock.sleep(failure.retry_after or _RETRY_PAUSES[retries])
        return await self.ask(model, request, retries + 1)

    async def attempt(
        self, digest: str, characters: int, fetch: Fetch, is_retry: bool = False
    ) -> tuple[ModelTurn, Spoiled | None]:
        """One request on the wire, not yet recorded: what the model really said, and what spoils it."""
        after_step = len(self._steps)
        at = self._lifecycle.clock.stamp()
        tokens = characters // CHARACTERS_PER_TOKEN
        due = None
        if self._injector is not None:
            lasting = self.outages.arrive(digest, is_retry)
            due = self._injector.next(_MODEL, after_step + 1, tokens) or lasting
            if due is None:
                self.outages.got_through(digest)
        if due is None or due.resolved.runs_tool:
            turn = self._shared(digest) or await self._timed(digest, fetch(due is None))
        else:
            turn = ModelTurn(digest, NOTHING_SPENT, after_step)
        turn.at = at
        if due is None or turn.error is not None or (spoiled := self._spoil(due, turn.reply, tokens)) is None:
            return turn, None
        _mark(turn, spoiled, tokens)
        if isinstance(spoiled.shown, ModelFailure):
            self.outages.failed(digest, due)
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
        """Counts a request that the agent made by itself, unless it was caught on its way and counted then."""
        if self.caught:
            self.caught -= 1
            return
        self.record(ModelTurn("", reply, len(self._steps)))

    def record(self, turn: ModelTurn, sent: Sent | None = None, reply: Sequence[Message] | None = None) -> None:
        """Ends the episode if the turn broke a limit. `reply` is for one that holds more than `turn.reply` does."""
        self.keep(turn, sent, reply)
        # The journal serves only to grade an episode whose worker died, which takes no provider's own words.
        light = turn
        if turn.body is not None or turn.reply.native is not None:
            light = replace(turn, body=None, reply=replace(turn.reply, native=None))
        self._lifecycle.on_loop(self._lifecycle.listener.turn, light)
        if self._has_budget and turn.error is None:
            self._enforce_budget()

    def keep(self, turn: ModelTurn, sent: Sent | None, reply: Sequence[Message] | None = None) -> None:
        self.turns.append(turn)
        if sent is not None:
            sent.reply = reply
            sent.turn = len(self.turns) - 1
        if self._has_budget:
            usage = turn.reply.usage
            cost = turn.reply.cost
            self._usage = None if self._usage is None or usage is None else self._usage + usage
            self._cost = None if self._cost is None or cost is None else self._cost + cost

    def write_down(self, episode: Episode, wait_tool: str | None) -> None:
        episode.model_turns = self.turns
        count_usage(episode)
        episode.transcript = self.transcript.written(self.turns)
        if episode.transcript is not None and not self._is_built_in:  # whose every call passes through Seatrial
            episode.untested_tools = mark_untested(episode.transcript, self.turns, self._steps, wait_tool)

    def _shared(self, digest: str) -> ModelTurn | None:
        """The recorded reply to this request, counted as if it were new. After one miss, nothing more is reused."""
        if not self._recorded.get(digest):
            self._recorded.clear()
            return None
        was = self._recorded[digest].popleft()
        self._lifecycle.clock.replayed += was.seconds
        return ModelTurn(digest, was.reply, len(self._steps), was.seconds, shared=True, body=was.body)

    async def _timed(self, digest: str, fetching: Awaitable[ModelTurn | ModelReply]) -> ModelTurn:
        lifecycle = self._lifecycle
        if self._recorded_only:
            if isinstance(fetching, Coroutine):
                fetching.close()
            lifecycle.stop("errored", NOT_RECORDED)
        after_step = len(self._steps)
        started = monotonic()
        lifecycle.waiting_for[fetching] = "the model server", started
        try:
            fetched = await fetching
        except RequestFiltered as filtered:
            fetched = replace(NOTHING_SPENT, refusal=filtered.policy)
        except ServiceError as error:
            lifecycle.stop("errored", str(error))
        finally:
            del lifecycle.waiting_for[fetching]
        seconds = round((monotonic() - started) * MICROSECONDS) / MICROSECONDS
        if isinstance(fetched, ModelReply):
            return ModelTurn(digest, fetched, after_step, seconds)
        return replace(fetched, request=digest, after_step=after_step, seconds=seconds)

    def _enforce_budget(self) -> None:
        limits = self._lifecycle.limits
        usage = self._usage
        for what, limit, used in (
            ("tokens", limits.tokens, None if usage is None else usage.total),
            ("output tokens", limits.output_tokens, None if usage is None else usage.output),
            ("dollars", limits.cost, self._cost),
        ):
            if limit is not None and used is None:
                self._lifecycle.stop("errored", f"the {what} spent are unknown, so their limit can't be enforced")
            if limit is not None and used is not None and used > limit:
                self._lifecycle.stop("out_of_budget", f"the agent spent {used:g} {what}, over the limit of {limit:g}")


def _cut_at_length(turn: ModelTurn, spoiled: Spoiled) -> ModelReply | None:
    """A reply that the token limit cut is no error, so it reaches the agent."""
    cut = spoiled.shown
    if not isinstance(cut, Cut) or cut.by != "length":
        return None
    keeps_calls = len(cut.reply.tool_calls) == len(turn.reply.tool_calls) > 0  # which still need their signatures
    return replace(cut.reply, native=turn.reply.native if keeps_calls else None)


def _mark(turn: ModelTurn, spoiled: Spoiled, tokens: int) -> None:
    shown = spoiled.shown
    turn.fault = spoiled.resolved.kind.name
    turn.survivable = spoiled.resolved.survivable
    if isinstance(shown, Cut):
        turn.shown = shown.reply
        return
    turn.status = shown.status
    turn.retry_after = shown.retry_after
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
