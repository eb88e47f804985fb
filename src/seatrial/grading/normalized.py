"""GAIA's way of matching a short answer: as a number, a list, or text without its spacing and punctuation."""

import re
import string

_FINAL = re.compile(r"final answer\W{0,3}:[\s*]*(.*)", re.IGNORECASE)
_SEPARATOR = re.compile("[,;]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def matches(answer: str, expected: str) -> bool:
    """What follows the last `FINAL ANSWER:` counts, or else the whole answer. The expected text decides the rule."""
    given = next(reversed(_FINAL.findall(answer)), answer).strip("* \t\r\n")
    if _number(expected) is not None:
        return _same_item(given, expected)
    if _SEPARATOR.search(expected):
        items, wanted = _SEPARATOR.split(given), _SEPARATOR.split(expected)
        return len(items) == len(wanted) and all(map(_same_item, items, wanted))
    return _squeezed(given).translate(_NO_PUNCTUATION) == _squeezed(expected).translate(_NO_PUNCTUATION)


def _same_item(given: str, expected: str) -> bool:
    if (number := _number(expected)) is not None:
        return _number(re.sub("[$%,]", "", given)) == number
    return _squeezed(given) == _squeezed(expected)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _squeezed(text: str) -> str:
    return "".join(text.split()).lower()
