"""The suite that a command line stands for. It is written out and then loaded, so every other command can use it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from yarl import URL

from seatrial.agents.command import PROMPT_PLACEHOLDER
from seatrial.core.errors import InputError
from seatrial.core.secrets import known_keys
from seatrial.parsing.yaml_text import to_yaml
from seatrial.worlds.http.addresses import is_loopback
from seatrial.worlds.http.spec import HttpSettings
from seatrial.worlds.mcp.listed_servers import not_on_this_machine, remote_host
from seatrial.worlds.mcp.servers_file import ServersFile
from seatrial.worlds.settings import reset_from_text
from seatrial.worlds.state.settings import postgres_url, state_from_text

Written = dict[str, Any]

_HEADER = """Written by `seatrial try`. `seatrial run`, `hunt` and `gate` take it as it is.
Paths are relative to this file.
A task with no `checks` succeeds when it changes what its clean runs change."""
_NAMED = re.compile(r"([A-Za-z_]\w*)=(.+)", re.DOTALL)
_MOST_REQUESTS = 1000  # a client pages and polls far more than a model calls tools


@dataclass(frozen=True)
class TryRequest:
    """What the command line said."""

    command: Sequence[str]
    backends: Sequence[str] = ()
    openapi: Sequence[str] = ()
    states: Sequence[str] = ()
    reset: str | None = None
    prompts: Sequence[str] = ()
    allow: Sequence[str] = ()
    live: bool = False
    seed: int | None = None
    mcp: str | None = None


def write_suite(request: TryRequest, folder: Path) -> Path:
    text = to_yaml(suite_of(request, folder), _HEADER)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError("is not empty, and nothing is ever overwritten. Choose another --out", folder)
        (folder / "suite.yaml").write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't make a run folder here: {error.strerror}. Choose another --out", folder) from None
    return folder / "suite.yaml"


def suite_of(request: TryRequest, folder: Path) -> Written:
    """Its paths are relative to `folder`."""
    if not request.command or not request.command[0]:
        raise InputError("give the agent's command after --, as in: seatrial try --backend URL -- python agent.py")
    return {
        "name": "try",
        "seed": request.seed or 0,
        "world": _world(request, folder),
        "agents": {"agent": _agent(request, folder)},
        "tasks": _tasks(request),
        "battery": "stress",
        "limits": {"steps": _MOST_REQUESTS},
    }


def _agent(request: TryRequest, folder: Path) -> Written:
    takes_prompt = any("{prompt}" in argument for argument in request.command)
    if takes_prompt and not request.prompts:
        raise InputError("the command has {prompt}, so say what goes there with --prompt")
    command = [_without_keys(argument.replace("{prompt}", PROMPT_PLACEHOLDER)) for argument in request.command]
    return {"command": command, "cwd": _relative(".", folder), "stdin": bool(request.prompts) and not takes_prompt}


def _without_keys(argument: str, prefix: str = "env:") -> str:
    """The shell has put a key from the environment there, so the suite names its variable."""
    for key in known_keys():
        holders = {name: value.strip() for name, value in os.environ.items() if key in value}
        for variable, value in holders.items():  # it may hold the key within an address
            argument = argument.replace(value, f"${{{prefix}{variable}}}")
        if key in argument:
            raise InputError("the command holds a key, and a suite is never written with one. Pass it in a variable")
    return argument


def _tasks(request: TryRequest) -> list[Written]:
    if not all(prompt.strip() for prompt in request.prompts):
        raise InputError("--prompt is empty")
    prompts = list(dict.fromkeys(request.prompts)) or [_without_keys(shlex.join(request.command))]
    return [{"id": str(number), "prompt": prompt} for number, prompt in enumerate(prompts, 1)]


def _world(request: TryRequest, folder: Path) -> Written:
    sources = _backends(request, folder)
    if request.mcp is not None:
        sources[_free("mcp", sources)] = {"mcp_servers": _mcp_servers(request, request.mcp, folder)}
    if not sources:
        raise InputError(
            "name the service that the agent's tools call, as in --backend http://127.0.0.1:8420, "
            "or its MCP servers, as in --mcp mcp.json"
        )
    world: Written = next(iter(sources.values())) if len(sources) == 1 else {"sources": sources}
    states: Written = {}
    for given in request.states:
        name, where = _named(given)
        states[_free(name or "state", states)] = _state(where, folder)
    if states:
        world["state"] = states
    if request.reset is not None:
        world["reset"] = _from_here(reset_from_text(request.reset), folder)
    return world


def _backends(request: TryRequest, folder: Path) -> dict[str, Written]:
    backends: dict[str, Written] = {}
    for given in dict.fromkeys(request.backends):
        variable, address = _named(given)
        settings = {"url": address if "://" in address else f"http://{address}", "variable": variable}
        url = URL(_checked(settings, "--backend").url)
        if not is_loopback(url.host) and not request.live:
            raise InputError(
                f"{url.host} isn't on this machine, and a trial repeats writes on purpose. "
                "If it is a test system, add --live"
            )
        name = re.sub(r"_(base_)?(url|base|endpoint|host)$", "", (variable or "").lower())
        backends[_free(name or "backend", backends)] = {**settings, "live": not is_loopback(url.host)}
    for settings, file in _with_openapi(backends.values(), request.openapi):
        settings["openapi"] = _relative(file, folder)
    for first in list(backends.values())[:1]:
        first["allow"] = _allowed(request)
    return {name: {"http": {key: value for key, value in each.items() if value}} for name, each in backends.items()}


def _mcp_servers(request: TryRequest, path: str, folder: Path) -> Written:
    """The suite names the file and holds nothing from it, so its keys stay there."""
    file = ServersFile(Path(path).expanduser(), Path.cwd())
    remote = {name: host for name in file.names() if (host := remote_host(file.server(name)))}
    for name, host in remote.items():
        if not request.live:
            raise file.servers.error(f"{not_on_this_machine(name, host)} add --live", name)
    settings = {
        "file": _relative(path, folder),
        "cwd": _relative(".", folder),
        "allow": [] if request.backends else _allowed(request),
        "live": bool(remote),
    }
    return {key: value for key, value in settings.items() if value}


def _allowed(request: TryRequest) -> list[str]:
    return _checked({"url": "http://localhost", "allow": list(request.allow)}, "--allow").allow


def _with_openapi(backends: Iterable[Written], files: Sequence[str]) -> list[tuple[Written, str]]:
    listed = list(backends)
    if len(files) > len(listed):
        raise InputError("each --openapi describes one --backend, in the same order, and there are too few of those")
    for file in files:
        if not Path(file).is_file():
            raise InputError(f"--openapi: there is no file {file!r}")
    return list(zip(listed, files, strict=False))


def _checked(settings: Written, flag: str) -> HttpSettings:
    try:
        return HttpSettings.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{flag}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _state(where: str, folder: Path) -> Any:
    state = state_from_text(where)
    if isinstance(state, dict):
        return _from_here(state, folder)
    if postgres_url(state) or state.startswith("${"):
        return state
    if os.path.exists(os.path.expanduser(state)):  # noqa: PTH110, PTH111 - Path raises on a long command
        return _relative(state, folder)
    if len(state.split()) > 1 and shutil.which(state.split()[0]):
        return _state(f"command: {state}", folder)
    raise InputError(
        f"--state: there is no file or folder {where!r}. It takes a SQLite file, a folder, a PostgreSQL URL, "
        "a URL to get, file.py:function, or `command:` and a command"
    )


def _from_here(written: Written, folder: Path) -> Written:
    """It was typed in the current folder, and a suite's paths and commands start from the suite's own."""
    if "command" in written:
        *shell, line = written["command"]
        return {"command": [*shell, f"cd {shlex.quote(_relative('.', folder))} || exit; {_without_keys(line, '')}"]}
    file, _, function = written.get("python", "").rpartition(":")
    return {"python": f"{_relative(file, folder)}:{function}"} if file.endswith(".py") else written


def _named(given: str) -> tuple[str | None, str]:
    found = _NAMED.fullmatch(given.strip())
    return (found[1], found[2]) if found else (None, given.strip())


def _free(name: str, taken: Written) -> str:
    return f"{name}{len(taken) + 1}" if name in taken else name


def _relative(path: str, folder: Path) -> str:
    return os.path.relpath(Path(path).expanduser().resolve(), folder.resolve())
