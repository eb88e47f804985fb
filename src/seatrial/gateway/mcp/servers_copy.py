"""A program's own `mcpServers` file, copied so that each of its servers leads through the gateway."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from seatrial.gateway import bridge
from seatrial.gateway.mcp.view import sessions_of
from seatrial.gateway.served import Served
from seatrial.worlds.mcp.listed_servers import ListedServer
from seatrial.worlds.mcp.servers_file import TYPE_KEYS, URL_KEYS, ServersFile, UrlServer

_SHELLS = ("sh", "bash", "dash", "zsh")
_BEFORE_A_PATH = re.compile(r"(--?[\w-]+=|\w+=)?@?")
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';&|<>()])+""")


@dataclass(frozen=True)
class ServersCopies:
    """For each file, by its real path, the episode's copy."""

    copies: Mapping[Path, Path]
    cwd: Path | None  # the program's

    def command(self, argv: list[str]) -> list[str]:
        if Path(argv[0]).name in _SHELLS and "-c" in argv[:-1]:
            at = argv.index("-c") + 1
            argv = [*argv[:at], _SHELL_WORD.sub(self._in_shell, argv[at]), *argv[at + 1 :]]
        return [self._rewritten(each) for each in argv]

    def environment(self, usual: Mapping[str, str]) -> dict[str, str]:
        given = {name: self._rewritten(value) for name, value in usual.items()}
        first = next(iter(self.copies.values()), None)
        return given if first is None else given | {"SEATRIAL_MCP_CONFIG": str(first)}

    def _rewritten(self, value: str) -> str:
        """A value that names a file, perhaps after `--flag=` or `@`, names its copy."""
        start = _BEFORE_A_PATH.match(value)
        before = start[0] if start else ""
        for file, copy in self.copies.items():
            path = os.path.expanduser(value.removeprefix(before))  # noqa: PTH111 - Path raises on an unknown user
            if path and os.path.realpath((self.cwd or file.parent) / path) == str(file):
                return f"{before}{copy}"
        return value

    def _in_shell(self, word: re.Match[str]) -> str:
        plain = "".join(shlex.split(word[0].replace("\\", "\\\\")))
        rewritten = self._rewritten(plain)
        return word[0] if rewritten == plain else shlex.quote(rewritten)


def copy_servers_files(served: Served, folder: Path, cwd: Path | None) -> ServersCopies:
    """The copies hold none of the servers' keys, and nothing of a server that isn't part of the world."""
    servers = [each.source for each in sessions_of(served.live) if isinstance(each.source, ListedServer)]
    copies = {}
    for number, file in enumerate(dict.fromkeys(each.listing.file for each in servers)):
        entries = {each.name: _entry(each, served) for each in servers if each.listing.file is file}
        copy = folder / str(number) / file.path.name
        copy.parent.mkdir()
        copy.write_text(json.dumps(_holding(entries, file), indent=2), encoding="utf-8")
        copies[file.path] = copy
    return ServersCopies(copies, cwd)


def _holding(entries: dict[str, Any], file: ServersFile) -> Any:
    whole = deepcopy(file.document.data)
    parent = whole
    *way, last = file.servers.keys
    for key in way:
        parent = parent[key]
    parent[last] = entries
    if "inputs" in parent:
        parent["inputs"] = []
    return whole


def _entry(server: ListedServer, served: Served) -> dict[str, Any]:
    """It is reached as before, since a client may know only that way. The gateway has no SSE, so that becomes stdio."""
    written = server.listing.file.servers.data[server.name]
    url = f"{served.mcp_url}/{quote(server.name, safe='')}"
    entry = {key: value for key, value in written.items() if key not in ("envFile", "cwd", "auth", "oauth")}
    entry |= {key: {} for key in ("env", "headers") if key in entry}
    if isinstance(server.reached, UrlServer) and server.reached.transport == "http":
        return entry | {key: url for key in URL_KEYS if key in entry}
    program, *args = bridge.command(url)
    entry = {key: value for key, value in entry.items() if key not in (*URL_KEYS, "headers")}
    return entry | {key: "stdio" for key in TYPE_KEYS if key in entry} | {"command": program, "args": args}
