"""What an agent prints, kept to a size that can be stored."""

from seatrial.core.secrets import redact

KEPT_AT_EACH_END = 16_000
_MARGIN = 200  # more is held until the end, so that a key is masked whole before the cut goes through it
_HELD = KEPT_AT_EACH_END + _MARGIN


class Output:
    """`_head` is the start of all that was written, and `_tail` the end of the rest. Neither outgrows `_HELD`."""

    def __init__(self) -> None:
        self._head = ""
        self._tail = ""
        self._length = 0

    def write(self, text: str) -> None:
        self._length += len(text)
        room = _HELD - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:][-_HELD:])[-_HELD:]

    def __str__(self) -> str:
        if self._length <= 2 * _HELD:
            return self._head + self._tail
        dropped = self._length - 2 * KEPT_AT_EACH_END
        return f"{redact(self._head)[:-_MARGIN]}\n[{dropped:,} characters left out]\n{redact(self._tail)[_MARGIN:]}"
