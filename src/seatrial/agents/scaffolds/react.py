"""The plainest agent: ask the model, make its calls, show it the results, and ask again."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.conversation import Conversation
from seatrial.core.trace import Answer


class React(Scaffold):
    async def solve(self, talk: Conversation) -> Answer:
        while (answer := await talk.act()) is None:
            pass
        return answer
