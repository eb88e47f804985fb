"""A scripted model always answers the same requests in the same way, so the trials of a task share its replies."""

from collections.abc import Sequence

from msgspec import Struct

from seatrial.core.model import Message, Model, ModelReply, ModelRequest, ToolSpec, added_to
from seatrial.core.task import Task

_MOST_CHARACTERS = 4 << 20
_OVERHEAD = 1000  # characters that stand for the objects which hold one reply
_MOST_REQUESTS = 100  # of one episode
_MOST_BRANCHES = 16  # at one point; with more, something such as a time is new in each, and none will come again


class KnownReply(Struct):
    """A request, as what it added to the one before, with its reply and the requests that have followed it."""

    asked: tuple[tuple[Message, ...], Sequence[ToolSpec], bool]
    reply: ModelReply
    later: list["KnownReply"]


class ReplyCache:
    """For each task, a tree of the requests that its episodes have made. When it is full it forgets them all."""

    def __init__(self) -> None:
        self._trees: dict[str, tuple[Task, list[KnownReply]]] = {}
        self._characters = 0

    def first_replies(self, task: Task) -> list[KnownReply]:
        if task.id not in self._trees or self._trees[task.id][0] is not task:
            self._trees[task.id] = task, []
        return self._trees[task.id][1]

    def grew_by(self, messages: Sequence[Message]) -> None:
        self._characters += _OVERHEAD + sum(len(message.content) for message in messages)
        if self._characters > _MOST_CHARACTERS:
            self._trees.clear()
            self._characters = 0


class CachedModel:
    """One episode's way through its task's tree. `_replies` is None once the episode has left it for good.

    The model is asked only at a request that is new. It first hears those in `_skipped`, so it is always in the state
    that it would be in with no cache.
    """

    def __init__(self, model: Model, cache: ReplyCache, task: Task) -> None:
        self.name = model.name
        self._model = model
        self._cache = cache
        self._replies: list[KnownReply] | None = cache.first_replies(task)
        self._messages: tuple[Message, ...] = ()
        self._skipped: list[ModelRequest] = []
        self._requests = 0

    async def complete(self, request: ModelRequest) -> ModelReply:
        messages = tuple(request.messages)
        added = added_to(self._messages, messages)
        self._messages = messages
        self._requests += 1
        replies = self._replies
        if replies is None or added is None or self._requests > _MOST_REQUESTS:
            return await self._ask(request)
        asked = added, request.tools, request.text_only
        for known in replies:
            if known.asked == asked:
                self._skipped.append(request)
                self._replies = known.later
                return known.reply
        reply = await self._ask(request)
        if len(replies) < _MOST_BRANCHES:
            self._replies = []
            replies.append(KnownReply(asked, reply, self._replies))
            self._cache.grew_by(added)
        return reply

    async def _ask(self, request: ModelRequest) -> ModelReply:
        self._replies = None
        for earlier in self._skipped:
            await self._model.complete(earlier)
        self._skipped.clear()
        return await self._model.complete(request)
