"""Azure OpenAI's dated API, where the path names the model and the query names the version."""

import re
from contextlib import suppress
from urllib.parse import quote, unquote

from msgspec import DecodeError

from seatrial.core.values import from_json

_DEPLOYED = re.compile(r"deployments/([^/]+)/(.+)")
_BY_DEPLOYMENT = ("chat/completions", "completions", "embeddings")


def split(path: str) -> tuple[str | None, str]:
    """The deployment that an Azure client named, and the route as OpenAI has it."""
    found = _DEPLOYED.fullmatch(path)
    return (unquote(found[1]), found[2]) if found else (None, path)


def path_for(route: str, deployment: str | None, body: bytes) -> str:
    """A client that isn't Azure's names its model in the body alone."""
    if deployment is None and route in _BY_DEPLOYMENT:
        with suppress(DecodeError, UnicodeError, RecursionError, LookupError, TypeError):
            deployment = str(from_json(body)["model"])
    return route if deployment is None else f"deployments/{quote(deployment, safe='').replace('..', '')}/{route}"


def query_for(query: str, version: str | None) -> str:
    kept = [pair for pair in query.split("&") if pair and not pair.startswith("api-version=")]
    return "&".join([*kept, f"api-version={quote(version)}"] if version else kept)
