"""One episode's conversation with its model. A scaffold is a way of taking turns in it."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from seatrial.agents.scaffolds import json_mode, prompt
from seatrial.agents.scaffolds.calls import Caller, Turn, read_native
from seatrial.agents.scaffolds.controls import Controls
from seatrial.agents.scaffolds.notes import LAST_CALL, WARNED_FROM, reminder, without_notes
from seatrial.agents.scaffolds.settings import ScaffoldSettings
from seatrial.core.model import Message, Model, ModelReply, ModelRequest, ToolSpec
from seatrial.core.trace import Answer, Step
from seatrial.episode.running import RunningEpisode

# A model is brought to an end within the step limit in four tiers, each firmer than the last.
COUNTDOWN = 1
WARNING = 2
FINISH_ONLY = 3
BUILT = 4

SHOWN_FROM = 15  # steps left; above that the count would be noise, paid for on every turn
IDLE_TURNS = 20  # waiting is no step, so the step limit alone wouldn't stop a model that only waits

_REMINDER = re.compile(r"\[Steps left: \d+[^\]\n]{0,100}\]")


class ModelRefused(Exception):
    """The model refused, or a filter stopped its reply. Asking again would only be refused again."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def without_reminders(answer: Answer) -> Answer:
    """A small model copies the reminder into its own words."""
    text, copies = _REMINDER.subn("", answer.text)
    return dataclasses.replace(answer, text=text.strip()) if copies else answer


def from_history(steps: Sequence[Step]) -> Answer:
    """It quotes no result and makes no claim, so that no check or finding takes it for the model's own word."""
    outcomes = [
        f" {label}: {', '.join(f'{tool} x{count}' for tool, count in tools.items())}."
        for label, failed in (("Answered", False), ("Failed", True))
        if (tools := Counter(step.tool for step in steps if (step.status >= 400) == failed))
    ]
    return Answer("The agent was stopped before it finished." + "".join(outcomes))


class ModelConversation:
    """A message that has been sent is never changed, so that caches and the signatures of thinking stay valid.

    Between turns, every call in the conversation has its result.
    """

    def __init__(self, live: RunningEpisode, model: Model, settings: ScaffoldSettings, *, has_subtasks: bool) -> None:
        env = live.env
        self.controls = Controls(
            env.tools,
            offers_wait=live.setup.offers_wait,
            asks_confidence=not settings.scripted,
            has_subtasks=has_subtasks,
        )
        self.has_news = True  # the task, a notice or the user's next turn has come since the model last thought
        self.in_subtask = False
        self.stepped = False  # the last turn called the world
        self._live = live
        self._model = model
        self._settings = settings
        self._in_json = json_mode.TextConversation() if settings.output == "json" else None
        self._limit = live.lifecycle.limits.steps
        self._steps = live.steps
        self._tools = (*env.tools, *self.controls.specs)
        self._caller = Caller(live, self.controls)
        system = "\n\n".join(filter(None, (env.system, env.instructions)))
        self._messages = prompt.opening(system, env.prompt, settings.examples, self.controls.finish, self._limit)
        self._idle = 0
        live.termination_tier = COUNTDOWN
        if live.changes is not None:
            self._catch_up()

    def tell(self, text: str) -> None:
        if not self._must_end:
            self._messages.append(Message("user", text))

    async def think(self, question: str) -> str:
        """Has the model answer in words, which stay in the conversation. Any call that it writes is not made."""
        self.has_news = False
        if self._must_end:
            return ""
        self._messages.append(Message("user", f"{question} {prompt.IN_WORDS}"))
        reply = await self._ask(self._tools, text_only=True)
        text = json_mode.words(reply.text) if self._in_json else reply.text
        text = text.strip() or "\n".join(f"- {call.name} {call.arguments}" for call in reply.tool_calls)
        if text:
            self._messages.append(Message("assistant", text, native=None if reply.tool_calls else reply.native))
        else:
            self._messages.pop()
        return text

    async def act(self) -> Answer | None:
        """One turn of the model's. Returns the answer, if that ended the episode."""
        last_call = self._must_end
        tools = self._tools
        caller = self._caller
        if last_call:
            self._live.termination_tier = FINISH_ONLY
            tools = tools[-1:]
            caller.only_finish = True
            self._messages.append(Message("user", LAST_CALL.format(finish=self.controls.finish)))
        turn = (json_mode.read if self._in_json else read_native)(await self._ask(tools), len(self._messages))
        await caller.carry_out(turn, self._messages)
        self.stepped = caller.stepped
        self._idle = 0 if caller.stepped else self._idle + 1

        only_called = turn.calls and caller.answer is None and not caller.moved_on
        answer = None if only_called else self._answer_in(turn, last_call)
        if answer is not None:
            answer = without_reminders(answer)
            # Even after `finish`, the episode ends only when the user has nothing to add.
            heard = await self._live.env.say(answer.text) if self._live.user.may_reply else None
            if heard is None:
                return answer
            self._messages.append(Message("user", heard))
            self._idle = 0
            self.has_news = True
            caller.only_finish = False
        elif last_call:
            self._give_up_on_it()
        elif caller.stepped and (left := self._limit - len(self._steps)) <= SHOWN_FROM:
            self._remind(left)
        if self._live.changes is not None:
            self._catch_up()
        return None

    @property
    def _must_end(self) -> bool:
        return len(self._steps) >= self._limit or self._idle >= IDLE_TURNS

    async def _ask(self, tools: tuple[ToolSpec, ...], text_only: bool = False) -> ModelReply:
        settings = self._settings
        request = ModelRequest(tuple(self._messages), tools, settings.temperature, settings.max_tokens, text_only)
        reply = await self._live.models.ask(self._model, self._in_json.write(request) if self._in_json else request)
        if reply.refusal is not None:
            raise ModelRefused(Answer(without_notes(reply.text)))
        if reply.cut_short and reply.reasoned and not (reply.tool_calls or reply.text.strip()):
            self._stop_for_thinking()
        return reply

    def _stop_for_thinking(self) -> None:
        """The same request would fill the limit again. Only a limit that the suite set is the agent's to keep to."""
        lifecycle = self._live.lifecycle
        if (limit := self._settings.max_tokens) is not None:
            lifecycle.stop("out_of_budget", f"the model spent all {limit} of its `max_tokens` on thinking")
        lifecycle.stop("errored", "the model's thinking filled the default token limit; give the agent `max_tokens`")

    def _answer_in(self, turn: Turn, last_call: bool) -> Answer | None:
        caller = self._caller
        answer = caller.answer if turn.calls or (last_call and not turn.said.strip()) else Answer(turn.said)
        # With nobody to talk to, words report on the subtask.
        reports = self.in_subtask and not (turn.calls or last_call or self._live.user.is_present)
        if caller.moved_on or reports:
            self.in_subtask = False
            answer = caller.answer
        return None if answer is None else Answer(without_notes(answer.text), answer.claim, answer.confidence)

    def _remind(self, left: int) -> None:
        if left:
            last = self._messages[-1]
            self._messages[-1] = replace(last, content=last.content + reminder(left))
        if left <= WARNED_FROM:
            self._live.termination_tier = WARNING

    def _catch_up(self) -> None:
        for notice in self._live.env.notices():
            self._messages.append(Message("user", prompt.NOTICE + notice))
            self.has_news = True
        if (tools := (*self._live.env.tools, *self.controls.specs)) != self._tools:
            self._tools = tools

    def _give_up_on_it(self) -> None:
        live = self._live
        live.termination_tier = BUILT
        live.answer = from_history(self._steps)
        spent = f"its {self._limit} steps" if len(self._steps) >= self._limit else "many turns in a row without a step"
        live.lifecycle.stop("out_of_budget", f"the model took {spent}, and didn't finish when it was told to")
