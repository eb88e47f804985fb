"""Other spellings of a name, and the way back from them."""

import re
from collections.abc import Callable
from functools import lru_cache

_NAME = re.compile(r"[a-z]+(?:_[a-z]+)*|[a-z]+(?:[A-Z][a-z]+)+")
_WORD = re.compile(r"[A-Z]?[a-z]+")
_MENTION = re.compile(r"`(\w+)`|(?<![\w@./-])(\w+(?:_|(?<=[a-z])[A-Z])\w+)(?![\w@/-]|\.\w)")
_SHORT = {
    "account": "acct", "address": "addr", "amount": "amt", "category": "cat", "create": "crt", "customer": "cust",
    "date": "dt", "delete": "del", "department": "dept", "description": "desc", "document": "doc", "employee": "emp",
    "group": "grp", "list": "ls", "manager": "mgr", "message": "msg", "name": "nm", "number": "num", "order": "ord",
    "payment": "pmt", "priority": "prio", "quantity": "qty", "reference": "ref", "request": "req", "service": "svc",
    "status": "sts", "ticket": "tkt", "total": "tot", "update": "upd", "user": "usr", "value": "val",
}  # fmt: skip


def words(name: str) -> list[str]:
    """None for what isn't made of plain words: an id used as a key is data, and stays as it is."""
    return [word.lower() for word in _WORD.findall(name)] if _NAME.fullmatch(name) else []


@lru_cache(maxsize=4096)
def recased(name: str) -> str:
    """camelCase, or snake_case for a name that is camelCase already."""
    parts = words(name)
    if not parts:
        return name
    return parts[0] + "".join(map(str.capitalize, parts[1:])) if name.islower() else "_".join(parts)


@lru_cache(maxsize=4096)
def abbreviated(name: str) -> str:
    return "_".join(map(_short, words(name))) or name


def capitals(value: str) -> str:
    return "_".join(words(value)).upper() or value


def _short(word: str) -> str:
    return _SHORT.get(word) or (word[0] + re.sub("[aeiou]", "", word[1:]) if len(word) > 5 else word)


class Lexicon:
    """One to one, so that nothing is lost on the way back."""

    def __init__(self, respell: Callable[[str], str]) -> None:
        self.shown: dict[str, str] = {}
        self.true: dict[str, str] = {}
        self._respell = respell

    def keep(self, name: str) -> None:
        self.shown[name] = name
        self.true[name] = name

    def show(self, name: str) -> str:
        if name not in self.shown:
            spelling = self._respell(name)
            spelling = name if spelling in self.true else spelling
            while spelling in self.true:
                spelling += "_"
            self.shown[name] = spelling
            self.true[spelling] = name
        return self.shown[name]


def reworded(text: str, spellings: dict[str, str]) -> str:
    """Only what is plainly a name changes: `refund` in backticks or close_order, but not the word refund."""

    def respelt(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return match[0].replace(name, spellings.get(name, name))

    return _MENTION.sub(respelt, text)
