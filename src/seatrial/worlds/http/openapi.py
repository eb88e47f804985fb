"""What an OpenAPI or Swagger file says of a backend: the names of its requests, and which of them write."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from seatrial.parsing.documents import read_document
from seatrial.worlds.http.naming import RequestName, Route, sounds_like_a_read

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_SAYS_IT_WRITES = ("x-writes", "x-openai-isConsequential")


@dataclass(frozen=True, slots=True)
class ApiOperation:
    name: RequestName
    summary: str
    writes: bool
    takes_key: bool  # an idempotency key, as a header
    pattern: re.Pattern[str]


class OpenApi:
    def __init__(self, file: Path) -> None:
        """Raises InputError."""
        document = read_document(file)
        paths = document.data.get("paths") if isinstance(document.data, dict) else None
        if not isinstance(paths, dict):
            raise document.error("expected an OpenAPI file, which has `paths`")
        base_paths = _base_paths(document.data)
        found = [
            _operation(method, str(path), written, base_paths)
            for path, item in paths.items()
            if isinstance(item, dict) and str(path).startswith("/")
            for method, written in item.items()
            if method in _METHODS and isinstance(written, dict)
        ]
        found.sort(key=lambda each: each.name.path.count("{"))  # `/users/me` outranks `/users/{name}`
        self.operations = {str(each.name): each for each in found}

    def find_route(self, method: str, raw_path: str) -> Route | None:
        for operation in self.operations.values():
            if operation.name.method == method and (found := operation.pattern.fullmatch(raw_path)):
                names = _PLACEHOLDER.findall(operation.name.path)
                return operation.name.path, dict(zip(names, map(unquote, found.groups()), strict=True))
        return None


def _base_paths(api: dict[str, Any]) -> str:
    """A pattern for what may come before a path. A server that is run for a test seldom has the file's own address."""
    servers = api["servers"] if isinstance(api.get("servers"), list) else []
    addresses = [api.get("basePath", ""), *(each.get("url", "") for each in servers if isinstance(each, dict))]
    declared = (re.escape(re.sub(r"^.*//[^/]*", "", str(each)).rstrip("/")) for each in addresses)
    return "|".join([*declared, r"(?:/api|/rest|/v\d[\w.]*)+"])


def _operation(method: str, path: str, written: dict[str, Any], base_paths: str) -> ApiOperation:
    name = RequestName(method.upper(), path, "")
    declared = [written[key] for key in _SAYS_IT_WRITES if isinstance(written.get(key), bool)]
    guessed = name.writes and not (method == "post" and sounds_like_a_read(str(written.get("operationId", ""))))
    literal_parts = _PLACEHOLDER.split(path.rstrip("/"))[::2]
    return ApiOperation(
        name,
        str(written.get("summary") or written.get("operationId") or ""),
        declared[0] if declared else guessed,
        "idempotency" in str(written.get("parameters", "")).lower(),
        re.compile(f"(?:{base_paths})" + "([^/]+)".join(map(re.escape, literal_parts)) + "/?"),
    )
