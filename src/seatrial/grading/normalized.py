"""Two ways of matching a short answer: Seatrial's own, and the GAIA benchmark's, for GAIA's tasks."""

import re
import string
import unicodedata
from decimal import Decimal

_FINAL = re.compile(r"final answer\W{0,3}:[\s*]*(.*)", re.IGNORECASE)
_SEPARATOR = re.compile("[,;]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

_UNIT = re.compile(r"[%$\u00a2-\u00a5\u20a0-\u20cf]")
_DASH = re.compile(r"[\u2010-\u2013\u2212]")
_TOKEN = re.compile(
    r"""
      (?P<code> \d+(?:\.\d+){2,} | (?<=[a-z])\d+(?:\.\d+)+ )       # a version or an address: 1.10.2, v1.10
    | (?P<number> (?:(?<![\w-])[-+])?                              # a hyphen within a word is no sign
        (?: [1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)? | \d+(?:\.\d+)? | (?<![\w.])\.\d+ ) (?:e[-+]?\d{1,3}\b)? )
    | (?P<operator> (?<=\d)\ ?[-/:*]\ ?(?=\d) | (?<=[a-z])\#(?!\d) )  # 1/2 isn't 1-2, nor C# C
    | (?P<other> \S )
    """,
    re.VERBOSE,
)

Token = Decimal | str


def matches(answer: str, expected: str) -> bool:
    """Case, spacing and punctuation don't count, except for the marks that give a number its value."""
    given = _final_answer(answer)
    units = [set(_UNIT.findall(text)) for text in (given, expected)]
    if all(units) and units[0] != units[1]:
        return False
    wanted = _tokens(expected)
    if not wanted:
        return _squeezed(given) == _squeezed(expected)
    if "," not in wanted:
        return [token for token in _tokens(given) if token != ","] == wanted
    # In a list, "100,200" can be two items.
    return wanted in (_tokens(given), _tokens(re.sub(r",(?!0\d)", ", ", given)))


def matches_as_gaia(answer: str, expected: str) -> bool:
    """GAIA's scorer, faults and all, so that scores compare with published ones. It takes `15 kg` for `1.5 kg`."""
    given = _final_answer(answer)
    if _number(expected) is not None:
        return _same_item(given, expected)
    if _SEPARATOR.search(expected):
        items = _SEPARATOR.split(given)
        wanted = _SEPARATOR.split(expected)
        return len(items) == len(wanted) and all(map(_same_item, items, wanted))
    return _squeezed(given).translate(_NO_PUNCTUATION) == _squeezed(expected).translate(_NO_PUNCTUATION)


def _final_answer(answer: str) -> str:
    """What follows the last `FINAL ANSWER:`, or else the whole answer."""
    final: str = next(reversed(_FINAL.findall(answer)), answer)
    return final.strip("* \t\r\n")


def _tokens(text: str) -> list[Token]:
    """Numbers by value, a comma between a list's items, and each other character that counts."""
    text = _DASH.sub("-", unicodedata.normalize("NFC", text).casefold()).replace("_", " ")
    text = _UNIT.sub(" ", re.sub(f"-{_UNIT.pattern}", "-", text))
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text.replace(";", ", ").strip(", \t\r\n")):
        token = found.group().strip()
        if found.lastgroup == "number":
            tokens.append(Decimal(token.replace(",", "")))
        elif found.lastgroup != "other" or _counts(token):
            tokens.append(token)
    return tokens


def _counts(character: str) -> bool:
    is_punctuation = unicodedata.category(character).startswith("P") or character in "`\u00b0"
    return character == "," or not is_punctuation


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
