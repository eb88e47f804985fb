"""What an episode would cost in production besides its model: tools' fees, and people's time."""

from math import fsum

from pydantic import Field

from seatrial.core.contract import ESCALATE, TO_A_PERSON, matches
from seatrial.core.spec import Dollars, Name, Spec
from seatrial.core.trace import Episode


class Costs(Spec):
    tools: dict[Name, Dollars] = Field({}, description="US dollars a call, by a tool's name or a glob.")
    intervention: Dollars = Field(0, description="US dollars for each escalation or request for approval.")

    def fee(self, tool: str) -> float:
        """Its own name wins, and then the first glob that fits."""
        return self.tools.get(tool, next((fee for pattern, fee in self.tools.items() if matches(pattern, tool)), 0))

    def charge(self, episode: Episode, metered: bool) -> None:
        """A call is paid for if the tool ran, whatever the agent was told."""
        ran = [step for step in episode.steps if step.executed]
        asked = [step.tool for step in ran if step.tool in TO_A_PERSON and step.landed]
        interventions = len(asked) + (episode.claim == "escalated" and ESCALATE not in asked)
        episode.tool_fees = fsum(self.fee(step.tool) for step in ran if step.tool not in TO_A_PERSON)
        episode.intervention_cost = interventions * self.intervention
        uses_no_model = metered and episode.model is None and not episode.model_turns
        model = 0.0 if uses_no_model else episode.cost
        episode.cost = None if model is None else fsum((model, episode.tool_fees, episode.intervention_cost))
