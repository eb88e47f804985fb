"""The words of a name, and the names of what a backend keeps for itself."""

import re
from functools import lru_cache
from typing import Literal

BookkeepingKind = Literal["internal", "counter", "log", "journal"]

# Only an internal table is sure to be no part of any task. `logs` may be timber, and `events` a calendar.
_NAMES: dict[BookkeepingKind, str] = {
    "internal": "audit cache caches idempotency telemetry",
    "counter": "counter counters index next seq sequence sequences",
    "log": "access accesses attempts audits calls log logs metrics trail",
    "journal": "activities activity changelog changes event events history journal timeline",
}
_KINDS = {word: kind for kind, names in _NAMES.items() for word in names.split()}
_LOGGED = {"access", "api", "audit", "debug", "error", "http", "query", "request", "server", "system", "telemetry"}
# Words that say only how a table is held, as in `cache_entries`.
_CONTAINER = re.compile(
    "archive|daily|data|entries|entry|meta|table|v"
    "|(action|id|item|key|line|lock|message|record|response|row|sample|stat|store|token|value)s?"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_IN_A_CACHE = re.compile(r"/[._][\w.]*cache_*(/|$)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`getOrder`, `get_order` and `GET /order` are all (get, order)."""
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=4096)
def bookkeeping_kind(collection: str) -> BookkeepingKind | None:
    """By its last noun: `search_index` is an index, and `index_funds` are funds."""
    named = words(collection)
    if not named:
        return None
    if named[0] == "next" and named[-1] in ("id", "ids", "number"):
        return "counter"
    nouns = list(named)
    while len(nouns) > 1 and _CONTAINER.fullmatch(nouns[-1]):
        nouns.pop()
    kind = _KINDS.get(nouns[-1])
    if kind in ("log", "journal") and not _LOGGED.isdisjoint(nouns[-2:-1]):
        return "internal"
    return kind


def is_in_a_cache(record: str) -> bool:
    """In a hidden folder, such as `.cache`."""
    return _IN_A_CACHE.search(record) is not None
