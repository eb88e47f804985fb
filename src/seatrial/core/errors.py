"""Whose fault it was: the user's input, a tool call, or a service that an episode depends on."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(Exception):
    """Something that the user wrote is wrong. The message says where, why, and what to do."""

    def __init__(self, message: str, file: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return f"{self.file}: {self.message}" if self.line is None else f"{self.file}:{self.line}: {self.message}"


class ToolError(Exception):
    """A tool call failed. `status` is HTTP-like; injected and real errors look alike."""

    def __init__(self, message: str, status: int = 400, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.retry_after = retry_after

    def body(self) -> dict[str, object]:
        """The error as a trace records it and a model reads it."""
        body: dict[str, object] = {"error": str(self.message), "status": self.status}
        if self.retry_after is not None:
            body["retry_after"] = self.retry_after
        return body


class ServiceError(Exception):
    """Something other than the agent failed. An episode that meets one is `errored`, not failed."""


class WorldError(ServiceError):
    """The world itself is broken, so the episode says nothing about the agent."""


class ModelError(ServiceError):
    """A real model server failed, and trying again didn't help."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that doesn't exist, with the nearest one that does."""
    names = sorted(known)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"unknown {what} {name!r}; " + (f"choose from: {listed}" if names else "there are none")
