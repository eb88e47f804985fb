"""What a trace keeps of a request or a reply: no credentials, and only the start of what is long."""

import re
from functools import lru_cache
from typing import Any

from seatrial.core.secrets import MASK, cut_outside_secrets
from seatrial.core.values import to_json
from seatrial.worlds.http.messages import HttpRequest

_LONGEST_TEXT = 4000
_LONGEST_LIST = 100
_SHORTEST_CREDENTIAL = 8  # a shorter one would be found in ordinary words

# In a body, `token` and `key` alone are as often a cursor or a record's name, so only plainer names count.
_SECRET_FIELD = re.compile(
    r"(password|passwd|secret|(api|access|secret|private|subscription)key|(access|refresh|id|auth|session|security|api)"
    r"token|authorization|credentials?|clientassertion|jwt)$"
)
_IN_EVERY_SECRET_FIELD = (b"pass", b"secret", b"key", b"token", b"authorization", b"credential", b"assertion", b"jwt")
_SECRET_PARAMETER = re.compile(r"^(key|token|auth|sig|pwd|appid|session|sessionid)$|signature$")
_SECRET_HEADER = re.compile(r"auth|cookie|token|secret|signature|session|(?<!idempotency-)key", re.IGNORECASE)


@lru_cache(maxsize=4096)
def _is_secret(name: str, in_query: bool = False) -> bool:
    plain = re.sub(r"[^a-z]", "", name.lower())
    return bool(_SECRET_FIELD.search(plain) or (in_query and _SECRET_PARAMETER.search(plain)))


def without_credentials(query: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if not _is_secret(name, in_query=True)}


def credentials_of(request: HttpRequest) -> list[str]:
    """Servers quote the key that they refuse, and some echo every header."""
    query = request.url.query.items() if request.url.raw_query_string else ()
    found = [value for name, value in query if _is_secret(name, in_query=True)]
    for name, value in request.headers.items():
        if name.lower() == "cookie":
            found += (pair.partition("=")[2].strip() for pair in value.split(";"))
        elif _SECRET_HEADER.search(name):
            found.append(value.rpartition(" ")[2])
    return [each for each in found if len(each) >= _SHORTEST_CREDENTIAL]


class Abridger:
    """Shortens and masks one value, and can undo that in an altered copy.

    A fault alters the result that the trace holds, while the agent must get the rest of the true one. So each thing
    that is left out gets a stand-in that no other has, and `restore` puts back those that are still there.
    """

    def __init__(self, credentials: list[str]) -> None:
        self._credentials = credentials
        self._values: dict[str, Any] = {}
        self._tails: dict[str, list[Any]] = {}

    def abridge(self, value: Any) -> Any:
        return value if self._is_plainly_fine(to_json(value)) else self._walk(value)

    def _is_plainly_fine(self, text: bytes) -> bool:
        """Most values are, and reading one as text is far quicker than walking it."""
        if len(text) > _LONGEST_TEXT or text.count(b",") >= _LONGEST_LIST:
            return False
        lowered = text.lower()
        quoted = any(to_json(credential)[1:-1] in text for credential in self._credentials)
        return not quoted and not any(word in lowered for word in _IN_EVERY_SECRET_FIELD)

    def _walk(self, value: Any) -> Any:
        if type(value) is dict:
            return {name: self._field(name, item) for name, item in value.items()}
        if type(value) is list:
            kept = [self._walk(item) for item in value[:_LONGEST_LIST]]
            if tail := value[_LONGEST_LIST:]:
                kept.append(_stand_in(f"... {len(tail)} more", tail, self._tails))
            return kept
        return self._text(value) if type(value) is str else value

    def restore(self, value: Any) -> Any:
        if type(value) is dict:
            return {name: self.restore(item) for name, item in value.items()}
        if type(value) is list:
            items = []
            for item in value:
                items += self._tails[item] if type(item) is str and item in self._tails else [self.restore(item)]
            return items
        return self._values.get(value, value) if type(value) is str else value

    def _field(self, name: str, value: Any) -> Any:
        if value and type(value) is str and _is_secret(name):
            return _stand_in(MASK, value, self._values)
        return self._walk(value)

    def _text(self, text: str) -> str:
        kept = text
        for credential in self._credentials:
            kept = kept.replace(credential, MASK)
        if len(kept) > _LONGEST_TEXT:
            start = cut_outside_secrets(kept, _LONGEST_TEXT)
            kept = f"{start}... {len(kept) - len(start)} more characters"
        return text if kept == text else _stand_in(kept, text, self._values)


def _stand_in(text: str, original: Any, originals: dict[str, Any]) -> str:
    if originals.get(text, original) != original:
        text = f"{text} ({len(originals) + 1})"
    originals[text] = original
    return text
