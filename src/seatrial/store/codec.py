"""An episode as the bytes that are stored: its export row, compressed."""

import os
import threading
from typing import Any

import msgspec
import zstandard

from seatrial.core.secrets import MASK, known_keys, redact
from seatrial.core.trace import FORMAT, REVISION, Episode
from seatrial.core.values import from_json, to_json
from seatrial.store.upgrade import upgrade

_decode = msgspec.json.Decoder(Episode).decode
_CURRENT = to_json({"format": FORMAT, "revision": REVISION})[:-1] + b","  # how a row of today's begins
_thread = threading.local()  # zstandard's contexts can't be shared between threads


class Packer:
    """Every stored episode passes here, so this is where keys are taken out."""

    def __init__(self) -> None:
        self._variables = -1
        self._keys: dict[str, bytes] = {}
        self._compress = zstandard.ZstdCompressor(level=1).compress

    def pack(self, episode: Episode) -> bytes:
        if len(os.environ) != self._variables:  # an agent may load its .env file only once it is called
            self._variables, self._keys = len(os.environ), {key: to_json(key)[1:-1] for key in known_keys()}
        row = to_json(episode)
        if (b"://" in row and b"@" in row) or any(key in row for key in self._keys.values()):
            row = to_json(self._redacted(from_json(row)))
        return self._compress(row)

    def _redacted(self, value: Any) -> Any:
        """Value by value, since a key of digits would otherwise leave broken JSON."""
        if isinstance(value, dict):
            return {redact(name, self._keys): self._redacted(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        if isinstance(value, str):
            return redact(value, self._keys)
        return MASK if isinstance(value, int) and str(value) in self._keys else value


def unpack(packed: bytes) -> Episode:
    if not hasattr(_thread, "decompress"):
        _thread.decompress = zstandard.ZstdDecompressor().decompress
    row = _thread.decompress(packed)
    if row.startswith(_CURRENT):
        return _decode(row)
    return msgspec.convert(upgrade(from_json(row)), Episode)
