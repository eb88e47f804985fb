"""The request that a service is sent, filled in from the suite's template."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from multidict import CIMultiDict

from seatrial.core.errors import InputError, unknown
from seatrial.core.values import as_text, to_json
from seatrial.worlds.settings import filled

PROMPT = "SEATRIAL_PROMPT"
SYSTEM = "SEATRIAL_SYSTEM"
MESSAGES = "SEATRIAL_MESSAGES"
SESSION_ID = "SEATRIAL_SESSION_ID"
USER_URL = "SEATRIAL_USER_URL"
# By its key in the request that is sent when there is no template.
USUAL = {
    "prompt": PROMPT,
    "system": SYSTEM,
    "episode_id": "SEATRIAL_EPISODE_ID",
    "mcp_url": "SEATRIAL_MCP_URL",
    "tools_url": "SEATRIAL_TOOLS_URL",
    "user_url": USER_URL,
    "openai_base_url": "OPENAI_BASE_URL",
    "anthropic_base_url": "ANTHROPIC_BASE_URL",
}
_OURS = (*USUAL.values(), MESSAGES, SESSION_ID)
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)\}")

Values = Mapping[str, Any]


@dataclass(frozen=True)
class RequestTemplate:
    """`${NAME}` stands for one of the episode's values, or else for an environment variable."""

    url: str
    method: str = "POST"
    body: Any = None  # None for the usual one
    headers: Mapping[str, str] = field(default_factory=dict)
    token_env: str | None = None

    @property
    def is_usual(self) -> bool:
        return self.body is None and self.method != "GET"

    @property
    def tells_of_user(self) -> bool:
        """If so, the service talks with the user by itself."""
        return self.is_usual or USER_URL in self._names()

    def check(self, has_model: bool) -> None:
        names = self._names()
        if not self.is_usual and names.isdisjoint((PROMPT, MESSAGES)):
            raise InputError(f"the request never sends the prompt. Write ${{{PROMPT}}} where it goes")
        ours = {name for name in _OURS if has_model or name.startswith("SEATRIAL_")}
        for name in sorted(names - ours - os.environ.keys()):
            if name.startswith("SEATRIAL_"):
                raise InputError(f"the request has an {unknown('placeholder', name, ours)}")
            raise InputError(f"the request needs the environment variable {name}, which isn't set")
        # It marks the variables that hold keys, so that they are masked wherever the service repeats them.
        filled({name: _only_variables(value, ours) for name, value in self.headers.items()})
        self._authorization()

    def address(self, values: Values) -> str:
        return _PLACEHOLDER.sub(lambda found: quote(_text(found[1], values), safe=""), self.url)

    def header_lines(self, values: Values) -> CIMultiDict[str]:
        headers = CIMultiDict(self._authorization())
        if self.method != "GET":
            headers["Content-Type"] = "text/plain; charset=utf-8" if isinstance(self.body, str) else "application/json"
        for name, value in self.headers.items():
            headers[name] = " ".join(_in_text(value, values).split())  # a header is one line
        return headers

    def content(self, values: Values) -> bytes | None:
        if self.method == "GET":
            return None
        if self.body is None:
            return to_json({key: values[name] for key, name in USUAL.items() if name in values})
        if isinstance(self.body, str):
            return _in_text(self.body, values).encode(errors="replace")
        body = _in_json(self.body, values)
        if "x-www-form-urlencoded" in self.header_lines(values)["Content-Type"] and isinstance(body, dict):
            return urlencode({key: as_text(value) for key, value in body.items() if value is not None}).encode()
        return to_json(body)

    def _authorization(self) -> dict[str, str]:
        if self.token_env is None:
            return {}
        token = os.environ.get(self.token_env, "").strip()
        if not token or not token.isprintable():
            raise InputError(f"the variable {self.token_env} must hold the service's token, on one line")
        return {"Authorization": f"Bearer {token}"}

    def _names(self) -> set[str]:
        texts = _texts([self.url, self.body, dict(self.headers)])
        return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def _texts(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _texts(item)


def _only_variables(text: str, ours: set[str]) -> str:
    return _PLACEHOLDER.sub(lambda found: "" if found[1] in ours else f"${{{found[1]}}}", text)


def _text(name: str, values: Values) -> str:
    if name not in values:
        return os.environ.get(name, "").strip()
    return "" if values[name] is None else as_text(values[name])


def _in_text(template: str, values: Values) -> str:
    """In one pass, so that a placeholder inside a prompt stays as it is."""
    return _PLACEHOLDER.sub(lambda found: _text(found[1], values), template)


def _in_json(template: Any, values: Values) -> Any:
    if isinstance(template, dict):
        return {key: _in_json(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [_in_json(item, values) for item in template]
    if template == f"${{{MESSAGES}}}":
        return values[MESSAGES]
    return _in_text(template, values) if isinstance(template, str) else template
