"""An episode as the bytes that are stored: its export row, compressed."""

import threading

import msgspec
import zstandard

from seatrial.core.secrets import MASK, known_keys
from seatrial.core.trace import Episode
from seatrial.core.values import to_json

_decode = msgspec.json.Decoder(Episode).decode
_thread = threading.local()  # zstandard's contexts can't be shared between threads


class Packer:
    """Every stored episode passes here, so this is where keys are taken out."""

    def __init__(self) -> None:
        self._keys = [to_json(key)[1:-1] for key in known_keys()]
        self._compress = zstandard.ZstdCompressor(level=1).compress

    def pack(self, episode: Episode) -> bytes:
        row = to_json(episode)
        for key in self._keys:
            row = row.replace(key, MASK.encode())
        return self._compress(row)


def unpack(packed: bytes) -> Episode:
    if not hasattr(_thread, "decompress"):
        _thread.decompress = zstandard.ZstdDecompressor().decompress
    return _decode(_thread.decompress(packed))
