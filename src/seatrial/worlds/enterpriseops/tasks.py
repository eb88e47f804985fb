"""The benchmark's task files and dataset rows, as tasks."""

import glob
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from seatrial.core.check import Check
from seatrial.core.errors import InputError
from seatrial.core.spec import Name, wrong_key
from seatrial.core.task import Task
from seatrial.parsing.documents import Document, read_document
from seatrial.worlds.settings import Address

_ENDINGS = (".json", ".jsonl", ".ndjson")
_DOMAINS = {
    "sn-csm-server": "csm",
    "gym-teams-mcp": "teams",
    "gym-calendar": "calendar",
    "gym-email-mcp": "email",
    "gym-itsm-mcp": "itsm",
    "sn-hr-internal": "hr",
    "gym-google-drive-mcp": "drive",
}
_NEEDS = {"database_state": ("query",), "response_check": ("sql_query", "comparison_prompt"), "tool_execution": ()}


def _maybe_json(value: Any) -> Any:
    """A dataset row holds its nested values as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        raise ValueError(f"this text should be JSON: {error}") from None


class _Theirs(BaseModel):
    """Their files carry comments and settings that have no effect, and write an absent value as null or ""."""

    model_config = ConfigDict(extra="ignore", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value not in (None, "")} if type(data) is dict else data


class Auth(_Theirs):
    type: Literal["bearer", "api_key"] | None = None
    token: str = Field("", repr=False)
    header_name: str = "Authorization"


class ServerConfig(_Theirs):
    mcp_server_name: Name
    mcp_server_url: Address
    seed_database_file: Name
    mcp_endpoint: str = "/mcp"
    context: dict[str, Any] = {}
    auth_config: Auth | None = None

    @property
    def headers(self) -> dict[str, str]:
        headers = {}
        if (auth := self.auth_config) and auth.type:
            headers[auth.header_name] = f"Bearer {auth.token}" if auth.type == "bearer" else auth.token
        for key, value in self.context.items():
            headers[key if key.lower().startswith("x-") else f"x-{key.lower().replace('_', '-')}"] = str(value)
        return headers


class GymVerifier(_Theirs):
    verifier_type: Literal["database_state", "response_check", "tool_execution"]
    validation_config: Annotated[dict[str, Any], BeforeValidator(_maybe_json)]
    name: str | None = None
    gym_name: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for key in _NEEDS[self.verifier_type]:
            if not self.validation_config.get(key):
                raise wrong_key("validation_config", f"a {self.verifier_type} verifier needs `{key}`")
        return self


class TaskFile(_Theirs):
    user_prompt: Name
    system_prompt: str | None = None
    gym_servers_config: Annotated[list[ServerConfig], BeforeValidator(_maybe_json), Field(min_length=1)]
    verifiers: Annotated[list[GymVerifier], BeforeValidator(_maybe_json), Field(min_length=1)]
    selected_tools: Annotated[list[str], BeforeValidator(_maybe_json)] = []
    restricted_tools: Annotated[list[str], BeforeValidator(_maybe_json)] = []
    task_id: Name | None = None
    domain: str | None = None


class GymTask(NamedTuple):
    task: Task
    source: TaskFile
    written: Document
    shadowed: int  # verifiers whose name a later one repeats
    skipped: int  # verifiers of a server that the task doesn't have


def task_files(patterns: list[str], folder: Path) -> list[Path]:
    files: dict[Path, None] = {}
    for pattern in patterns:
        path = Path(pattern.replace("\\", "/")).expanduser()
        names = [path] if (folder / path).exists() else glob.glob(str(path), root_dir=folder, recursive=True)  # noqa: PTH207
        found: list[Path] = []
        for match in (folder / name for name in names):
            inside = (each for each in match.rglob("*") if each.suffix.lower() in _ENDINGS and each.name[0] != ".")
            found += [match] if match.is_file() else inside
        if not found:
            raise InputError(f"there are no task files at {pattern!r}. Paths are relative to the suite file")
        files |= dict.fromkeys(sorted(found))
    return list(files)


def read_gym_tasks(file: Path, collapse_names: bool) -> Iterator[GymTask]:
    if file.suffix.lower() == ".parquet":
        raise InputError("save the rows as JSON Lines first, with the dataset's `to_json`", file)
    document = read_document(file)
    rows = [document.at(n) for n in range(len(document.data))] if isinstance(document.data, list) else [document]
    for number, row in enumerate(rows, 1):
        if isinstance(row.data, dict) and "mcp_server_url" in row.data and not row.data.get("gym_servers_config"):
            raise row.error("this is the old single-server form; list the server under `gym_servers_config`")
        source = row.parse(TaskFile)
        yield _as_task(
            source.task_id or (file.stem if row is document else f"{file.stem}-{number}"), source, row, collapse_names
        )


def _as_task(task_id: str, source: TaskFile, written: Document, collapse_names: bool) -> GymTask:
    servers = [server.mcp_server_name for server in source.gym_servers_config]
    named = [
        (verifier.name or f"verifier_{number}", verifier)
        for number, verifier in enumerate(source.verifiers, 1)
        if verifier.gym_name in (None, *servers)
    ]
    if not named:
        raise written.error("every verifier names a server that the task doesn't have", "verifiers")
    last_of_each = dict(named)
    checks = []
    seen = Counter[str]()
    for name, verifier in last_of_each.items() if collapse_names else named:
        seen[name] += 1
        definition = {"type": verifier.verifier_type, "server": verifier.gym_name or servers[0]}
        label = name if seen[name] == 1 else f"{name} ({seen[name]})"
        checks.append(Check(name=label, verifier=verifier.validation_config | definition))
    domain = source.domain or ("hybrid" if len(servers) > 1 else _DOMAINS.get(servers[0], servers[0]))
    allowed = [name for name in source.selected_tools if name not in source.restricted_tools]
    task = Task(
        id=task_id,
        prompt=source.user_prompt,
        system=source.system_prompt,
        checks=checks,
        tags={"domain": domain},
        tools=allowed if source.selected_tools else None,
    )
    return GymTask(task, source, written, len(named) - len(last_of_each), len(source.verifiers) - len(named))
