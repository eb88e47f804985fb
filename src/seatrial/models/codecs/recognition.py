"""Tells a request to a model from any other HTTP request, by its shape, whatever host it is bound for."""

import re
from typing import Any

from msgspec import DecodeError

from seatrial.core.values import from_json
from seatrial.models.codecs.base import ProxyCodec
from seatrial.models.codecs.chat import Chat
from seatrial.models.codecs.messages import Messages
from seatrial.models.codecs.responses import Responses

CODECS: dict[str, ProxyCodec] = {codec.route: codec for codec in (Chat(), Responses(), Messages())}

# How a route ends, and the keys of which its body has one. Each of these bodies names its model, except on Azure.
_NAMING_A_MODEL = {
    "chat/completions": ("messages",),
    "responses": ("input", "prompt", "previous_response_id"),
    "messages": ("messages",),
    "messages/count_tokens": ("messages",),
    "responses/compact": ("input", "previous_response_id"),
    "completions": ("prompt",),
    "embeddings": ("input",),
    "api/chat": ("messages",),
    "api/generate": ("prompt",),
    "api/embed": ("input",),
    "api/embeddings": ("prompt",),
}
_AZURE = re.compile(r"/deployments/[^/]+/(chat/completions|completions|embeddings)$")
# Gemini, Vertex AI and Bedrock name the model in the path.
_MODEL_IN_PATH = re.compile(
    r"/models/[^/]+:(generateContent|streamGenerateContent|countTokens|rawPredict|streamRawPredict)$"
    r"|/model/[^/]+/(converse|converse-stream|invoke|invoke-with-response-stream)$"
)


def is_model_request(path: str, body: bytes) -> bool:
    """Whether a POST to that path, with that body, asks a model. A mail server's `/messages` doesn't."""
    path = "/" + path.partition("?")[0].strip("/")
    if _MODEL_IN_PATH.search(path):
        return not _keys(body).keys().isdisjoint(("contents", "messages"))
    expected = [key for route, keys in _NAMING_A_MODEL.items() if path.endswith(f"/{route}") for key in keys]
    if not expected:
        return False
    asked = _keys(body)
    names_a_model = isinstance(asked.get("model"), str) or _AZURE.search(path) is not None
    return names_a_model and any(key in asked for key in expected)


def split_route(path: str) -> tuple[str, str]:
    """What stands for /v1 in the path of a model request, and the route after it."""
    path = path.rstrip("/")
    if deployed := _AZURE.search(path):
        return path[: deployed.start()], deployed[0][1:]
    route = next((route for route in CODECS if path.endswith(f"/{route}")), path[1:])
    return path.removesuffix(f"/{route}"), route


def _keys(body: bytes) -> dict[str, Any]:
    try:
        asked = from_json(body)
    except (DecodeError, UnicodeError, RecursionError):
        return {}
    return asked if isinstance(asked, dict) else {}
