"""Where a report goes."""

import json
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError
from seatrial.store.reader import EPISODES, MANIFEST


def as_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False)


def deliver(text: str, file: Path | None) -> None:
    """To standard output unless a file is named."""
    if file is None or str(file) == "-":
        print(text)
        return
    target = file.resolve()
    if target.name.startswith((MANIFEST, EPISODES)) and (target.parent / EPISODES).exists():
        raise InputError("this is part of a run, and runs are never overwritten. Choose another name", file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}. Name another file", file) from None
