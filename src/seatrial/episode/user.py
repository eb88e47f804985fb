"""The agent's talk with its user: the task's written turns, or someone who answers."""

from collections.abc import Awaitable, Callable, Sequence
from time import monotonic

from seatrial.core.current_call import requests_of
from seatrial.core.errors import ServiceError, describe
from seatrial.core.task import Task
from seatrial.core.trace import Step, UserTurn
from seatrial.core.world import User
from seatrial.episode.lifecycle import Lifecycle

Fallback = Callable[[str], Awaitable[str | None]]
"""Replies to the agent once a task's written turns have run out."""


class UserChannel:
    """`turns` has the exchanges in order, and its length is the place of the next written turn."""

    def __init__(
        self, lifecycle: Lifecycle, task: Task, user: User | None, steps: Sequence[Step], fallback: Fallback | None
    ) -> None:
        self.opening = task.prompt if user is None else user.opening
        self.is_present = user is not None or bool(task.user)
        self.may_reply = self.is_present or fallback is not None
        self.turns: list[UserTurn] = []
        self._lifecycle = lifecycle
        self._written = task.turns
        self._user = user
        self._fallback = fallback
        self._steps = steps

    async def say(self, text: str) -> str | None:
        if self._lifecycle.end is not None:
            await self._lifecycle.refuse()
        turn = len(self.turns)
        with requests_of(None):  # a model that plays the user is not the agent's
            if self._user is not None:
                reply = await self._ask(self._user, text)
            elif turn < len(self._written):
                reply = self._written[turn]
            else:
                reply = None if self._fallback is None else await self._fallback(text)
        if turn <= len(self._written) + self._lifecycle.limits.steps:  # an agent may talk to itself until its deadline
            self.turns.append(UserTurn(len(self._steps), text, reply))
        return reply

    async def _ask(self, user: User, text: str) -> str | None:
        lifecycle = self._lifecycle
        if len(self.turns) >= lifecycle.limits.steps:  # each turn costs a request to the user's model
            lifecycle.stop("out_of_budget", f"the agent spoke more than the limit of {lifecycle.limits.steps} times")
        key = object()
        lifecycle.waiting_for[key] = "the simulated user", monotonic()
        try:
            return await user.hear(text)
        except Exception as error:
            lifecycle.stop("errored", str(error) if isinstance(error, ServiceError) else describe(error))
        finally:
            del lifecycle.waiting_for[key]
