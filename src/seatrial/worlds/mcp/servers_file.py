"""An `mcpServers` file, as Claude Desktop, Claude Code, Cursor, VS Code and their like keep it.

Its `env` and `headers` hold keys, so no message here quotes a value.
"""

import io
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from seatrial.core.errors import InputError, unknown
from seatrial.core.secrets import keep_secret
from seatrial.core.text import is_http_url
from seatrial.core.values import as_text
from seatrial.parsing.documents import Document, read_document
from seatrial.parsing.text import Keys, read_text

URL_KEYS = ("url", "serverUrl", "httpUrl")
TYPE_KEYS = ("type", "transport", "transportType")

_PLACES: tuple[Keys, ...] = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp.servers",))
_EDITORS_FOLDERS = (".vscode", ".cursor", ".roo", ".gemini")
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([\w./-]+)(?::-([^}]*))?\}")
_NAMES_A_KEY = re.compile(r"key|token|secret|passw|credential|cookie|auth(?!or\b|or_)|(\b|_)(pat|pass|pwd)$", re.I)
_NAMES_A_SETTING = re.compile(r"(path|file|dir|url|uri|mode|type|name|method)$", re.IGNORECASE)
_RANDOM = re.compile(r"[\w.-]*(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}[\w.+=-]*")
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)


def _scalar_as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


_Text = Annotated[str, BeforeValidator(_scalar_as_text)]


class _Entry(BaseModel):
    """Each client has keys of its own, such as `autoApprove`, so unknown ones are let be."""

    command: str | None = None
    args: list[_Text] | None = None
    env: dict[str, _Text | None] | None = None
    env_file: str | None = Field(None, alias="envFile")
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices(*URL_KEYS))
    headers: dict[str, _Text | None] | None = None
    type: str | None = Field(None, validation_alias=AliasChoices(*TYPE_KEYS))
    disabled: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class StdioServer:
    argv: list[str] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    cwd: Path


@dataclass(frozen=True)
class UrlServer:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    transport: Literal["http", "sse"]


class ServersFile:
    """`servers` is the part of the file that lists them. `cwd` is where their client would start them."""

    def __init__(self, path: Path, cwd: Path | None = None) -> None:
        self.path = path.absolute()
        self.document = read_document(path, commented_json=True)
        self.servers = _servers_in(self.document)
        folder = self.path.parent
        in_project = folder.name in _EDITORS_FOLDERS and folder.parent != Path.home()
        self.cwd = cwd or (folder.parent if in_project else folder)
        self._workspace = folder.parent if in_project else self.cwd

    def names(self) -> list[str]:
        """Those that aren't switched off."""
        entries = {name: self.servers.at(name).parse(_Entry) for name in self.servers.data}
        return [name for name, entry in entries.items() if entry.enabled and not entry.disabled]

    def server(self, name: str) -> StdioServer | UrlServer:
        """With its variables filled in. Its keys are masked from then on."""
        written = self.servers.at(name)
        entry = written.parse(_Entry)
        if bool(entry.command) == bool(entry.url):
            raise written.error(f"the server {name!r} needs either a `command` or a `url`")
        server = self._program(entry, written) if entry.command else self._endpoint(entry, written)
        for label, key in _keys_of(server):
            keep_secret(f"{name}.{label}", key)
        return server

    def _program(self, entry: _Entry, written: Document) -> StdioServer:
        env = {}
        if entry.env_file:
            env = _read_env_file(self.cwd / self._path(entry.env_file, written.at("envFile")))
        for name, value in (entry.env or {}).items():
            if value is not None:
                env[name] = self._filled(value, written.at("env", name), env)
        cwd = self.cwd / self._path(entry.cwd or ".", written.at("cwd"))
        if not cwd.is_dir():
            raise written.error(f"`cwd`: there is no folder {cwd}", "cwd")
        command = self._filled(entry.command or "", written.at("command"), env).strip()
        args = [self._filled(each, written.at("args", number), env) for number, each in enumerate(entry.args or ())]
        return StdioServer([*_words(command, cwd, env.get("PATH"), written), *args], env, cwd)

    def _endpoint(self, entry: _Entry, written: Document) -> UrlServer:
        url = self._filled(entry.url or "", written.at("url")).strip()
        if not is_http_url(url):
            raise written.error("expected an address that starts with http:// or https://", "url")
        given = {name: value for name, value in (entry.headers or {}).items() if value is not None}
        headers = {name: self._filled(value, written.at("headers", name)).strip() for name, value in given.items()}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                message = f"the header {name} has a character that HTTP can't carry, such as a no-break space"
                raise written.error(message, "headers", name)
        is_sse = entry.type.lower() == "sse" if entry.type else urlsplit(url).path.rstrip("/").endswith("/sse")
        return UrlServer(url, headers, "sse" if is_sse else "http")

    def _path(self, text: str, written: Document) -> Path:
        return Path(self._filled(text, written)).expanduser()

    def _filled(self, text: str, written: Document, own: Mapping[str, str] | None = None) -> str:
        editors = {
            "workspaceFolder": str(self._workspace),
            "workspaceFolderBasename": self._workspace.name,
            "userHome": str(Path.home()),
            "cwd": str(self.cwd),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

        def value_of(found: re.Match[str]) -> str:
            kind, name, default = found.groups()
            if kind == "input":
                return self._input(name, written)
            known = {**(own or {}), **os.environ, **({} if kind else editors)}
            if default is not None:
                return known.get(name) or default
            if name not in known:
                raise written.error(f"it needs the environment variable {name}, which isn't set")
            return known[name]

        return _VARIABLE.sub(value_of, text)

    def _input(self, name: str, written: Document) -> str:
        """VS Code would ask for it."""
        variable = re.sub(r"\W", "_", name).upper()
        inputs = self.document.at(*self.servers.keys[:-1], "inputs").data
        listed = [each for each in inputs if isinstance(each, dict)] if isinstance(inputs, list) else []
        declared = next((each for each in listed if each.get("id") == name), {})
        value = os.environ.get(variable, declared.get("default"))
        if value is None:
            raise written.error(f"an editor would ask for ${{input:{name}}}. Set it in the variable {variable}")
        if declared.get("password"):
            keep_secret(variable, as_text(value))
        return as_text(value)


def _servers_in(document: Document) -> Document:
    for place in _PLACES:
        servers = document.at(*place)
        if servers.data is None:
            continue
        if not isinstance(servers.data, dict) or not servers.data:
            raise servers.error(f"`{place[-1]}` must hold at least one server, each under its name")
        return servers
    message = "it lists no MCP servers. They go under `mcpServers`, or under `servers` as in VS Code"
    for key in document.data if isinstance(document.data, dict) else ():
        if "server" in key.lower():
            raise document.error(f"{message}: {unknown('key', key, ['mcpServers', 'servers'])}", key)
    raise document.error(message)


def _words(command: str, cwd: Path, search_path: str | None, written: Document) -> list[str]:
    """Cursor takes a whole command line there, and a program's path may hold a space too."""

    def found(program: str) -> str | None:
        return shutil.which(cwd / Path(program).expanduser() if "/" in program else program, path=search_path)

    if program := found(command):
        return [str(program)]
    try:
        first, *rest = shlex.split(command)
    except ValueError:
        raise written.error("`command` is empty, or has a quote that is never closed", "command") from None
    if program := found(first):
        return [str(program), *rest]
    raise written.error(f"can't start the MCP server: there is no program {first!r} on the PATH", "command")


def _read_env_file(path: Path) -> dict[str, str]:
    try:
        from dotenv import dotenv_values
    except ImportError:
        raise InputError("`envFile` needs python-dotenv: pip install 'seatrial[mcp]'", path) from None
    values = dotenv_values(stream=io.StringIO(read_text(path)))
    return {name: value for name, value in values.items() if value is not None}


def _keys_of(server: StdioServer | UrlServer) -> Iterator[tuple[str, str]]:
    """A value is a key by its name, or by looking random. Some servers take theirs in an argument or the address."""
    if isinstance(server, UrlServer):
        named = list(server.headers.items())
        addresses = [server.url]
    else:
        named = [*server.env.items(), *_options(server.argv)]
        addresses = [each for each in (*server.argv, *server.env.values()) if "://" in each]
    for address in addresses:
        path, _, query = address.partition("?")
        named += parse_qsl(query)
        named += [("url", part) for part in path.split("/")[3:]]
        named += [("password", each) for each in re.findall(r"://[^/:]*:([^@]+)@", path)]
    for name, value in named:
        is_named = _NAMES_A_KEY.search(name) and not _NAMES_A_SETTING.search(name)
        if is_named or _RANDOM.fullmatch(value) or _SCHEME.match(value):
            yield name, _SCHEME.sub("", value.strip())


def _options(argv: list[str]) -> Iterator[tuple[str, str]]:
    """As in `--api-key X`, `--token=X`, Docker's `-e TOKEN=X` and `--header "Authorization: X"`."""
    for before, word in pairwise(argv):
        if setting := re.fullmatch(r"([\w-]+)(?:=|: *)(?!//)(.+)", word):
            yield setting[1], setting[2].strip()
        elif before.startswith("-") and not word.startswith("-"):
            yield before, word
