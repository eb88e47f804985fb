"""Every request to the agent's model passes here, to be recorded, metered and, where it can be, reused."""

from collections import deque
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from time import monotonic

from seatrial.core.errors import ServiceError
from seatrial.core.model import Model, ModelReply, ModelRequest, ToolSpec, Usage
from seatrial.core.trace import ModelTurn, Step
from seatrial.core.values import to_json
from seatrial.episode.course import Course


class ModelDoor:
    def __init__(self, course: Course, steps: Sequence[Step], recorded: Iterable[ModelTurn]) -> None:
        self.turns: list[ModelTurn] = []
        self._course = course
        self._steps = steps
        self._tools: Sequence[ToolSpec] | None = None
        self._tools_digest = b""
        limits = course.limits
        self._has_budget = any((limits.tokens, limits.output_tokens, limits.cost))
        self._recorded: dict[str, deque[ModelTurn]] = {}
        for turn in recorded:
            if turn.request and turn.fault is None:
                self._recorded.setdefault(turn.request, deque()).append(turn)

    async def ask(self, model: Model, request: ModelRequest) -> ModelReply:
        course = self._course
        if course.end is not None:
            await course.refuse()
        digest = self._digest(model, request)
        if shared := self.reuse(digest):
            return shared.reply
        after_step, started, key = len(self._steps), monotonic(), object()
        course.waiting_for[key] = "the model server", started
        try:
            reply = await model.complete(request)
        except ServiceError as error:
            course.stop("errored", str(error))
        finally:
            del course.waiting_for[key]
        self.record(ModelTurn(digest, reply, after_step, round(monotonic() - started, 6)))
        return reply

    def reuse(self, digest: str) -> ModelTurn | None:
        """The recorded reply to this request, counted as if it were new. After one miss, nothing more is reused."""
        if not self._recorded.get(digest):
            self._recorded.clear()
            return None
        recorded = self._recorded[digest].popleft()
        turn = ModelTurn(digest, recorded.reply, len(self._steps), recorded.seconds, shared=True)
        self._course.clock.replayed += turn.seconds
        self.record(turn)
        return turn

    def record(self, turn: ModelTurn) -> None:
        self.turns.append(turn)
        self._course.journal.turn(turn)
        if self._has_budget:
            self._enforce_budget()

    def _enforce_budget(self) -> None:
        limits, (usage, cost) = self._course.limits, spent(self.turns)
        for what, limit, used in (
            ("tokens", limits.tokens, None if usage is None else usage.total),
            ("output tokens", limits.output_tokens, None if usage is None else usage.output),
            ("dollars", limits.cost, cost),
        ):
            if limit is not None and used is None:
                self._course.stop("errored", f"the {what} spent are unknown, so their limit can't be enforced")
            if limit is not None and used is not None and used > limit:
                self._course.stop("out_of_budget", f"the agent spent {used:g} {what}, over the limit of {limit:g}")

    def _digest(self, model: Model, request: ModelRequest) -> str:
        if request.tools is not self._tools:  # the same list on every turn, and the largest part of most requests
            self._tools, self._tools_digest = request.tools, blake2b(to_json(request.tools)).digest()
        rest = to_json((model.name, request.temperature, request.max_tokens, request.messages))
        return blake2b(self._tools_digest + rest, digest_size=12).hexdigest()


def spent(turns: Sequence[ModelTurn]) -> tuple[Usage | None, float | None]:
    """Tokens and dollars. One unknown part makes the sum unknown, never too small."""
    usage: Usage | None = Usage() if turns else None
    cost: float | None = 0.0 if turns else None
    for turn in turns:
        reply = turn.reply
        usage = None if usage is None or reply.usage is None else usage + reply.usage
        cost = None if cost is None or reply.cost is None else cost + reply.cost
    return usage, cost
