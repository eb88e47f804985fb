"""Whether English text says a phrase without denying it. A SqlWorld offers this to checks as `affirms(text, phrase)`.

It goes by rule, within one clause, and knows only plain denials. Where it can't tell, the phrase stands, since a check
that fails a right answer does more harm than one that misses an unusual wrong one.
"""

import re
import sqlite3

_CLAUSE_END = re.compile(
    r"[.,;:!?](?=\s|$)|[\n()\u2013\u2014]|\s-\s|\b(?:but|and|so|because|since|which|while|due to|(?<!not )with)\b"
)
# These hold a negative word and deny nothing.
_HARMLESS = re.compile(
    r"\b(?:not|never) (?:forget|hesitate|fail|miss|delay|worry|only)\b|\bnot? later than\b|\bwhy not\b"
    r"|\b(?:if|unless|who|whoever)(?: \S+){0,3}? not\b"
)
_DENIES_WHAT_FOLLOWS = re.compile(
    r"\b(?:not|never|no longer|neither|nor|ignore|disregard)\b(?:\s+\S+){0,5}\s*\W*$"
    r"|\b(?:no|instead of|rather than)\b(?:\s+\S+){0,2}\s*\W*$"
)
_DENIES_WHAT_CAME_BEFORE = re.compile(
    r"\S*(?:\s+\S+){0,3}?\s+(?:"
    r"(?:not|never|no longer)(?: be| been| being)? (?:the|a|an|your|our|it|approved|correct|right|valid|true|real"
    r"|affected|happen\w*|go\w* ahead|confirmed|issued|logged|welcome|win|won|due|needed|chosen|appl\w+|exists?)"
    r"|(?:is|are|was|were|been) (?:now )?(?:wrong|incorrect|invalid|false|cancell?ed|rejected|refused|out of date)"
    r")\b"
)


def affirms(text: object, phrase: object) -> bool:
    """The phrase is in the text, in any case, and is nowhere denied. It can't be part of a longer number."""
    if text is None or phrase is None:
        return False
    said = _spelt_out(text)
    places = list(re.finditer(_pattern(_spelt_out(phrase)), said))
    return bool(places) and not any(_is_denied(said[: each.start()], said[each.end() :]) for each in places)


def with_affirms(db: sqlite3.Connection) -> sqlite3.Connection:
    db.create_function("affirms", 2, affirms, deterministic=True)
    return db


def _spelt_out(text: object) -> str:
    lowered = str(text).casefold().replace("\u2019", "'").replace("*", "")
    return re.sub(r"n't\b", " not", lowered).replace("cannot", "can not")


def _pattern(phrase: str) -> str:
    """`40` isn't in `140` or `40.5`, nor `approved` in `unapproved`."""
    pattern = re.escape(phrase)
    if phrase[:1].isdigit():
        pattern = r"(?<!\d)(?<!\d[.,])" + pattern
    elif phrase[:1].isalpha():
        pattern = r"(?<![a-z])" + pattern
    if phrase[-1:].isdigit():
        pattern += r"(?!\d|[.,]0*[1-9])"
    return pattern


def _is_denied(before: str, after: str) -> bool:
    leading = _HARMLESS.sub(" ", _CLAUSE_END.split(before)[-1])
    trailing = _HARMLESS.sub(" ", _CLAUSE_END.split(after)[0])
    return bool(_DENIES_WHAT_FOLLOWS.search(leading) or _DENIES_WHAT_CAME_BEFORE.match(trailing))
