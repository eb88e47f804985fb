"""An episode as the bytes that are stored: its export row, compressed.

The transcript is a second zstd frame after the rest of the row, so that whoever needs only the rest can drop it unread.
"""

import threading

import msgspec
import zstandard
from msgspec.structs import replace

from seatrial.core.masking import has_stand_ins, masked
from seatrial.core.secrets import secret_finder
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
        self._compress = zstandard.ZstdCompressor(level=1).compress

    def pack(self, episode: Episode) -> bytes:
        frames = _frames(episode)
        text = b"".join(frames).decode()
        if secret_finder().may_be_in(text) or has_stand_ins(text):
            frames = _frames(masked(_decode(to_json(episode))))
        return b"".join(map(self._compress, frames))


def _frames(episode: Episode) -> list[bytes]:
    if episode.transcript is None:
        return [to_json(episode)]
    return [to_json(replace(episode, transcript=None)), to_json(episode.transcript)]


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
