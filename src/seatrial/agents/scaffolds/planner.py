"""Plan, then act. It plans again when it is given news."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import Conversation
from seatrial.core.trace import Answer

PLAN = "Write a short numbered plan for the work that is left."
ACT = "Now carry out the plan, by calling the tools."


class Planner(Scaffold):
    async def solve(self, talk: Conversation) -> Answer:
        while True:
            if talk.has_news and await talk.think(PLAN):
                talk.tell(ACT)
            if answer := await talk.act():
                return answer
