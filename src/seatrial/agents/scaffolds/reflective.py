"""After each step, a critique of the steps so far enters the prompt."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import Conversation
from seatrial.core.trace import Answer

REFLECT = "Critique your steps so far in two sentences: what worked, what went wrong, and what to do next."
ACT = "Now go on with the task, by calling the tools."


class Reflective(Scaffold):
    async def solve(self, talk: Conversation) -> Answer:
        while (answer := await talk.act()) is None:
            if talk.stepped and await talk.think(REFLECT):
                talk.tell(ACT)
        return answer
