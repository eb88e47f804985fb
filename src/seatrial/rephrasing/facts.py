"""The parts of a prompt that no rephrasing may touch."""

import re
from collections.abc import Iterator
from typing import Any

from seatrial.core.task import Task

_EXACT = re.compile(
    r"""```.*?``` | `[^`\n]+` | \{.*\} | "[^"\n]+" | \u201c[^\u201d\n]+\u201d | (?<!\w)'[^'\n]+'(?!\w)
    | (?<!\S)(?=\S*(?:\d|\w[_@/\\.:]+\w))\S*[^\s.,;:!?)]""",
    re.VERBOSE | re.DOTALL,
)
_NAME = re.compile(r"(?<=[^.!?\n\s] )[A-Z][\w'-]+(?: [A-Z][\w'-]+)*|\b[A-Z]{2,}\b")
_NUMBERS = re.compile(
    r"\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven"
    r"|eigh|nine)ty|hundred|thousand|million|billion|half|twice|first|second|third|fourth|fifth|never|cannot)\b",
    re.IGNORECASE,
)


def exact_parts(prompt: str) -> list[str]:
    """Ids, amounts, addresses, quotations and code."""
    return [part.lstrip("(") for part in _EXACT.findall(prompt)]


def missing_from(text: str, prompt: str) -> list[str]:
    """The exact parts of `prompt` that `text` lost, and the numbers that it made up."""
    kept = [part.strip("\"'`\u201c\u201d") for part in exact_parts(prompt)]
    lost = [part for part in kept if not re.search(rf"(?<!\w){re.escape(part)}(?!\w|[.,]\d)", text)]
    return lost + sorted(set(re.findall(r"\d+", text)) - set(re.findall(r"\d+", prompt)))


def protected_spans(task: Task) -> list[tuple[int, int]]:
    """The exact parts, and also names, numbers in words, and whatever the solution or a check has to match."""
    prompt = task.prompt
    spans = [match.span() for pattern in (_EXACT, _NAME, _NUMBERS) for match in pattern.finditer(prompt)]
    needed = [step.args for step in task.solution] + [
        [check.comparisons, check.args, check.answer] for check in task.checks
    ]
    for text in set(_texts(needed)):
        spans += [match.span() for match in re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", prompt, re.IGNORECASE)]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) and value.strip():
        yield value
