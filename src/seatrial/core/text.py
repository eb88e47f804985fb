"""Text for people: counts, lists and long values as a message gives them, and what is safe on a terminal."""

import itertools
import re
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from seatrial.core.secrets import redact


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def clipped(text: str, most: int) -> str:
    """Keys are masked first, since the start of one can't always be recognised."""
    if len(text) > most:
        text = redact(text)
    return text if len(text) <= most else f"{text[:most]}..."


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keeps tabs and line breaks, and spells every other control character out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def safe(text: str) -> str:
    """Printable, and with no key in it."""
    return printable(redact(text))


def free_name(name: str, taken: Collection[str]) -> str:
    """The world's tools keep their names, because tasks, checks and faults use them."""
    return name if name not in taken else next(f"{name}_{n}" for n in itertools.count(2) if f"{name}_{n}" not in taken)


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
