"""The four built-in agents. Each is a way of taking turns with a model."""

import re

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import ModelConversation
from seatrial.agents.scaffolds.notes import ACT, ACT_ON_CRITIQUE, ONLY_THIS, PLAN, REFLECT, REST, SPLIT
from seatrial.core.trace import Answer


class React(Scaffold):
    async def solve(self, talk: ModelConversation) -> Answer:
        while (answer := await talk.act()) is None:
            pass
        return answer


class PlanThenAct(Scaffold):
    """It plans again when it is given news."""

    async def solve(self, talk: ModelConversation) -> Answer:
        while True:
            if talk.has_news and await talk.think(PLAN):
                talk.tell(ACT)
            if answer := await talk.act():
                return answer


class Reflective(Scaffold):
    async def solve(self, talk: ModelConversation) -> Answer:
        while (answer := await talk.act()) is None:
            if talk.stepped and await talk.think(REFLECT):
                talk.tell(ACT_ON_CRITIQUE)
        return answer


_ITEM = re.compile(r"^(\s*)(?:\d+[.)]|[-*])\s+(.+)", re.MULTILINE)


class Decomposing(Scaffold):
    """Splits the task into subtasks, and hands them over one at a time. It splits again when it is given news."""

    has_subtasks = True

    async def solve(self, talk: ModelConversation) -> Answer:
        while True:
            answer = await self._work_through(talk) if talk.has_news else await talk.act()
            if answer:
                return answer

    async def _work_through(self, talk: ModelConversation) -> Answer | None:
        subtasks = _listed(await talk.think(SPLIT))
        for number, subtask in enumerate(subtasks, 1):
            talk.tell(f"Subtask {number} of {len(subtasks)}: {subtask}\n{ONLY_THIS.format(next=talk.controls.next)}")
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
