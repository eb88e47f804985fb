"""What an agent prints, kept to a size that can be stored."""

KEPT_AT_EACH_END = 16_000


class Output:
    def __init__(self) -> None:
        self._head = ""
        self._tail = ""
        self._length = 0

    def write(self, text: str) -> None:
        self._length += len(text)
        room = KEPT_AT_EACH_END - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:][-KEPT_AT_EACH_END:])[-KEPT_AT_EACH_END:]

    def __str__(self) -> str:
        dropped = self._length - len(self._head) - len(self._tail)
        return self._head + (f"\n[{dropped:,} characters left out]\n" if dropped else "") + self._tail
