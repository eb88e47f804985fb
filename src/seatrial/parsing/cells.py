"""What a table's cell means: numbers in any locale's spelling, and the many ways to say yes."""

import re
import unicodedata
from collections.abc import Callable

_YES = {"true", "t", "yes", "y", "1", "1.0", "1,0", "pass", "passed", "success", "succeeded", "correct"}
_YES |= {"wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}  # spreadsheets translate TRUE when they save
_NO = {"false", "f", "no", "n", "0", "0.0", "0,0", "fail", "failed", "failure", "incorrect"}
_NO |= {"falsch", "faux", "falso", "onwaar"}
_NOTHING = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}

_SPELLINGS = {  # by decimal mark
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?(?<=[\d.])([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?(?<=\d)([eE][-+]?\d+)?", re.ASCII),
}


def is_nothing(text: str) -> bool:
    return text.casefold() in _NOTHING


def truth(text: str) -> bool | None:
    """None if the text says neither yes nor no."""
    word = unicodedata.normalize("NFKC", text).strip().casefold()
    if word in _YES:
        return True
    return False if word in _NO else None


def readings(text: str) -> dict[str, int | float]:
    """The number that the text spells under each decimal mark that can explain it."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    found: dict[str, int | float] = {}
    for mark, spelling in _SPELLINGS.items():
        if len(text) < 100 and spelling.fullmatch(text) and re.match(r"[-+]?[.,]?\d", text):
            plain = re.sub(f"[^-+0-9eE{mark}]", "", text).replace(",", ".")
            found[mark] = int(plain) if plain.lstrip("-+").isdigit() else float(plain)
    return found


def number(text: str, decimal_mark: Callable[[], str | None]) -> int | float:
    """`decimal_mark` is asked only about a text such as 1,234. Raises ValueError with the cause."""
    found = readings(text)
    if not found:
        raise ValueError(f"expected a plain number, not {shortened(text)!r}")
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if mark := decimal_mark():
        return found[mark]
    small, large = sorted(found.values(), key=abs)
    raise ValueError(
        f"{text!r} could be {large} or {small:.3f}, and the table's other numbers don't settle it. "
        f"Write {large} or {small:.4f}"
    )


def shortened(text: str) -> str:
    """Enough to recognise a value, and too little to give away a key."""
    return text if len(text) <= 15 else text[:8] + "..."
