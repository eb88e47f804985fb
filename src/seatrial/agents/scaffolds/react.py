"""The plainest agent: ask the model, make its calls, show it the results, and ask again."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.calls import Caller
from seatrial.agents.scaffolds.controls import Controls
from seatrial.agents.scaffolds.prompt import opening
from seatrial.core.model import Message, ModelRequest
from seatrial.core.trace import Answer
from seatrial.episode.live import LiveEpisode

IDLE_TURNS = 20  # waiting is no step, so the step limit alone wouldn't stop a model that only waits


class React(Scaffold):
    async def run(self, live: LiveEpisode) -> Answer:
        env, settings = live.env, self.settings
        model = self.provider.for_task(live.task)
        controls = Controls(env.tools, offers_wait=live.offers_wait, asks_confidence=not settings.scripted)
        tools = (*env.tools, *controls.specs)
        caller = Caller(live, controls)
        messages = opening(env.system, env.prompt, settings.examples, controls.finish)

        idle = 0
        while idle < IDLE_TURNS:
            request = ModelRequest(tuple(messages), tools, settings.temperature, settings.max_tokens)
            reply = await live.models.ask(model, request)
            called = await caller.carry_out(reply, messages)
            answer = caller.answer if called else Answer(reply.text)
            if answer is None:
                idle = 0 if caller.stepped else idle + 1
                continue
            # Even after `finish`, the episode ends only when the user has nothing to add.
            heard = await env.say(answer.text) if live.has_user else None
            if heard is None:
                return answer
            messages.append(Message("user", heard))
            idle = 0
        return live.course.stop("out_of_budget", f"the model took {IDLE_TURNS} turns in a row without a step")
