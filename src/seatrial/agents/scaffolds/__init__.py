"""Built-in agents: a model, and a loop around it."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.decomposing import Decomposing
from seatrial.agents.scaffolds.planner import Planner
from seatrial.agents.scaffolds.react import React
from seatrial.agents.scaffolds.reflective import Reflective
from seatrial.agents.scaffolds.settings import ScaffoldSettings

__all__ = ["ScaffoldSettings", "build"]

_BY_NAME: dict[str, type[Scaffold]] = {
    "react": React,
    "planner": Planner,
    "decomposing": Decomposing,
    "reflective": Reflective,
}


def build(settings: ScaffoldSettings) -> Scaffold:
    return _BY_NAME[settings.scaffold](settings)
