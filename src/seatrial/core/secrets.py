"""Finds keys in text, so that they stay out of everything that is stored or printed.

A key is found as it is, as URLs, JSON and Python escape it, and in Base64. A random-looking one is also found in
pieces, since text gets cut in places that Seatrial doesn't control.
"""

import json
import os
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from math import ceil
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote

MASK = "[redacted]"
IN_URL = "url"  # the source of a user and password that stood in an address

_PASSWORD_VARIABLE = re.compile(r"(PASS(WORD|WD|PHRASE)|_PASS|_PWD|SECRET)(_?\d+)?$", re.IGNORECASE)
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|CREDENTIALS?|_PAT|(KEY|SECRET)_BASE)(_?\d+)?$", re.IGNORECASE)
_SHORTEST = 8  # a shorter value would be found in ordinary text
_PIECE = 12  # so is a shorter piece, or a shorter plain word
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{16}|(?=[A-Za-z]{0,11}\d)[A-Za-z0-9]{12}")

# A password may hold `/` and `@`, but digits and then a path are a port. It ends where another URL starts, which keeps
# the search linear. No match leaves its JSON string.
_IN_PLAIN_URL = re.compile(
    r""" : \\*/ \\*/
    ( [^/@\s"\\:\[]*+ : (?! \d{2,5} \\* [/?#,;')] )
      (?: [^@\s"\\:] | :(?! \\*/ \\*/ ) | \\+/ )++
      (?: @ [^@\s"\\/,;?]++ (?=@) )*+
    ) (?=@) """,
    re.VERBOSE,
)
_IN_ENCODED_URL = re.compile(
    r""" %3[Aa] %2[Ff] %2[Ff]
    ( (?: [\w.~-] | %25 )*+ %3[Aa] (?! \d{2,5} %2[Ff] )
      (?: (?! %40 | %3[Aa]%2[Ff]%2[Ff] ) [\w.~%+-] )++
    ) (?=%40) """,
    re.VERBOSE | re.ASCII,
)


class Secret(NamedTuple):
    source: str  # its variable, or IN_URL
    value: str

    @property
    def name(self) -> str:
        """Tells values apart without giving one away: its check of 16 bits fits countless others."""
        check = blake2b(self.value.encode(errors="backslashreplace"), digest_size=2).hexdigest()
        return f"{quote(self.source, safe='', errors='replace')}#{check}"

    @property
    def forms(self) -> tuple[str, ...]:
        return _forms(self.value)


@lru_cache(maxsize=256)
def _forms(value: str) -> tuple[str, ...]:
    """Each way to write it, escaped up to twice. Stored episodes refer to these by position, so a new one goes last."""
    once = _escaped(value)
    in_urls = quote(value, "", errors="replace"), quote(value, errors="replace"), quote_plus(value, errors="replace")
    twice = [text for each in once for text in _escaped(each)]
    return tuple(dict.fromkeys([*once, *in_urls, *twice, *_in_base64(value)]))


def _in_base64(value: str) -> Iterator[str]:
    """As in a Basic header. It can start at any of three places in a group, and its neighbours share its ends."""
    data = value.encode(errors="replace")
    for before in range(3):
        own = slice(ceil(before * 8 / 6), (before + len(data)) * 8 // 6)
        for encode in (b64encode, urlsafe_b64encode):
            if len(text := encode(bytes(before) + data)[own].decode()) >= _SHORTEST:
                yield text


def _escaped(text: str) -> list[str]:
    in_json = json.dumps(text)[1:-1]
    return [text, in_json, in_json.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1]]


class Occurrence(NamedTuple):
    """`text[start:stop]` is what one form of the secret holds from `offset` on."""

    start: int
    stop: int
    secret: Secret
    form: int = 0
    offset: int = 0


class _Anchor(NamedTuple):
    """Where a search for one form of a secret starts: all of it, or one of its pieces."""

    secret: Secret
    form: int
    whole: str
    offset: int


class SecretFinder:
    """Finds these secrets, and the user and password of any URL. It never changes."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self.secrets = list(secrets)
        self._anchors: dict[str, list[_Anchor]] = {}
        for secret in self.secrets:
            is_random = _RANDOM_RUN.search(secret.value) and not os.path.exists(secret.value)  # noqa: PTH110
            for form, whole in enumerate(secret.forms):
                size = _PIECE if is_random else len(whole)
                for offset in {*range(0, len(whole) - size, size), len(whole) - size}:
                    anchor = _Anchor(secret, form, whole, offset)
                    self._anchors.setdefault(whole[offset : offset + size], []).append(anchor)
        self._in_json = {json.dumps(text, ensure_ascii=False)[1:-1] for text in self._anchors}

    def may_be_in(self, row: str) -> bool:
        """Whether any text in this JSON may hold a secret. It is far quicker than reading each."""
        if any(map(row.__contains__, self._in_json)):
            return True
        return any(_in_urls(row))

    def find(self, text: str) -> list[Occurrence]:
        """In order, and never overlapping."""
        found = {*_in_urls(text), *self._known_in(text)}
        apart = []
        reached = 0
        for each in sorted(found, key=lambda each: (each.start, -each.stop, each.secret, each.form)):
            if each.stop > reached:
                overlap = max(reached - each.start, 0)
                apart.append(each._replace(start=each.start + overlap, offset=each.offset + overlap))
                reached = each.stop
        return apart

    def replaced(self, text: str, by: Callable[[Occurrence], str]) -> str:
        parts = []
        reached = 0
        for each in self.find(text):
            parts += [text[reached : each.start], by(each)]
            reached = each.stop
        return "".join([*parts, text[reached:]])

    def _known_in(self, text: str) -> Iterator[Occurrence]:
        for piece in filter(text.__contains__, self._anchors):
            for anchor in self._anchors[piece]:
                at = text.find(piece)
                while at >= 0:
                    occurrence = _widened(text, at, anchor)
                    yield occurrence
                    at = text.find(piece, max(at + 1, occurrence.stop - len(piece) + 1))


def _widened(text: str, at: int, anchor: _Anchor) -> Occurrence:
    """As far on both sides as the text goes on to match."""
    whole = anchor.whole
    origin = at - anchor.offset
    if origin >= 0 and text.startswith(whole, origin):
        return Occurrence(origin, origin + len(whole), anchor.secret, anchor.form)
    start = at
    while start > max(origin, 0) and text[start - 1] == whole[start - 1 - origin]:
        start -= 1
    stop = at
    while stop < min(origin + len(whole), len(text)) and text[stop] == whole[stop - origin]:
        stop += 1
    return Occurrence(start, stop, anchor.secret, anchor.form, start - origin)


def _in_urls(text: str) -> Iterator[Occurrence]:
    for sign, pattern in (("@", _IN_PLAIN_URL), ("%", _IN_ENCODED_URL)):
        for match in pattern.finditer(text) if sign in text else ():
            if not match[1].endswith(f":{MASK}"):  # its password has gone already
                yield Occurrence(*match.span(1), Secret(IN_URL, match[1]))


def url_secrets(text: str) -> list[Secret]:
    return [each.secret for each in _in_urls(text)]


class _Environment:
    """The finder for today's environment. It is made again when that changes, as when an agent loads its .env file."""

    def __init__(self) -> None:
        self.named: set[str] = set()
        self._from_files: set[Secret] = set()
        self._variables: object = None
        self._finder = SecretFinder(())

    def finder(self) -> SecretFinder:
        variables = getattr(os.environ, "_data", os.environ)  # undecoded, which is a hundred times quicker to compare
        if variables != self._variables:
            seen = dict(variables)
            self._finder = SecretFinder([*self._secrets(dict(os.environ)), *sorted(self._from_files)])
            self._variables = seen
        return self._finder

    def name(self, variable: str) -> None:
        if variable not in self.named:
            self.named.add(variable)
            self._variables = None

    def add(self, secret: Secret) -> None:
        if secret not in self._from_files:
            self._from_files.add(secret)
            self._variables = None

    def _secrets(self, variables: Mapping[str, str]) -> Iterator[Secret]:
        for name, value in sorted(variables.items()):
            if name in self.named or _KEY_VARIABLE.search(name) or _PASSWORD_VARIABLE.search(name):
                values = [value.strip()]
                is_password = bool(_PASSWORD_VARIABLE.search(name))
            else:
                values = [unquote(each.value.partition(":")[2]) for each in url_secrets(value)]
                is_password = True
            yield from (Secret(name, each) for each in values if _stands_out(each, is_password))


def _stands_out(value: str, is_password: bool) -> bool:
    """Placeholders such as `ollama`, `not-needed` and `postgres` are ordinary words."""
    if len(value) < _SHORTEST or MASK in value:
        return False
    if len(value) >= _PIECE or value.startswith("sk-"):
        return True
    if is_password:
        return not (value.isalpha() and value.islower())
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


_environment = _Environment()
secret_finder = _environment.finder


def holds_key(variable: str) -> None:
    """Marks an environment variable as secret, whatever it is called."""
    _environment.name(variable)


def keep_secret(source: str, value: str) -> None:
    """Marks a key that was read from a file, and is in no variable. `source` says where."""
    if _stands_out(value, bool(_PASSWORD_VARIABLE.search(source))):
        _environment.add(Secret(source, value))


def known_keys() -> list[str]:
    """The keys in the environment, longest first."""
    return sorted({each.value for each in secret_finder().secrets}, key=len, reverse=True)


def redact(text: str, keys: Iterable[str] | None = None) -> str:
    """Without the environment's keys, or else without these."""
    finder = secret_finder() if keys is None else SecretFinder(Secret("", key) for key in keys)
    return finder.replaced(text, lambda _: MASK)


def cut_outside_secrets(text: str, length: int) -> str:
    """The start of a text that someone must get unmasked. It ends before a secret that the cut would go through."""
    inside = (each.start for each in secret_finder().find(text) if each.start < length < each.stop)
    return text[: next(inside, length)]
