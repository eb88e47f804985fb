"""The user's own Python, found from references such as `agent.py:fn` and `package.module:name`."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from hashlib import blake2b
from pathlib import Path
from types import ModuleType
from typing import Any

from seatrial.core.errors import InputError, unknown
from seatrial.core.origins import is_library
from seatrial.core.secrets import redact
from seatrial.parsing.documents import Document

_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".go")  # any other file may be a log
_FILE_NAME = re.compile(r"[\w./-]+")
_IMPORT = re.compile(r"^.*\b(?:import|from|require|require_relative)\b.*$", re.MULTILINE)
_PROMPT = re.compile(r"(prompt|instruction|system|policy).*\.(txt|md|ya?ml)$|\.(j2|jinja2?|prompt)$", re.IGNORECASE)

_FRESH_S = 60  # generous, since an import can take long

# What earlier suites in this process added. Two suites may each have a world.py, and a file may have been edited.
_added_paths: dict[str, set[str]] = {}  # each with the modules that were loaded before it was added
_added_modules: list[str] = []

_is_importing = ContextVar("is_importing", default=False)


class Code:
    """The user's code, as one suite's load finds it.

    Making one forgets the modules that earlier suites imported. `files` and `folders` only grow. `workdir`
    follows an import that changes folder, and the process's own folder is put back after each.
    """

    def __init__(self, folder: Path) -> None:
        if _is_importing.get():  # every worker would start another run, and so would each of its workers
            raise InputError('it starts a run when it is imported. Put that under `if __name__ == "__main__":`')
        self.workdir = Path.cwd()  # where the user's code expects to be, since a script may move as it is imported
        self.files: set[Path] = set()
        self.folders: set[Path] = set()  # in which commands run
        self._folder = folder
        _forget_earlier_suites()
        _search(folder)

    def named(self, reference: Document) -> Any:
        """The object that a reference names."""
        where, colon, name = str(reference.data).strip().rpartition(":")
        if not colon or not where or not all(part.isidentifier() for part in name.split(".")):
            raise reference.error(f"expected file.py:name or package.module:name, not {reference.data!r}")
        found: Any = self._import(where, reference)
        for part in name.split("."):
            if not hasattr(found, part):
                public = [each for each in dir(found) if not each.startswith("_")]
                raise reference.error(f"{where} has an {unknown('name', part, public)}")
            found = getattr(found, part)
        return found

    def function(self, reference: Document) -> Any:
        found = self.named(reference)
        if not callable(found):
            raise reference.error(f"{reference.data} is a {type(found).__name__}, not a function")
        return found

    def taking_one(self, reference: Document, argument: str) -> Any:
        function = self.function(reference)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise reference.error(
                f"{reference.data} yields; wrap it in a function that reads it and returns the result"
            )
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise reference.error(f"{reference.data} must take one argument, {argument}") from None
        except ValueError:  # it has no signature to read
            pass
        return function

    def module(self, reference: Document) -> ModuleType:
        return self._import(str(reference.data).strip(), reference)

    def command(self, argv: Sequence[str], written: Document) -> list[str]:
        """A command starts in an empty folder, so a script that isn't beside the suite would fail every episode."""
        found = [self.argument(each) for each in argv]
        script = Path(found[1] if len(found) > 1 and found[1].split() == [found[1]] else "")
        if script.suffix in _SOURCE_SUFFIXES and not str(script).startswith("-") and not script.is_absolute():
            siblings = [each.name for each in (self._folder / script).parent.glob(f"*{script.suffix}")]
            raise written.error(f"{unknown('file', script.name, siblings)} Paths are relative to the suite file.")
        return found

    def folder(self, written: Document) -> Path:
        folder = (self._folder / Path(str(written.data)).expanduser()).resolve()
        if not folder.is_dir():
            raise written.error(f"there is no folder {written.data!r}. Paths are relative to the suite file.")
        self.folders.add(folder)
        return folder

    def argument(self, written: str) -> str:
        """A command's argument, made absolute if it names a file beside the suite."""
        file = self._folder.absolute() / written  # not resolved: a virtual environment's python is a link
        if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a long text
            return written
        if file.suffix in _SOURCE_SUFFIXES:
            self.files |= _with_what_it_names(file.resolve())
        return str(file)

    def _import(self, where: str, reference: Document) -> ModuleType:
        if where == "__main__":
            raise reference.error("workers can't import `__main__`; name the script's file, as script.py:name")
        file = (self._folder / Path(where.replace("\\", "/")).expanduser()).resolve()
        if where.endswith(".py") and not file.is_file():
            siblings = [each.name for each in file.parent.glob("*.py")]
            raise reference.error(f"{unknown('file', file.name, siblings)} Paths are relative to the suite file.")
        if not where.endswith(".py") and not all(part.isidentifier() for part in where.split(".")):
            raise reference.error(f"{where!r} is neither a .py file nor a module's name")
        try:
            with self._importing():
                module = _import_file(file) if where.endswith(".py") else _import_module(where)
        except (Exception, SystemExit) as error:
            raise _explain(error, where, reference) from None
        self.files.update(_own_file(module))
        return module

    @contextmanager
    def _importing(self) -> Iterator[None]:
        known = set(sys.modules)
        token = _is_importing.set(True)
        try:
            with redirect_stdout(sys.stderr), chdir(self.workdir):
                yield
                self.workdir = Path.cwd()
        finally:
            _is_importing.reset(token)
            for name in sys.modules.keys() - known:
                for file in _own_file(sys.modules[name]):
                    self.files.add(file)
                    _added_modules.append(name)
                    _drop_hasty_bytecode(file)


def _own_file(module: ModuleType) -> list[Path]:
    file = getattr(module, "__dict__", {}).get("__file__")
    return [Path(file).resolve()] if isinstance(file, str) and file.endswith(".py") and not is_library(file) else []


def _with_what_it_names(script: Path) -> set[Path]:
    """Nobody sees what a command opens, so its modules and prompts are told from its text."""
    found = {script}
    waiting = [script]
    while waiting:
        file = waiting.pop()
        named = {each for folder in {file.parent, script.parent} for each in _named_in(file, folder)}
        waiting += [each for each in named - found if each.suffix in _SOURCE_SUFFIXES]
        found |= named
    return found


def _named_in(script: Path, folder: Path) -> Iterator[Path]:
    text = script.read_text(errors="replace")
    names = {word for word in _FILE_NAME.findall(text) if word.endswith(_SOURCE_SUFFIXES) or _PROMPT.search(word)}
    for line in _IMPORT.findall(text):
        words = _FILE_NAME.findall(line)
        within = [f"{words[1]}.{word}" for word in words[3:]] if words[0] == "from" else []  # modules of a package
        for word in (*words, *within):
            module = word if "/" in word else word.lstrip(".").replace(".", "/")
            names |= {f"{module}{script.suffix}", f"{module}/__init__.py"}
    files = (folder / name.lstrip("/") for name in names)
    return (file.resolve() for file in files if os.path.isfile(file) and os.access(file, os.R_OK))  # noqa: PTH113


def _drop_hasty_bytecode(file: Path) -> None:
    """Bytecode knows its source's time only to the second, so it would hide another edit made within that second."""
    with suppress(OSError):
        if time.time() - file.stat().st_mtime < _FRESH_S:
            Path(importlib.util.cache_from_source(str(file))).unlink()


def _forget_earlier_suites() -> None:
    while _added_modules:
        sys.modules.pop(_added_modules.pop(), None)
    while _added_paths:
        path, known = _added_paths.popitem()
        if path in sys.path:
            sys.path.remove(path)
        for name in sys.modules.keys() - known:  # such as one that a function imported when it was called
            natural = Path(path, *name.split(".")).resolve()
            if {natural.with_suffix(".py"), natural / "__init__.py"} & set(_own_file(sys.modules[name])):
                del sys.modules[name]
    importlib.invalidate_caches()


def _search(folder: Path) -> None:
    """Last on the path, so that a user's email.py or agents.py hides nothing that is installed."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _added_paths[str(folder)] = set(sys.modules)


def _import_module(name: str) -> ModuleType:
    _search(Path.cwd())
    return importlib.import_module(name)


def _import_file(file: Path) -> ModuleType:
    """Under its natural name where that leads to it, so that the user's other files get the same module."""
    root = file.parent
    parts = [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        parts = [root.name, *parts]
        root = root.parent
    _search(root)
    _search(file.parent)
    if parts and parts[0].isidentifier() and _leads_to(parts[0], root):
        return importlib.import_module(".".join(parts))

    name = f"{file.stem.replace('.', '_')}_{blake2b(bytes(file), digest_size=4).hexdigest()}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _leads_to(name: str, root: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return False
    origin = spec and spec.origin and Path(spec.origin).resolve()
    return origin in (root / f"{name}.py", root / name / "__init__.py")


def _explain(error: BaseException, where: str, reference: Document) -> InputError:
    """One message, at the last line of the user's own that ran."""
    if isinstance(error, InputError) and error.file is not None:
        return error
    if isinstance(error, SyntaxError) and error.filename:
        return InputError(f"SyntaxError: {error.msg}", error.filename, error.lineno)
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        cause += ". Install it in the environment that Seatrial runs in"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not is_library(frame.filename)]
    if not theirs:
        return reference.error(f"can't import {where}: {cause}")
    named_at = f" (named at {reference.path}:{reference.line()})" if reference.path else ""
    return InputError(redact(f"can't import {where}{named_at}: {cause}"), theirs[-1].filename, theirs[-1].lineno)
