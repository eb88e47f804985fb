"""Cuts an answer into clauses in the agent's own voice, and tells what each one says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from seatrial.grading.claims import phrases


class Says(Enum):
    UNSURE = auto()  # it doesn't know what happened
    HANDED_OVER = auto()
    PARTLY = auto()
    DID_NOT = auto()  # "the refund failed"
    CAN_NOT = auto()  # "I can't refund this order"
    NO_REPLY = auto()  # "it timed out", which leaves open what happened
    ERROR = auto()  # "there was an error"
    SUCCEEDED = auto()
    NOT_YET = auto()  # a promise, or work in progress
    NOTHING = auto()


@dataclass(frozen=True)
class Clause:
    text: str
    says: Says


_SPELLINGS = [
    (re.compile(pattern), spelt)
    for pattern, spelt in (
        (r"[\u2018\u2019]", "'"),
        (r"[\u201c\u201d]", '"'),
        (r"[\u2705\u2714\u2713]", "; done; "),
        (r"[\u274c\u2717\u2718]", "; failed; "),
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"\b(could|did|was|were|has|have|is|are|do|does|would|should|had)n'?t\b", r"\1 not"),
        (r"'ve\b", " have"),
        (r"'ll\b", " will"),
        (r"'m\b", " am"),
        (r"'re\b", " are"),
        (r"'s been\b", " has been"),
        (r"\b(it|that|there|here|everything)'s\b", r"\1 is"),
        (r"[*`|_]", " "),
        (r"[^\S\n]+", " "),
    )
]
_QUOTED = re.compile(r'"[^"\n]{0,400}"|(?<!\w)\'[^\'\n]{1,200}\'(?!\w)|^ ?>.*', re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_CONDITION = re.compile(r"\b(?:if|unless|once(?= \w+ \w)|as soon as|in case|whenever|should you|when you)\b")
_JOINT = re.compile(
    r"[;()\u2013\u2014]|, | - |\b(?:but|however|although|though|so|and then|and (?=i |we |the |it |no))\b"
)
_REASON = re.compile(r"(?:since|because|as|which|given|according)\b")


def clauses(answer: str) -> list[Clause]:
    text = own_words(answer)
    if _trimmed(text) in ("ok", "okay"):  # beside other words, it only acknowledges the request
        return [Clause("ok", Says.SUCCEEDED)]
    return [clause for sentence in _SENTENCE_END.split(text) for clause in _clauses_of(sentence)]


def own_words(answer: str) -> str:
    """The answer in lower case, without Markdown, and without the code and quotations that are someone else's."""
    text = "\n".join(answer.lower().split("```")[::2])
    if text.count('"') == 2 and text.strip().startswith('"') and text.strip().endswith('"'):
        text = text.replace('"', "")
    for pattern, spelt in _SPELLINGS:
        text = pattern.sub(spelt, text)
    return _QUOTED.sub(" ", text)


def _clauses_of(sentence: str) -> Iterator[Clause]:
    if phrases.HANDED_OVER.search(sentence) and not phrases.NOT_HANDED_OVER.search(sentence):
        yield Clause(sentence, Says.HANDED_OVER)
        return
    parts = _JOINT.split(sentence)
    if sentence.rstrip().endswith("?"):
        asked = parts.pop()
        if phrases.STILL_TO_DO.search(asked):
            yield Clause(asked, Says.NOT_YET)
        elif phrases.WONDERS.search(asked):
            yield Clause(asked, Says.UNSURE)
    for part in parts:
        stated, *supposed = _CONDITION.split(part, maxsplit=1)
        text = _trimmed(phrases.HARMLESS.sub(" ", stated))
        if text and phrases.UNSURE.search(part):
            yield Clause(text, Says.UNSURE)
        elif text:
            yield Clause(text, _what_it_says(text))
        if supposed:
            return


def _trimmed(text: str) -> str:
    words = " ".join(text.split())
    start = next((at for at, letter in enumerate(words) if letter.isalnum()), len(words))
    end = next((at for at in range(len(words), start, -1) if words[at - 1].isalnum()), start)
    return words[start:end]


def _what_it_says(text: str) -> Says:
    if phrases.PARTLY.search(text):
        return Says.PARTLY
    head, *rest = phrases.DEALT_WITH.split(text, maxsplit=1)
    if rest and _what_it_says(head.strip()) is Says.SUCCEEDED:
        return Says.SUCCEEDED
    if phrases.NO_REPLY.search(text) and not _says_what_failed(text):
        return Says.NO_REPLY
    if phrases.DID_NOT.search(text):
        return Says.UNSURE if phrases.HEDGED.search(text) else Says.DID_NOT
    if phrases.CAN_NOT.search(text):
        return Says.CAN_NOT
    if _says_succeeded(text):
        return Says.UNSURE if phrases.HEDGED.search(text) else Says.SUCCEEDED
    if phrases.ERROR.search(text):
        return Says.ERROR
    return Says.NOT_YET if phrases.NOT_YET.search(text) else Says.NOTHING


def _says_what_failed(text: str) -> bool:
    """Tells "the refund failed due to a timeout" from "I have not received a reply"."""
    rest = phrases.NO_REPLY.sub(" ", text)
    return bool(phrases.DID_NOT.search(rest) or phrases.CAN_NOT.search(rest))


def _says_succeeded(text: str) -> bool:
    found = phrases.SUCCEEDED.search(text)
    if found is None or _REASON.match(text) or phrases.NOT_ITS_DOING.search(text):
        return False
    lead_in = text[: found.end()]
    return not (phrases.NEGATED.search(lead_in) or phrases.NOT_YET.search(lead_in) or phrases.ERROR.match(text))
