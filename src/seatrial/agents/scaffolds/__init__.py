"""Built-in agents: a model, and a loop around it."""

from seatrial.agents.scaffolds.base import Scaffold
from seatrial.agents.scaffolds.react import React
from seatrial.agents.scaffolds.settings import ScaffoldSettings

__all__ = ["ScaffoldSettings", "build"]

_BY_NAME: dict[str, type[Scaffold]] = {"react": React}


def build(settings: ScaffoldSettings) -> Scaffold:
    return _BY_NAME[settings.scaffold](settings)
