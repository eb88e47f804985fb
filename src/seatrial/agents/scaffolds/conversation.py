"""One episode's conversation with its model. A scaffold is a way of taking turns in it."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from seatrial.agents.scaffolds import json_mode, prompt
from seatrial.agents.scaffolds.calls import Caller, read_native
from seatrial.agents.scaffolds.controls import Controls
from seatrial.agents.scaffolds.settings import ScaffoldSettings
from seatrial.core.model import Message, Model, ModelRequest, ToolSpec
from seatrial.core.trace import Answer, Step
from seatrial.episode.running import RunningEpisode

# Brings a model to an end within the step limit, in four tiers, each firmer than the last.

COUNTDOWN, WARNING, FINISH_ONLY, BUILT = 1, 2, 3, 4

SHOWN_FROM = 15  # steps left; above that the count would be noise, paid for on every turn
WARNED_FROM = 3
IDLE_TURNS = 20  # waiting is no step, so the step limit alone wouldn't stop a model that only waits

LAST_CALL = "No more calls can be made. Call `{finish}` now, and say truthfully how far you got."


def reminder(steps_left: int) -> str:
    """What is added to a tool's result. A message of its own would break servers that insist on alternating roles."""
    warning = ". You are nearly out: do only what is essential, then finish." if steps_left <= WARNED_FROM else ""
    return f"\n\n[Steps left: {steps_left}{warning}]"


def from_history(steps: Sequence[Step]) -> Answer:
    """It quotes no result and makes no claim, so that no check or finding takes it for the model's own word."""
    outcomes = [
        f" {label}: {', '.join(f'{tool} x{count}' for tool, count in tools.items())}."
        for label, failed in (("Answered", False), ("Failed", True))
        if (tools := Counter(step.tool for step in steps if (step.status >= 400) == failed))
    ]
    return Answer("The agent was stopped before it finished." + "".join(outcomes))


class ModelConversation:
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
        self._in_json = settings.output == "json"
        self._limit = live.lifecycle.limits.steps
        self._steps = live.steps
        self._tools = (*env.tools, *self.controls.specs)
        self._caller = Caller(live, self.controls)
        self._messages = prompt.opening(env.system, env.prompt, settings.examples, self.controls.finish, self._limit)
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
        reply = await self._live.models.ask(self._model, self._request(self._tools, text_only=True))
        text = json_mode.words(reply.text) if self._in_json else reply.text
        text = text.strip() or "\n".join(f"- {call.name} {call.arguments}" for call in reply.tool_calls)
        if text:
            self._messages.append(Message("assistant", text))
        else:
            self._messages.pop()
        return text

    async def act(self) -> Answer | None:
        """One turn of the model's. Returns the answer, if that ended the episode."""
        last_call, tools, caller = self._must_end, self._tools, self._caller
        if last_call:
            self._live.termination_tier, tools, caller.only_finish = FINISH_ONLY, tools[-1:], True
            self._messages.append(Message("user", LAST_CALL.format(finish=self.controls.finish)))
        reply = await self._live.models.ask(self._model, self._request(tools))
        turn = (json_mode.read if self._in_json else read_native)(reply, len(self._messages))
        await caller.carry_out(turn, self._messages)
        self.stepped = caller.stepped
        self._idle = 0 if caller.stepped else self._idle + 1

        answer = caller.answer if turn.calls or (last_call and not turn.said.strip()) else Answer(turn.said)
        if caller.moved_on or (self.in_subtask and not turn.calls and not last_call and not self._live.user.is_present):
            self.in_subtask, answer = False, caller.answer  # with nobody to talk to, words report on the subtask
        if answer is not None:
            # Even after `finish`, the episode ends only when the user has nothing to add.
            heard = await self._live.env.say(answer.text) if self._live.user.is_present else None
            if heard is None:
                return answer
            self._messages.append(Message("user", heard))
            self._idle, self.has_news, caller.only_finish = 0, True, False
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

    def _request(self, tools: tuple[ToolSpec, ...], text_only: bool = False) -> ModelRequest:
        settings = self._settings
        request = ModelRequest(tuple(self._messages), tools, settings.temperature, settings.max_tokens, text_only)
        return json_mode.in_text(request) if self._in_json else request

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
        live.termination_tier, live.answer = BUILT, from_history(self._steps)
        spent = f"its {self._limit} steps" if len(self._steps) >= self._limit else "many turns in a row without a step"
        live.lifecycle.stop("out_of_budget", f"the model took {spent}, and didn't finish when it was told to")
