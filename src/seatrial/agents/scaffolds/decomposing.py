"""Splits the task into subtasks, and hands them to the model one at a time. It splits again when it is given news."""

import re

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import Conversation
from seatrial.core.trace import Answer

SPLIT = "Split the work that is left into a few subtasks, as a numbered list with one on each line."
ONE = "Subtask {number} of {count}: {subtask}\nDo only this, by calling the tools. Then call `{next}`."
REST = "No subtask is left. Do anything that the task still needs, then finish."

_ITEM = re.compile(r"^(\s*)(?:\d+[.)]|[-*])\s+(.+)", re.MULTILINE)


class Decomposing(Scaffold):
    has_subtasks = True

    async def solve(self, talk: Conversation) -> Answer:
        while True:
            answer = await self._work_through(talk) if talk.has_news else await talk.act()
            if answer:
                return answer

    async def _work_through(self, talk: Conversation) -> Answer | None:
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
