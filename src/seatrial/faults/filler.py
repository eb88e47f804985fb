"""Text that has nothing to do with the task. It holds no digits, so it can never back up an id or an amount."""

import re
from collections.abc import Callable
from random import Random
from typing import Any

CHARACTERS_PER_TOKEN = 4

_WHO = (
    "The facilities group", "The allotment society", "A visiting auditor", "The canteen committee", "The night porter",
    "The choir's secretary", "A regional supplier", "The walking club", "The archive's volunteers", "The head gardener",
)  # fmt: skip
_DID = (
    "reviewed", "put off a decision on", "wrote at length about", "raised no objection to", "took photographs of",
    "was pleased with", "compared two quotes for", "heard a short talk on", "remains undecided about",
)  # fmt: skip
_WHAT = (
    "the bicycle shelter", "last spring's seed catalogue", "the colour of the stairwell", "the lift's maintenance log",
    "a proposal for softer lighting", "the history of the old mill", "the rota for watering plants", "the picnic menu",
    "the acoustics of the east hall", "a collection of railway posters", "the drainage behind the car park",
)  # fmt: skip
_HOW = (
    "before the weather turned", "although few people attended", "as it does most years", "over a long lunch",
    "without reaching a conclusion", "in the usual friendly spirit", "while the roof was being mended",
)  # fmt: skip
_MISREAD = {"rn": "m", "m": "rn", "cl": "d", "e": "c", "h": "b", "l": "I", "ti": "u", "a": "o"}
_CONFUSABLE = re.compile("|".join(_MISREAD))
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]{4,}(?=[.,;:]?(?:\s|$))")


def sentence(rng: Random) -> str:
    return " ".join(rng.choice(part) for part in (_WHO, _DID, _WHAT, _HOW)) + "."


def misread(text: str, rng: Random) -> str:
    """As a poor scan has it. Ids, addresses and numbers stay as they are."""

    def scanned(word: re.Match[str]) -> str:
        return _CONFUSABLE.sub(lambda found: _MISREAD[found[0]], word[0], count=1) if rng.random() < 0.3 else word[0]

    return _PLAIN_WORD.sub(scanned, text)


def documents(tokens: int, rng: Random) -> list[str]:
    """Scans, tables on their side, and pages with no title, date or author."""
    return _up_to(tokens, lambda: rng.choice((_scan, _sideways_table, _bare_page))(rng))


def small_talk(tokens: int, rng: Random) -> list[str]:
    """Earlier turns of a conversation."""
    return _up_to(tokens, lambda: f"User: {_paragraph(rng, 2)}\nAssistant: Noted. {_paragraph(rng, 2)}")


def transposed(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    columns = dict.fromkeys(key for record in records for key in record)
    return {column: [record.get(column) for record in records] for column in columns}


def _up_to(tokens: int, make: Callable[[], str]) -> list[str]:
    parts = []
    left = tokens * CHARACTERS_PER_TOKEN
    while left > 0:
        parts.append(make()[:left])
        left -= len(parts[-1])
    return parts


def _paragraph(rng: Random, sentences: int) -> str:
    return " ".join(sentence(rng) for _ in range(sentences))


def _scan(rng: Random) -> str:
    return f"Scanned minutes on {rng.choice(_WHAT)}. {misread(_paragraph(rng, 6), rng)}"


def _sideways_table(rng: Random) -> str:
    rows = [{"who": rng.choice(_WHO), "topic": rng.choice(_WHAT), "when": rng.choice(_HOW)} for _ in range(4)]
    return "\n".join(" | ".join([column, *cells]) for column, cells in transposed(rows).items())


def _bare_page(rng: Random) -> str:
    return f"Title: (none). Author: (none). Date: (none). {_paragraph(rng, 5)}"
