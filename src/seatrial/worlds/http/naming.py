"""A request as a call: its name, such as `GET /orders/{id}`, its arguments, and whether that name writes."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from seatrial.worlds.http.abridging import Abridger, credentials_of, without_credentials
from seatrial.worlds.http.messages import HttpRequest, fields

Route = tuple[str, dict[str, str]]  # a path with placeholders, and their values
FindRoute = Callable[[str, str], Route | None]  # from a method and a path

SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND")
IDEMPOTENT_METHODS = ("PUT", "DELETE")

_NOT_AN_ID = re.compile(r"v\d+(\.\d+)*([a-z]+\d*)?|\d\.\d|oauth[12]|saml2|ec2|s3|2fa|3ds|x509|(sha|md|base|ipv|utf)\d+")
_RANDOM_LETTERS = re.compile(r"[a-z]{1,8}_(?=\w*[A-Z])\w{10,}|(?=(?:.*[A-Z]){6})(?=.*[a-z])[\w-]{14,}|[a-f]{8,}")
_API_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SEGMENT = re.compile(r"(.*?)(\.(?:json|xml|csv|pdf|txt|html)|:[a-zA-Z]+)?", re.DOTALL)
_IDEMPOTENCY_HEADERS = ("Idempotency-Key", "X-Idempotency-Key", "PayPal-Request-Id", "Repeatability-Request-ID")
_GRAPHQL_OPERATION = re.compile(
    r"(?:^|\})\s*(?:(query|mutation|subscription)\b\s*(\w*)\s*(?:\([^)]*\))?[^{]*)?\{\s*(?:\w+\s*:\s*)?(\w+)"
)
_WORDS = re.compile(r"[A-Z]?[a-z]+")
_READING_VERBS = {
    "get", "list", "describe", "search", "find", "lookup", "read", "fetch", "retrieve", "query", "scan", "count",
    "head", "preview", "estimate", "calculate", "validate", "ping",
}  # fmt: skip
_READING_PATHS = re.compile(r"[/:._](search|msearch|lookup|find|list|count|preview|batchGet)$|/oauth2?/(\w+/)?token$")


class RequestName(NamedTuple):
    method: str
    path: str
    operation: str  # where one path carries many; otherwise empty

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    @classmethod
    def parse(cls, name: str) -> "RequestName | None":
        found = re.fullmatch(r"([A-Z-]+) (/\S*)(?: (.+))?", name)
        return found and cls(found[1], found[2], found[3] or "")

    @property
    def writes(self) -> bool:
        """In doubt it writes, so that its reply is lost in some episode."""
        kind, _, named = self.operation.partition(" ")
        if named and kind in ("query", "mutation", "subscription"):
            return kind == "mutation"
        if self.operation:
            return not all(map(sounds_like_a_read, self.operation.split(",")))
        return self.method not in SAFE_METHODS and not (self.method == "POST" and _READING_PATHS.search(self.path))


def sounds_like_a_read(operation: str) -> bool:
    """As `DescribeTable`, `orders.list` and `eth_getBalance` do, and `createList` and `getOrCreate` don't."""
    own_name = re.split(r"[./]", operation)[-1].removeprefix("eth_").removeprefix("Batch")
    words = [word.lower() for word in _WORDS.findall(own_name)]
    return bool(words) and words[0] in _READING_VERBS and not {"or", "and"} & set(words)


def as_call(request: HttpRequest, find_route: FindRoute | None = None) -> tuple[RequestName, dict[str, Any]]:
    """The arguments are the path's ids, the query and the body's fields, side by side."""
    raw_path = request.url.raw_path
    path, ids = (find_route and find_route(request.method, raw_path)) or _with_placeholders(raw_path)
    query = without_credentials(fields(text)) if (text := request.url.raw_query_string) else {}
    body = request.data()
    if not isinstance(body, dict):
        body = {} if body is None else {"body": body}
    args: dict[str, Any] = {}
    for place, values in (("path", ids), ("query", query), ("body", body)):
        for name, value in values.items():
            args[f"{place}.{name}" if name in args else name] = value
    operation = _operation(request, query | body)
    if "jsonrpc" in body:
        args.pop("id", None)  # it only pairs the reply with the request, and a retry has a new one
    for header in _IDEMPOTENCY_HEADERS:
        if header in request.headers:
            args["idempotency_key"] = request.headers[header]
    return RequestName(request.method, path, operation), Abridger(credentials_of(request)).abridge(args)


@lru_cache(maxsize=1024)
def _with_placeholders(raw_path: str) -> Route:
    segments = []
    ids: dict[str, str] = {}
    for position, segment in enumerate(raw_path.split("/")):
        parts = _SEGMENT.fullmatch(segment)
        assert parts is not None
        if _is_id(parts[1]) and not (position == 1 and _API_DATE.fullmatch(segment)):
            name = f"id{len(ids) + 1}" if ids else "id"
            ids[name] = unquote(parts[1])
            segment = f"{{{name}}}{parts[2] or ''}"
        segments.append(segment)
    return "/".join(segments), ids


def _is_id(segment: str) -> bool:
    if _NOT_AN_ID.fullmatch(segment):
        return False
    return bool(re.search(r"[\d@%]", segment) or _RANDOM_LETTERS.fullmatch(segment))


def _operation(request: HttpRequest, given: dict[str, Any]) -> str:
    if target := request.headers.get("X-Amz-Target"):
        return target.rpartition(".")[2]
    if isinstance(given.get("Action"), str) and "Version" in given:
        return str(given["Action"])
    batch = given["body"] if isinstance(given.get("body"), list) else [given]
    names = (_rpc_method(each) or _graphql_operation(each) for each in batch if isinstance(each, dict))
    return " ".join(",".join(dict.fromkeys(filter(None, names))).split())[:100]


def _rpc_method(given: dict[str, Any]) -> str | None:
    return str(given["method"]) if "jsonrpc" in given and "method" in given else None


def _graphql_operation(given: dict[str, Any]) -> str | None:
    document = given.get("query")
    wanted = given.get("operationName")
    if not isinstance(document, str):
        return f"{wanted}" if wanted and "extensions" in given else None  # a persisted query
    document = re.sub(r'"(?:[^"\\]|\\.)*"|#.*', "", document).strip()
    if not document.startswith(("{", "query", "mutation", "subscription", "fragment")):
        return None
    for kind, name, first_field in _GRAPHQL_OPERATION.findall(document):
        if not wanted or name == wanted:
            return f"{kind or 'query'} {name or first_field}"
    return None
