"""What every kind of source has in common in a suite file."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from seatrial.core.spec import Spec
from seatrial.core.world import Source
from seatrial.parsing.documents import Document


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


class SourceSpec(Spec):
    """One kind of source. It has a field named as its key in `SOURCE_KINDS`, and any others that it needs."""

    @abstractmethod
    def load(self, context: LoadContext) -> Source:
        """Raises InputError for what the suite got wrong."""
