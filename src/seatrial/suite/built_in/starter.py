"""The small suite that `seatrial init` writes."""

import json
from importlib.resources import files
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.suite.spec.schema import SuiteSpec

_FILES = ("suite.yaml", "tasks.yaml", "world.py", "agent.py")
SCHEMA = "suite.schema.json"


def suite_schema() -> str:
    schema = SuiteSpec.model_json_schema() | {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(schema, indent=2) + "\n"


def write_starter(folder: Path) -> list[Path]:
    contents = {folder / name: (files(__package__) / "starter_files" / name).read_text("utf-8") for name in _FILES}
    contents[folder / SCHEMA] = suite_schema()
    for file in contents:
        if file.exists() or file.is_symlink():
            raise InputError("already exists, and nothing is ever overwritten. Name an empty folder", file)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in contents.items():
            file.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}. Name another folder", folder) from None
    return list(contents)
