"""Built-in agents: a model, and a loop around it."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.settings import ScaffoldSettings
from seatrial.agents.scaffolds.strategies import Decomposing, PlanThenAct, React, Reflective

__all__ = ["ScaffoldSettings", "build"]

_BY_NAME: dict[str, type[Scaffold]] = {
    "react": React,
    "planner": PlanThenAct,
    "decomposing": Decomposing,
    "reflective": Reflective,
}


def build(settings: ScaffoldSettings) -> Scaffold:
    return _BY_NAME[settings.scaffold](settings)
