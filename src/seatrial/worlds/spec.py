"""What every kind of source has in common in a suite file."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from seatrial.core.spec import Name, Spec
from seatrial.core.world import Source
from seatrial.parsing.documents import Document
from seatrial.worlds.settings import Reset
from seatrial.worlds.state.settings import StateReading, StateSpec


class UserCode(Protocol):
    """Finds the user's own code, and notes its files so that a run can record them."""

    def named(self, reference: Document) -> Any: ...

    def function(self, reference: Document) -> Any: ...

    def argument(self, written: str) -> str: ...


@dataclass(frozen=True)
class LoadContext:
    written: Document  # the source's own mapping, for errors that name their line
    folder: Path  # the suite's
    code: UserCode
    name: str | None = None  # its name under `sources`; None when it is the whole world
    has_reset: bool = False  # the world has a `reset` of its own


class StateAndReset(Spec):
    state: StateSpec | None = Field(
        None,
        description="Where to read the real state: a file, a folder, a PostgreSQL address, a mapping that says how "
        "to ask for it, or several of these by name.",
    )
    reset: Reset | None = Field(
        None, description="What restores the starting state before each episode. Episodes then run one at a time."
    )

    def states(self, default_name: str) -> Mapping[str, str | StateReading]:
        if self.state is None:
            return {}
        return self.state if isinstance(self.state, dict) else {default_name: self.state}


class SourceSpec(StateAndReset):
    """One kind of source. It has a field named as its key in `SOURCE_KINDS`, and any others that it needs."""

    prefix: str = Field(
        "", pattern=r"^[\w-]*$", description="Text to put before the name of each of the source's tools."
    )

    @abstractmethod
    def load(self, context: LoadContext) -> Source:
        """Raises InputError for what the suite got wrong."""


class PythonSpec(SourceSpec):
    python: Name = Field(description="A `World` or `SqlWorld`, as `file.py:name`.")

    def load(self, context: LoadContext) -> Source:
        world = context.code.named(context.written.at("python"))
        if not isinstance(world, Source):
            raise context.written.error(f"{self.python} is a {type(world).__name__}, not a World or SqlWorld", "python")
        return world
