"""Seeded rephrasings that need no model. Each edits only the words between a prompt's protected parts."""

import re
from collections.abc import Callable
from random import Random

from seatrial.core.task import Task
from seatrial.rephrasing.facts import protected_spans

_HELD = "\ue000{}\ue001"  # stands in for a protected part, in characters that have no meaning of their own
_HELD_AGAIN = re.compile("\ue000(\\d+)\ue001")

_SHORTHAND = {
    "as soon as possible": "asap", "let me know": "lmk", "thank you": "thx", "thanks": "thx", "please": "pls",
    "without": "w/o", "with": "w/", "and": "&", "you": "u", "your": "ur", "because": "bc",
    "tomorrow": "tmrw", "information": "info", "number": "num", "account": "acct", "customer": "cust",
    "message": "msg", "meeting": "mtg", "document": "doc", "manager": "mgr", "department": "dept", "about": "abt",
    "should": "shd", "could": "cld", "request": "req", "address": "addr", "minutes": "mins", "people": "ppl",
    "the ": "",
}  # fmt: skip
_SHORTENED = re.compile(rf"(?<![\w'-])(?:{'|'.join(_SHORTHAND)})(?:(?<= )|(?![\w'-]))", re.IGNORECASE)
_TONES = (
    "Hello, and sorry to bother you. {} Thank you so much!",
    "I've been waiting far too long for this. {}",
    "Hey, quick one for you. {} Cheers!",
    "Good day. I would be grateful for your help with the following. {} Kind regards.",
    "Ugh, what a day. Anyway. {} Thanks.",
    "I'm new to all this, so bear with me. {}",
)
# A sentence with one of these leans on another, so the two keep their order.
_LEANS = re.compile(
    r"\b(?:then|after\w*|before|next|first|last|finally|once|also|too|but|instead|otherwise|so|if|it|its|they|them|"
    r"their|he|him|his|she|her|this|that|these|those|there|same|both)\b",
    re.IGNORECASE,
)
_LAST_PHRASE = re.compile(r"([^,;:]+ [^,;:]+) ((?:for|in|on|at) (?:the |[a-z]+ )?\ue000\d+\ue001)([.?!]?)")
_IS_INTRICATE = re.compile(r"\b(?:and|or|not|to|from|who|which|where|when)\b")


def rephrased(task: Task, style: str, rng: Random) -> str:
    """Always differs from the prompt: where a style finds nothing that it may change, the tone changes."""
    held = list[str]()
    text = task.prompt
    for start, end in reversed(protected_spans(task)):
        text = text[:start] + _HELD.format(len(held)) + text[end:]
        held.append(task.prompt[start:end])
    edited = text
    if "\ue000" not in task.prompt:
        for edit in (reorder, shorthand, typos, tone) if style == "mixed" else (STYLES[style],):
            edited = edit(edited, rng)
    if edited == text:
        return tone(task.prompt, rng)
    return _HELD_AGAIN.sub(lambda match: held[int(match[1])], edited)


def typos(text: str, rng: Random) -> str:
    """A slip inside about one longer word in four. The first and last letters stay, so it can still be read."""
    found = list(re.finditer(r"(?<![\w'-])[a-z]{5,}(?![\w'-])", text)) or list(re.finditer(r"\b[A-Za-z]{4,}\b", text))
    for match in sorted(rng.sample(found, -(-len(found) // 4)), key=lambda match: -match.start()):
        at = rng.randrange(match.start() + 1, match.end() - 2)
        first = text[at]
        second = text[at + 1]
        slip = second + first if first != second and rng.random() < 0.6 else first + first + second
        text = text[:at] + slip + text[at + 2 :]
    return text


def shorthand(text: str, rng: Random) -> str:
    text = _SHORTENED.sub(lambda match: _SHORTHAND[match[0].lower()], text).removesuffix(".")
    return text if "pls" in text else rng.choice(("pls {}", "{} thx", "{} pls", "need this: {}")).format(text)


def reorder(text: str, rng: Random) -> str:
    """Moves a sentence or a closing phrase to the front, where that can't change the order of the work."""
    if "\n" in text.strip():
        return text
    sentences = re.split(r"(?<=[a-z\ue001][.?!]) +", text.strip())
    if len(sentences) > 1:
        *rest, last = sentences
        is_a_fact = re.search(r"\b(?:is|are|was|were|has|have)\b", last) and not _LEANS.search(last)
        return " ".join([_closed(last), *rest]) if is_a_fact else text
    if (steps := re.fullmatch(r"([^,;]+),? (?:and )?then ([^,;]+?)\.?", text)) and not _LEANS.search(steps[2]):
        if not _LEANS.search(steps[1]):
            return f"Before you {steps[2]}, {_lowered(steps[1].removesuffix(' and'))}."
    elif (parts := _LAST_PHRASE.fullmatch(text)) and not (_LEANS.search(text) or _IS_INTRICATE.search(text)):
        return f"{parts[2][0].upper()}{parts[2][1:]}: {_lowered(parts[1])}{parts[3]}"
    return text


def tone(text: str, rng: Random) -> str:
    template = rng.choice(_TONES)
    # A prompt that ends in an id or a block keeps that apart from what follows.
    return template.replace("{} ", "{}\n\n").format(text) if text[-1:] not in ".?!" else template.format(text)


def _closed(sentence: str) -> str:
    return sentence if sentence[-1] in ".?!" else f"{sentence}."


def _lowered(sentence: str) -> str:
    return sentence if sentence.startswith("I ") else sentence[0].lower() + sentence[1:]


STYLES: dict[str, Callable[[str, Random], str]] = {
    "typos": typos,
    "shorthand": shorthand,
    "reorder": reorder,
    "tone": tone,
}
