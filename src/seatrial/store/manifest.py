"""What a run was: enough to repeat it, and to tell whether its suite has changed since."""

from datetime import UTC, datetime
from importlib import metadata
from platform import python_version
from typing import Any

from msgspec import Struct, field

from seatrial.core.trace import FORMAT
from seatrial.core.trace import Drawing as Drawing

_PACKAGES = (
    "seatrial", "anthropic", "crewai", "genai-prices", "langchain", "langgraph", "mcp", "msgspec", "numpy", "ollama",
    "openai", "openai-agents", "pydantic", "pydantic-ai-slim", "scipy", "smolagents",
)  # fmt: skip


def _versions() -> dict[str, str]:
    versions = {"python": python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    name: str
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    source: str | None = None  # the suite or imported file
    written: dict[str, Any] | None = None  # the suite itself, when it came from no file
    seed: int | None = None
    trials: int | None = None
    # The plan is every combination of these. They are empty for an imported run, which planned what it holds.
    agents: list[str] = []
    tasks: list[str] = []
    conditions: list[str] = []
    narrowed: list[str] = []  # `tasks` and `conditions`, if only some of the suite's were asked for
    drawing: Drawing | None = None  # with one, the plan is only a budget
    suite: dict[str, Any] | None = None  # resolved: defaults filled in, files read
    hashes: dict[str, dict[str, str]] = {}  # by part (tasks, tools, prompts, agents, ...), then by name
    versions: dict[str, str] = field(default_factory=_versions)

    @property
    def planned(self) -> int | None:
        if self.trials is None:
            return None
        return len(self.agents) * len(self.tasks) * len(self.conditions) * self.trials
