"""Keeps keys out of everything that is stored or printed."""

import os
import re
from collections.abc import Iterable

_KEY_VARIABLE = re.compile(r"(API_?KEY|_KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r'(?<=://)[^/@\s"\\:]*:[^/@\s"\\]+(?=@)')  # in JSON, it stays inside one string
MASK = "[redacted]"

_named_variables: set[str] = set()


def holds_key(variable: str) -> None:
    """Marks an environment variable as secret, whatever it is called."""
    _named_variables.add(variable)


def known_keys() -> list[str]:
    """The keys in the environment, longest first. Placeholders such as `ollama` or `not-needed` are ordinary words."""
    values = {
        value.strip() for name, value in os.environ.items() if name in _named_variables or _KEY_VARIABLE.search(name)
    }
    keys = [value for value in values if len(value) >= 16 or (len(value) >= 8 and _looks_like_key(value))]
    return sorted(keys, key=len, reverse=True)


def _looks_like_key(value: str) -> bool:
    return value.startswith("sk-") or (any(map(str.isdigit, value)) and any(map(str.isalpha, value)))


def redact(text: str, keys: Iterable[str] | None = None) -> str:
    for key in known_keys() if keys is None else keys:
        text = text.replace(key, MASK)
    return _URL_PASSWORD.sub(MASK, text)
