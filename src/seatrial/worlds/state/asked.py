"""A state that is read whole each time: from an address, a command, a function or a JSON file.

These block, since a plain function's tool call is driven without the event loop.
"""

import inspect
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import DecodeError

from seatrial.core.errors import WorldError
from seatrial.core.trace import Effect
from seatrial.core.values import from_json
from seatrial.core.world import StateReader
from seatrial.worlds.state.data import DataChanges
from seatrial.worlds.wrapping.intercept import straight_through

MOST_BYTES = 16 << 20
_MISSING = object()


class AskedState(StateReader):
    """`_changes` is made by `begin`. A file that isn't there is empty, once it has been seen to exist."""

    def __init__(self, name: str, read: Callable[[], Any]) -> None:
        self._name = name
        self._read = read
        self._exists = False

    async def begin(self) -> None:
        self._changes = DataChanges(self._name, await self._value())
        _refuse_large(self._changes.size)

    async def changes(self) -> list[Effect] | None:
        effects = self._changes.effects(await self._value())
        _refuse_large(self._changes.size)
        return effects if self._exists else None

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        return self._changes.tables_changed(allowed)

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        return self._changes.left_over(effects)

    async def _value(self) -> Any:
        with straight_through():
            value = self._read()
            value = await value if inspect.isawaitable(value) else value
        if value is _MISSING:
            return {}
        self._exists = True
        return {self._name: value} if isinstance(value, list) else value


def get(url: str, headers: dict[str, str], timeout: float) -> Any:
    """It heeds no proxy and follows no redirect, so it reaches only the host that was named."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(kind(parts.netloc, timeout=timeout)) as connection:
        target = parts._replace(scheme="", netloc="", fragment="").geturl()
        connection.request("GET", target, headers={"Accept": "application/json"} | headers)
        reply = connection.getresponse()
        body = reply.read(MOST_BYTES + 1)
    if reply.status >= 300:
        raise WorldError(f"{url} answered {reply.status}: {body[:300].decode(errors='replace')}")
    return _parsed(body)


def run(argv: list[str], folder: Path, timeout: float) -> Any:
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, stderr=errors, process_group=0
        )
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise WorldError(f"{argv[0]} took over {timeout:g} s. If it is slow, raise `timeout`") from None
        if code:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 500))
            raise WorldError(f"{argv[0]} exited with {code}: {errors.read().decode(errors='replace')}")
        printed.seek(0)
        return _parsed(printed.read(MOST_BYTES + 1))


def read_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _parsed(file.read(MOST_BYTES + 1), as_lines=path.suffix != ".json")
    except FileNotFoundError:
        return _MISSING


def _parsed(data: bytes, as_lines: bool = False) -> Any:
    """JSON, or else a list of its lines, each of which may be JSON."""
    _refuse_large(len(data))
    text = data.decode("utf-8-sig", errors="backslashreplace")
    whole = text if as_lines else _json_or_text(text)
    if whole is not text:
        return whole
    return [_json_or_text(line.removesuffix("\r")) for line in text.split("\n") if line.strip()]


def _json_or_text(text: str) -> Any:
    with suppress(DecodeError):
        if isinstance(value := from_json(text), dict | list):
            return value
    return text


def _refuse_large(size: int) -> None:
    if size > MOST_BYTES:
        raise WorldError(
            f"it is larger than {MOST_BYTES >> 20} MB, and is read whole after every call. "
            "Have it give only what the tasks can touch, or name the database itself"
        )
