"""A suite's `world`, ready to open."""

from pathlib import Path

from seatrial.core.errors import unknown
from seatrial.core.world import Source
from seatrial.faults.registry import KINDS
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.worlds.spec import LoadContext, SourceSpec
from seatrial.worlds.wrapping.errors import ANY_ERROR


def load_world(spec: str | SourceSpec, written: Document, folder: Path, code: Code) -> Source:
    return _load_source(spec, LoadContext(written, folder, code))


def _load_source(spec: str | SourceSpec, context: LoadContext) -> Source:
    written = context.written
    source = context.code.named(written) if isinstance(spec, str) else spec.load(context)
    if not isinstance(source, Source):
        raise written.error(f"{written.data} is a {type(source).__name__}, not a World or SqlWorld")
    known = {ANY_ERROR, *KINDS, *(kind.family for kind in KINDS.values())}
    for kind in sorted(source.mapped_faults - known):
        raise written.error(f"`errors` has an {unknown('fault kind', kind, known)}", "errors", kind)
    return source
