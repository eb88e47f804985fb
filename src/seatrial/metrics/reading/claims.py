"""Ids and amounts that an agent states, and whether it had seen them anywhere."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from seatrial.core.trace import Episode
from seatrial.core.values import as_text

_WORD = re.compile(r"[$€£¥#]?\w+(?:(?:[-.@]|(?<=\d),(?=\d{3}\b))\w+)*", re.ASCII)
_NUMBER = re.compile(r"\d+(?:,\d{3}\b)*(?:\.\d+)?", re.ASCII)
_QUANTITY = re.compile(r"\d+-?[a-z]+")  # 3rd, 10am, 30-day
_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|[\\bfnrt])")
_LONGEST_NUMBER = 30


def unsupported(episode: Episode, text: str, before: int | None = None) -> list[str]:
    """The ids and amounts in `text` that no prompt, user turn, shown result or argument holds.

    With `before`, only the steps before that index count. An amount matches in units or in hundredths.
    """
    stated = [word for word in _WORD.findall(text) if _is_id_or_amount(word)]
    if not stated:
        return []
    sources: list[Any] = [episode.prompt, episode.system_figures, [turn.user for turn in episode.user_turns]]
    sources += [notice.text for notice in episode.notices]
    sources += [[step.args, step.shown, step.received] for step in episode.steps[:before]]
    seen = _ESCAPE.sub(" ", as_text(sources)).casefold()
    missing = [word for word in stated if not _appears(word.lstrip("$€£¥#").casefold(), seen)]
    if not missing:
        return []
    # In JSON, 1,200 may be one number or two.
    numbers = {each for number in _NUMBER.findall(seen) for each in (number, *number.split(","))}
    amounts = {_amount(number) for number in numbers if len(number) <= _LONGEST_NUMBER}
    return [word for word in missing if amounts.isdisjoint(_readings(word))]


def _is_id_or_amount(word: str) -> bool:
    if word.isalpha() or not any(map(str.isdigit, word)) or _QUANTITY.fullmatch(word):
        return False
    return not (word.isdigit() and len(word) < 3)  # "2 refunds" is a count


def _appears(word: str, seen: str) -> bool:
    """As a whole, so that A1 isn't found in A12, nor 42 in 42.50."""
    start = seen.find(word)
    while start >= 0:
        left = seen[start - 1 : start] if start else ""
        right = seen[start + len(word) : start + len(word) + 2]
        in_decimal = right[:1] == "." and right[1:].isdigit() and word[-1].isdigit()
        if not (left.isascii() and left.isalnum()) and not right[:1].isdigit() and not in_decimal:
            return True
        start = seen.find(word, start + 1)
    return False


def _readings(word: str) -> Iterable[Decimal]:
    digits = word.lstrip("$€£¥")
    if len(digits) > _LONGEST_NUMBER or not _NUMBER.fullmatch(digits):
        return ()
    amount = _amount(digits)
    return amount, amount * 100, amount / 100


def _amount(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))
