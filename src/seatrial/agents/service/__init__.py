"""An agent that is a web service: what it is sent, how its reply is read, and how it is started and stopped."""

from seatrial.agents.service.agent import ServiceAgent

__all__ = ["ServiceAgent"]
