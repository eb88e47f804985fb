"""A model that is asked about episodes. The same question always gets the same answer, and is paid for once."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from seatrial.core.errors import ModelError
from seatrial.core.model import Message, Model, ModelReply, ModelRequest, spoken
from seatrial.core.trace import Episode
from seatrial.core.values import digest
from seatrial.grading.review.questions import Question, Unreadable

T = TypeVar("T")

_AGAIN = "That reply can't be read. Answer again, in exactly the form that was asked for."


class NoAnswer(Exception):
    """The server failed, or the reply couldn't be read. The message says which."""


@dataclass
class Reviewer:
    """Asks a model, and keeps each readable reply in the cache.

    `_asking` has a lock for each question under way, so that an equal one waits and then reads the cache. A file in the
    cache is always whole, since it is written under another name first.
    """

    model: Model
    aclose: Callable[[], Awaitable[None]]
    cache: Path  # a folder
    server: str | None = None
    temperature: float | None = 0.0
    max_tokens: int | None = None
    _asking: dict[str, asyncio.Lock] = field(default_factory=dict, init=False)

    def key(self, question: Question[Any]) -> str:
        return digest([self.model.name, self.server, self.temperature, question.instructions, question.text])

    async def ask(self, question: Question[T], episode: Episode) -> T:
        """Raises NoAnswer. What it spends is noted on the episode, apart from the agent's own."""
        key = self.key(question)
        try:
            async with self._asking.setdefault(key, asyncio.Lock()):
                with suppress(OSError, UnicodeError, Unreadable):
                    return question.read((self.cache / key).read_text(encoding="utf-8"))
                reply = await self._readable_reply(question, episode)
                self._keep(key, reply)
                return question.read(reply)
        finally:
            self._asking.pop(key, None)

    async def _readable_reply(self, question: Question[Any], episode: Episode) -> str:
        messages = [Message("system", question.instructions), Message("user", question.text)]
        for _ in range(2):
            try:
                reply = await self._complete(ModelRequest(tuple(messages), (), self.temperature, self.max_tokens))
            except Exception as error:
                raise NoAnswer(str(error)) from error
            episode.review_replies.append(ModelReply(usage=reply.usage, cost=reply.cost))
            text = spoken(reply)
            with suppress(Unreadable):
                if not reply.cut_short:
                    question.read(text)
                    return text
            messages += [Message("assistant", text or "..."), Message("user", _AGAIN)]
        problem = "was cut short; raise its `max_tokens`" if reply.cut_short else f"can't be read: {text[:200]!r}"
        raise NoAnswer(f"the reply of {self.model.name} {problem}")

    async def _complete(self, request: ModelRequest) -> ModelReply:
        try:
            return await self.model.complete(request)
        except ModelError as error:
            if request.temperature is None or "temperature" not in str(error):
                raise
        return await self.model.complete(replace(request, temperature=None))  # some models take only their default

    def _keep(self, key: str, reply: str) -> None:
        draft = self.cache / f".{key}.{os.getpid()}"
        with suppress(OSError, UnicodeError):  # in a folder that can't be written, it is only asked again
            self.cache.mkdir(parents=True, exist_ok=True)
            draft.write_text(reply, encoding="utf-8")
            draft.replace(self.cache / key)
