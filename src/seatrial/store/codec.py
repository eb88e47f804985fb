"""An episode as the bytes that are stored: its export row, compressed.

The transcript is a second zstd frame after the rest of the row, so that whoever needs only the rest can drop it unread.
"""

import os
import threading
from typing import Any

import msgspec
import zstandard
from msgspec.structs import replace

from seatrial.core.secrets import MASK, known_keys, redact
from seatrial.core.trace import FORMAT, REVISION, Episode, ModelTranscript
from seatrial.core.values import from_json, to_json
from seatrial.store.upgrade import upgrade

_decode = msgspec.json.Decoder(Episode).decode
_decode_transcript = msgspec.json.Decoder(ModelTranscript).decode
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
            self._variables = len(os.environ)
            self._keys = {key: to_json(key)[1:-1] for key in known_keys()}
        if episode.transcript is None:
            return self._frame(episode)
        return self._frame(replace(episode, transcript=None)) + self._frame(episode.transcript)

    def _frame(self, part: Episode | ModelTranscript) -> bytes:
        row = to_json(part)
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


def unpack(packed: bytes, transcript: bool = True) -> Episode:
    row, rest = _first_frame(packed)
    episode = _decode(row) if row.startswith(_CURRENT) else msgspec.convert(upgrade(from_json(row)), Episode)
    if rest and transcript:
        episode.transcript = _decode_transcript(_first_frame(rest)[0])
    return episode


def without_transcript(packed: bytes) -> bytes:
    """The episode as it is sent with a job, which needs its steps and its model's replies but not its requests."""
    return packed[: len(packed) - len(_first_frame(packed)[1])]


def _first_frame(packed: bytes) -> tuple[bytes, bytes]:
    """Its content, and the bytes that follow it."""
    if not hasattr(_thread, "decompressor"):
        _thread.decompressor = zstandard.ZstdDecompressor()
    stream = _thread.decompressor.decompressobj()
    return stream.decompress(packed), stream.unused_data
