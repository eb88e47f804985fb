"""The four built-in agents. Each is a way of taking turns with a model."""

import re

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import ModelConversation
from seatrial.core.trace import Answer


class React(Scaffold):
    async def solve(self, talk: ModelConversation) -> Answer:
        while (answer := await talk.act()) is None:
            pass
        return answer


# Plan, then act. It plans again when it is given news.

PLAN = "Write a short numbered plan for the work that is left."
ACT = "Now carry out the plan, by calling the tools."


class PlanThenAct(Scaffold):
    async def solve(self, talk: ModelConversation) -> Answer:
        while True:
            if talk.has_news and await talk.think(PLAN):
                talk.tell(ACT)
            if answer := await talk.act():
                return answer


REFLECT = "Critique your steps so far in two sentences: what worked, what went wrong, and what to do next."
ACT_ON_CRITIQUE = "Now go on with the task, by calling the tools."


class Reflective(Scaffold):
    async def solve(self, talk: ModelConversation) -> Answer:
        while (answer := await talk.act()) is None:
            if talk.stepped and await talk.think(REFLECT):
                talk.tell(ACT_ON_CRITIQUE)
        return answer


# Splits the task into subtasks, and hands them to the model one at a time. It splits again when it is given news.

SPLIT = "Split the work that is left into a few subtasks, as a numbered list with one on each line."
ONE = "Subtask {number} of {count}: {subtask}\nDo only this, by calling the tools. Then call `{next}`."
REST = "No subtask is left. Do anything that the task still needs, then finish."

_ITEM = re.compile(r"^(\s*)(?:\d+[.)]|[-*])\s+(.+)", re.MULTILINE)


class Decomposing(Scaffold):
    has_subtasks = True

    async def solve(self, talk: ModelConversation) -> Answer:
        while True:
            answer = await self._work_through(talk) if talk.has_news else await talk.act()
            if answer:
                return answer

    async def _work_through(self, talk: ModelConversation) -> Answer | None:
        subtasks = _listed(await talk.think(SPLIT))
        for number, subtask in enumerate(subtasks, 1):
            talk.tell(ONE.format(number=number, count=len(subtasks), subtask=subtask, next=talk.controls.next))
            talk.in_subtask = True
            while talk.in_subtask:
                if (answer := await talk.act()) or talk.has_news:
                    talk.in_subtask = False
                    return answer
        talk.tell(REST)
        return None


def _listed(text: str) -> list[str]:
    """The outermost items of a list. Text with no list is one subtask."""
    items = [(len(indent.lstrip("\r\n")), item.strip()) for indent, item in _ITEM.findall(text)]
    if not items:
        return [text.strip()] if text.strip() else []
    outermost = min(indent for indent, _ in items)
    return [item for indent, item in items if indent == outermost]
