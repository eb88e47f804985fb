"""Notices a server that should start fresh and doesn't, with no `state` to look at: its own reads have to show it."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Any

import psutil

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.task import Task
from seatrial.core.values import as_text, contains, to_json
from seatrial.core.world import LEAK, Session, Tool
from seatrial.worlds.state.data import DataChanges

Calls = Sequence[tuple[str, dict[str, Any]]]

_MOST_TRIES = 20  # episodes whose writes don't show in any read
_DATA_SUFFIXES = (".json", ".jsonl", ".db", ".sqlite", ".sqlite3")
_INSTALLED = {"node_modules", "site-packages"}
_INSTALLING_S = 2  # a file that is this much newer than a package's code didn't come with it
_POLL_S = 0.02


class ServerLeakDetector:
    """Reads a spare start of the server before any episode, and another after the first episode whose write shows.

    If the second has what that episode wrote, and the first didn't, the server leaks. That is settled once for each
    process, and `_found` then errors every episode, those in flight too: they wait while `_busy`. An installed server
    may also keep a file beside its own code. That gives it away even if an earlier run has already made every write.
    """

    def __init__(self, start: Callable[[Task], AbstractAsyncContextManager[Session]], remedy: str) -> None:
        self._start = start
        self._remedy = remedy
        self._found: str | None = None
        self._busy = False
        self._task: Task | None = None  # the one that `_first` was read for
        self._reads: Calls = []
        self._first: dict[str, Any] = {}
        self._tries_left = _MOST_TRIES
        self._scripts: set[Path] = set()
        self._since = time.time()

    async def before_episode(self, task: Task, tools: Mapping[str, Tool]) -> None:
        await self._check()
        if self._task is not None or not (reads := _reads(task, tools)):
            return
        self._busy = True
        try:
            async with self._start(task) as spare:
                self._first = await _read(spare, reads)
                self._scripts = _installed_scripts(spare.folder)
        finally:
            self._busy = False
        self._task = task
        self._reads = reads
        self._since = time.time()
        for file in _files_written_beside(self._scripts):
            if task.setup is None and _comes_from(self._first, file):
                self._found = f"the server reads a file beside its own code. Delete {file}"
        await self._check()

    async def after_episode(self, task: Task, session: Session, writes: Calls) -> None:
        for file in _files_written_beside(self._scripts, self._since):
            self._found = f"the server writes a file beside its own code. Delete {file}"
        await self._check()
        if not (writes and self._tries_left and self._task and self._task.setup == task.setup):
            return
        self._tries_left -= 1
        self._busy = True
        try:
            await self._compare(task, session, writes)
        finally:
            self._busy = False
        await self._check()

    async def _compare(self, task: Task, session: Session, writes: Calls) -> None:
        """A record counts only if it holds something that the agent sent, since a clock moves on by itself."""
        sent = [value for _, args in writes for value in _scalars(args)]
        try:
            changed = DataChanges("", self._first).effects(await _read(session, self._reads))
        except WorldError:  # the server has died, and the episode has its own verdict on that
            return
        written = [each for each in changed if any(contains(each.after, value) for value in sent)]
        if not written:
            return
        async with self._start(task) as spare:
            left = DataChanges("", await _read(spare, self._reads)).left_over(written)
        self._tries_left = 0
        if left:
            self._found = f"a new start of the server still gives {as_text(left[0].after)[:200]}, from another episode"

    async def _check(self) -> None:
        while self._busy:
            await asyncio.sleep(_POLL_S)
        if self._found is not None:
            raise WorldError(f"{LEAK}: {self._found}. {self._remedy}")


def _reads(task: Task, tools: Mapping[str, Tool]) -> Calls:
    """The tools that only read and need no arguments, and the calls that the task's checks make."""
    calls: list[tuple[str, dict[str, Any]]]
    calls = [(name, {}) for name, tool in tools.items() if tool.writes is False and _needs_nothing(tool)]
    checked = [(check.tool, check.args) for check in task.checks if check.tool in tools and check.tool is not None]
    return calls + [call for call in checked if call not in calls and not tools[call[0]].writes]


def _needs_nothing(tool: Tool) -> bool:
    return not tool.spec.parameters.get("required")


async def _read(session: Session, reads: Calls) -> dict[str, Any]:
    results = {}
    for number, (tool, args) in enumerate(reads):
        with suppress(ToolError):
            results[str(number)] = await session.call(tool, args)
    return results


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif value and value is not True:
        yield value


def _installed_scripts(folder: Path | None) -> set[Path]:
    """The code that the processes working in this folder run, which a launcher such as npx hides."""
    scripts = set()
    for process in psutil.Process().children(recursive=True) if folder else ():
        with suppress(psutil.Error):
            if folder and Path(process.cwd()) == folder.resolve():
                scripts |= {Path(word).resolve() for word in process.cmdline()[1:] if os.path.isfile(word)}  # noqa: PTH113
    return {script for script in scripts if _INSTALLED.intersection(script.parts)}


def _files_written_beside(scripts: set[Path], since: float | None = None) -> Iterator[Path]:
    """By default, since it was installed."""
    for script in scripts:
        for file in script.parent.iterdir():
            with suppress(OSError):
                limit = since or script.stat().st_ctime + _INSTALLING_S
                if file.suffix in _DATA_SUFFIXES and file.stat().st_mtime > limit:
                    yield file


def _comes_from(results: dict[str, Any], file: Path) -> bool:
    texts = [to_json(value) for value in _scalars(results) if isinstance(value, str)]
    content = file.read_bytes()
    return any(text in content for text in texts)
