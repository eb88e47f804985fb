"""How two runs' set-ups differ, from their manifests."""

from dataclasses import dataclass
from typing import Any

from seatrial.core.values import as_text
from seatrial.store.manifest import Manifest

# A difference in these means that the two runs didn't sit the same test.
_THE_TEST = ("tasks", "prompts", "tools", "worlds", "conditions", "limits")
_NAMED = 5


@dataclass(frozen=True)
class SetupChange:
    part: str
    what: str

    @property
    def unfair(self) -> bool:
        return self.part in _THE_TEST

    def __str__(self) -> str:
        return f"{self.part}: {self.what}"


def changes(before: Manifest, after: Manifest) -> list[SetupChange]:
    found = _values("run", *({"seed": each.seed, "trials": each.trials} for each in (before, after)))
    if before.suite and after.suite:
        found += _values("limits", before.suite.get("limits", {}), after.suite.get("limits", {}))
        olds = before.suite.get("agents", {})
        news = after.suite.get("agents", {})
        for agent in sorted(olds.keys() & news.keys()):
            found += _values(f"agent {agent}", olds[agent], news[agent])
    for part in sorted(before.hashes.keys() & after.hashes.keys()):
        old = before.hashes[part]
        new = after.hashes[part]
        for how, names in (
            ("changed", [name for name in old if name in new and old[name] != new[name]]),
            ("added", list(new.keys() - old.keys())),
            ("removed", list(old.keys() - new.keys())),
        ):
            if names and not (part == "prompts" and how != "changed"):  # which the tasks already say
                found.append(SetupChange(part, f"{how} {some_of(names)}"))
    return found + _values("versions", before.versions, after.versions)


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(sorted(names)[:_NAMED]) + more


def _values(part: str, old: dict[str, Any], new: dict[str, Any]) -> list[SetupChange]:
    def shown(value: Any) -> str:
        return "none" if value is None else as_text(value)[:80]

    keys = [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]
    return [SetupChange(part, f"{key} was {shown(old.get(key))}, is {shown(new.get(key))}") for key in keys]
