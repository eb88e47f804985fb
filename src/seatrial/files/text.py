"""Text from a file, in whichever encoding it was saved."""

from pathlib import Path

from seatrial.core.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"can't read it: {error}", path) from None
