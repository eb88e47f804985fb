"""Tools by name, where some names are first known when they are called, as a backend's requests are."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seatrial.core.world import Source, Tool


class OpenTools(dict[str, Tool]):
    """It lists only the tools that it was given. `in`, `[]` and `get` also answer for those that `find` knows."""

    def __init__(self, listed: Mapping[str, Tool], find: Callable[[str], Tool | None]) -> None:
        super().__init__(listed)
        self._find = find

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name) or self._find(name) or default

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __missing__(self, name: str) -> Tool:
        if (tool := self._find(name)) is None:
            raise KeyError(name)
        return tool


class OfferedTools(OpenTools):
    """What an agent is offered in a world where some source can't list its tools."""

    def __init__(self, listed: Mapping[str, Tool], sources: Sequence[Source]) -> None:
        super().__init__(listed, self._unlisted)
        self.sources = sources

    def _unlisted(self, name: str) -> Tool | None:
        return next((source.tools[name] for source in self.sources if name in source.tools), None)


def with_unlisted(offered: dict[str, Tool], world: Source) -> dict[str, Tool]:
    sources = [each for each in world.parts() if isinstance(each.tools, OpenTools) and not each.knows_tools]
    return OfferedTools(offered, sources) if sources else offered
