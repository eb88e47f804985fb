"""Takes people and secrets out of a trace. A value gets the same stand-in everywhere, so calls still fit the prompt."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from seatrial.core.secrets import known_keys
from seatrial.core.values import as_text, is_number
from seatrial.interop.importing.transcript import decoded

_SECRET_WORDS = (
    r"pass(?:word|wd|phrase)|secret|token|api[_ -]?key|(?:access|private)[_-]?key|authorization|credentials?"
)
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_WORDS}|cookies?|^pwd|^pin|^cv[cv]|^ssn)(?:[_-]?key)?$", re.IGNORECASE)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-][\w.+'-]{0,63}(?:@|%40)[\w-]+(?:\.[\w-]+)+")
_CARD = re.compile(r"(?<![\w-])[3-6]\d{3}(?:[ -]?\d){11,12}(?![\w-])")
_VALUE = r"""(?:"([^"\n]+)"|'([^'\n]+)'|((?:Bearer |Basic )?[^\s"',;&)}\]]*[^\s"',;&)}\].]))"""
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
        r"\b(?:[srp]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|whsec_|hf_|AIza)[\w-]{12,}",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\beyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*",
        r"\b(?:Bearer|Basic) +((?=\S*[\d=_])[\w.~+/=-]{7,}[\w=])",
        r"://([^/@\s:]*:[^/@\s]+)@",
        rf"""(?i)(?:{_SECRET_WORDS})["']? *[=:] *{_VALUE}""",
        rf"(?i)\b(?:pass(?:word|phrase)|api[_ -]?key|token|secret) is (?=\S*[\d\"'_!@#$%]){_VALUE}",
    )
]
_SHORTEST = 3  # a shorter value is masked in its own field only, or it would mangle every text


class Masker:
    """`fields` are names or globs of keys, in any letter case. All that is under such a key is masked.

    A value keeps the stand-in that it first got, so values that were equal stay equal after masking.
    """

    def __init__(self, fields: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self.fields_met: set[str] = set()
        self._fields = fields
        self._stand_ins: dict[str, str] = {}

    def mask(self, value: Any) -> Any:
        """Give it everything at once: a name that is learnt from a reply is taken out of the prompt too."""
        for label, found in self._find(value, None):
            self._learn(label, str(found), is_number(found))
        for key in known_keys():
            self._stand_ins.setdefault(key, "masked-key")
        texts = sorted((text for text in self._stand_ins if len(text) >= _SHORTEST), key=len, reverse=True)
        pattern = "|".join(map(_anywhere, texts)) or "(?!)"
        return self._replace(value, None, re.compile(pattern, re.IGNORECASE))

    def _label(self, key: str) -> str | None:
        named = [each for each in self._fields if fnmatchcase(_plain_name(key), _plain_name(each))]
        self.fields_met.update(named)
        if named:
            return re.sub(r"\W+", "_", key).lower()
        return "secret" if _SECRET_FIELD.search(key) else None

    def _find(self, value: Any, label: str | None) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._find(key, None)
                yield from self._find(item, self._label(key) or label)
        elif isinstance(value, list):
            for item in value:
                yield from self._find(item, label)
        elif isinstance(value, str):
            if label and value.strip():
                yield "email" if _EMAIL.fullmatch(value) else label, value
            if (inner := decoded(value)) is not value:
                yield from self._find(inner, None)
            yield from self._find_in_text(value)
        elif is_number(value) and (label or _is_card(str(value))):
            yield label or "card", value

    def _find_in_text(self, text: str) -> Iterator[tuple[str, str]]:
        for pattern in _SECRETS:
            yield from (("secret", found[found.lastindex or 0]) for found in pattern.finditer(text))
        yield from (("email", email) for email in _EMAIL.findall(text))
        yield from (("card", digits) for digits in _CARD.findall(text) if _is_card(digits))
        for found in (
            re.finditer(rf"""\b([A-Za-z][\w-]{{0,40}})["']? *[=:] *(?={_VALUE})""", text) if self._fields else ()
        ):
            if label := self._label(found[1]):
                yield label, next(filter(None, found.groups()[1:]))

    def _learn(self, label: str, text: str, is_numeric: bool) -> None:
        if text in self._stand_ins:
            return
        if label == "email" and text.lower() in self._stand_ins:
            self._stand_ins[text] = self._stand_ins[text.lower()]
            return
        self.counts[label] += 1
        number = self.counts[label]
        stand_in = f"person{number}@example.com" if label == "email" else f"masked-{label}-{number}"
        self._stand_ins[text] = str(9000 + self.counts.total()) if is_numeric else stand_in
        self._stand_ins.setdefault(text.lower(), self._stand_ins[text])

    def _replace(self, value: Any, label: str | None, pattern: re.Pattern[str]) -> Any:
        if isinstance(value, dict):
            return {
                self._in_key(key, pattern): self._replace(item, self._label(key) or label, pattern)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._replace(item, label, pattern) for item in value]
        if isinstance(value, str):
            if label and value in self._stand_ins:
                return self._stand_ins[value]
            if (inner := decoded(value)) is not value:  # its escapes could hide a value from the pattern
                return as_text(self._replace(inner, None, pattern))
            return pattern.sub(self._stand_in, value)
        if is_number(value) and (label or len(str(value)) >= _SHORTEST) and str(value) in self._stand_ins:
            stand_in = self._stand_ins[str(value)]
            return int(stand_in) if stand_in.isdecimal() else stand_in
        return value

    def _in_key(self, key: str, pattern: re.Pattern[str]) -> str:
        """A key may be data, as in a table by email. One that is a plain word is a field's name."""
        return key if re.fullmatch(r"[a-z_]+", key) else pattern.sub(self._stand_in, key)

    def _stand_in(self, found: re.Match[str]) -> str:
        return self._stand_ins.get(found[0]) or self._stand_ins.get(found[0].lower(), "masked")


def _anywhere(text: str) -> str:
    """A short value counts only as a whole word."""
    return re.escape(text) if len(text) >= 8 else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"


def _plain_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _is_card(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return _CARD.fullmatch(text) is not None and luhn % 10 == 0
