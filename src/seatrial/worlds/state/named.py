"""A state that a suite names, made ready to read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from seatrial.core.errors import InputError, unknown
from seatrial.core.world import Source, StateReader
from seatrial.parsing.documents import Document
from seatrial.worlds.settings import EPISODE_FOLDER, filled, in_folder
from seatrial.worlds.spec import LoadContext
from seatrial.worlds.state import asked
from seatrial.worlds.state.asked import AskedState
from seatrial.worlds.state.folder import FolderState
from seatrial.worlds.state.postgres import PostgresServer
from seatrial.worlds.state.settings import StateReading, names_function, postgres_url
from seatrial.worlds.state.sqlite_file import SqliteFileState, is_sqlite

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class NamedState:
    name: str
    reader: Callable[[Path | None], StateReader]  # takes the episode's folder
    may_have_sql: bool = False
    owner: Source | None = None  # it is in the folder that this source has for each episode


def load_state(name: str, spec: str | StateReading, context: LoadContext, sources: list[Source]) -> NamedState:
    """`context.written` is this one state."""
    written = context.written
    try:
        if isinstance(spec, StateReading):
            return _asked_for(name, spec, context, sources)
        return _at_place(name, filled({"`state`": spec})["`state`"], context, sources)
    except InputError as error:
        raise error if error.file else written.error(error.message) from None


def _asked_for(name: str, spec: StateReading, context: LoadContext, sources: list[Source]) -> NamedState:
    if spec.get is not None:
        get = partial(asked.get, spec.get, filled(spec.headers), spec.timeout)
        return NamedState(name, lambda _: AskedState(name, get))
    if spec.command is None:
        return _from_function(name, context.written.at("python"), context)
    words = spec.command
    for word in words:
        context.code.argument(word)  # so that a run records the script with the rest of the code

    def reader(folder: Path | None) -> StateReader:
        argv = [in_folder(word, folder) for word in words]
        return AskedState(name, partial(asked.run, argv, context.folder.absolute(), spec.timeout))

    return NamedState(name, reader, owner=_owner(" ".join(words), sources))


def _from_function(name: str, reference: Document, context: LoadContext) -> NamedState:
    function = context.code.function(reference)
    return NamedState(name, lambda _: AskedState(name, function))


def _at_place(name: str, where: str, context: LoadContext, sources: list[Source]) -> NamedState:
    if url := postgres_url(where):
        if find_spec("psycopg") is None:
            raise InputError("a PostgreSQL state needs its client: pip install 'seatrial[postgres]'")
        server = PostgresServer(name, url)
        return NamedState(name, lambda _: server.reader(), may_have_sql=True)
    if names_function(where):
        return _from_function(name, context.written, context)
    where = where.removeprefix("sqlite:///")
    if "://" in where:
        raise InputError("a state is a path or a PostgreSQL address. For a URL, write {get: URL}; or use {command}")

    path = Path(where.replace("\\", "/")).expanduser()
    for source in sources:
        if path.parts and path.parts[0] in (source.episode_files or ()):  # each episode has its own copy
            return NamedState(name, partial(_path_reader, name, f"{EPISODE_FOLDER}/{path}"), True, source)
    if owner := _owner(where, sources):
        return NamedState(name, partial(_path_reader, name, str(path)), True, owner)
    path = context.folder.absolute() / path
    if not path.exists() and not (context.has_reset and path.parent.is_dir()):
        siblings = [each.name for each in path.parent.glob("*")]
        raise InputError(f"`state` has an {unknown('file', path.name, siblings)} Paths are relative to the suite file.")
    return NamedState(name, partial(_path_reader, name, str(path)), not path.exists() or is_sqlite(path))


def _owner(text: str, sources: list[Source]) -> Source | None:
    if EPISODE_FOLDER not in text:
        return None
    owners = [source for source in sources if source.episode_files is not None]
    if len(owners) != 1:
        raise InputError(
            f"{EPISODE_FOLDER} is the folder of an MCP server that is started by a command, and there are "
            f"{len(owners)} here. Put this `state` beside the `mcp` that it belongs to"
        )
    return owners[0]


def _path_reader(name: str, where: str, folder: Path | None) -> StateReader:
    """What is there may be new since the suite was loaded."""
    path = Path(in_folder(where, folder))
    if is_sqlite(path):
        return SqliteFileState(name, path)
    if path.suffix in _JSON_SUFFIXES and not path.is_dir():
        return AskedState(name, partial(asked.read_file, path))
    return FolderState(name, path)
