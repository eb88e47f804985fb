"""Users' text on a terminal, where a control character could move the cursor or hide a line."""

import re

from seatrial.core.secrets import redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keeps tabs and line breaks, and spells every other control character out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def safe(text: str) -> str:
    """Printable, and with no key in it."""
    return printable(redact(text))
