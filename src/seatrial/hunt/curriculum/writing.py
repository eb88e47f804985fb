"""Levels as a suite of their own, in another folder than the one that they came from."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seatrial.core.errors import ServiceError
from seatrial.core.values import digest
from seatrial.files.yaml_writing import to_yaml
from seatrial.hunt.curriculum.levels import Level
from seatrial.suite.load import Suite

CONDITION = "curriculum"
_KEPT = ("seed", "trials", "world", "plugins", "agents", "contract", "share_prefix")
_FILE_KEYS = {"world", "plugins", "python", "command", "mcp", "cwd", "wrap", "state", "reset", "errors"}


def write_suite(suite: Suite, levels: Sequence[Level], path: Path, name: str, comment: str) -> str:
    """Returns its version, which changes with any task or fault."""
    spec, tasks = suite.spec, [level.scene.task.written() for level in levels]
    kept = {key: suite.written.data[key] for key in _KEPT if key in suite.written.data}
    # Each task holds the suite's contract already, joined to any of its own.
    if all(level.scene.task.contract == spec.contract for level in levels):
        tasks = [{key: value for key, value in task.items() if key != "contract"} for task in tasks]
    else:
        kept.pop("contract", None)
    plans = {level.scene.task.id: [fault.written() for fault in level.faults] for level in levels if level.faults}
    version = digest([tasks, plans])[:12]
    tasks_file = path.with_name(f"{path.stem}-tasks.yaml")

    moved = _Mover(suite.folder, path.resolve().parent)
    data = {"name": name, "version": version, "adversarial": True} | moved.data(kept) | {"tasks": tasks_file.name}
    data |= {"limits": spec.limits.written()} if spec.limits.written() else {}
    data |= {"conditions": {CONDITION: {"by_task": plans}}} if plans else {}
    try:
        checks = [
            task | moved.data({key: task[key] for key in ("checks", "contract") if key in task}) for task in tasks
        ]
        tasks_file.write_text(to_yaml(checks, f"The tasks of {path.name}."), encoding="utf-8")
        path.write_text(to_yaml(data, comment), encoding="utf-8")
    except OSError as error:
        raise ServiceError(f"{path}: can't write the suite: {error.strerror}") from None
    return version


class _Mover:
    """Rewrites references to the user's files, which are relative to their suite."""

    def __init__(self, old: Path, new: Path) -> None:
        self._old, self._new = old, new

    def data(self, value: Any, key: object = None, names_file: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                inner: self.data(item, inner, key == "errors" or inner in _FILE_KEYS) for inner, item in value.items()
            }
        if names_file and isinstance(value, str) and key in ("command", "mcp") and not value.startswith("http"):
            value = shlex.split(value)
        if isinstance(value, list):
            return [self.data(item, "plugins" if key == "plugins" else None, names_file) for item in value]
        return self._reference(value, key) if names_file and isinstance(value, str) else value

    def _reference(self, text: str, key: object) -> str:
        where, colon, name = text.rpartition(":") if ":" in text else (text, "", "")
        places = [where.replace("\\", "/")]
        if (colon and where != "gym") or key == "plugins":  # a module beside the suite is only found from there
            places += [f"{where.replace('.', '/')}.py", f"{where.replace('.', '/')}/__init__.py"]
        is_there = os.path.isdir if key == "cwd" else os.path.isfile
        for place in places:
            if not Path(place).is_absolute() and is_there(self._old / place):
                return Path(os.path.relpath(self._old / place, self._new)).as_posix() + colon + name
        return text
