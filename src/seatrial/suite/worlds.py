"""A suite's `world`, ready to open."""

from seatrial.core.world import AnyWorld
from seatrial.files.documents import Document
from seatrial.suite.code import Code
from seatrial.worlds.functions import FunctionWorld


def load_world(written: Document, code: Code) -> AnyWorld:
    world = code.named(written)
    if not isinstance(world, FunctionWorld):
        raise written.error(f"{written.data} is a {type(world).__name__}, not a World or SqlWorld")
    return world  # type: ignore[return-value]
