"""Exit codes, and messages to standard error."""

import sys
from enum import IntEnum

from seatrial.core.secrets import redact
from seatrial.core.terminal import printable


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    BROKEN = 4
    INTERRUPTED = 130


def say(message: str) -> None:
    print(printable(redact(message)), file=sys.stderr, flush=True)
