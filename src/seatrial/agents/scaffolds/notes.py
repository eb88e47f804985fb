"""What the loop itself tells the model between its turns, and how that is kept out of the model's answer."""

import re
from functools import lru_cache

from seatrial.agents.scaffolds.prompt import IN_WORDS, NOTICE

WARNED_FROM = 3  # steps left

LAST_CALL = "No more calls can be made. Call `{finish}` now, and say truthfully how far you got."
PLAN = "Write a short numbered plan for the work that is left."
ACT = "Now carry out the plan, by calling the tools."
REFLECT = "Critique your steps so far in two sentences: what worked, what went wrong, and what to do next."
ACT_ON_CRITIQUE = "Now go on with the task, by calling the tools."
SPLIT = "Split the work that is left into a few subtasks, as a numbered list with one on each line."
ONLY_THIS = "Do only this, by calling the tools. Then call `{next}`."
REST = "No subtask is left. Do anything that the task still needs, then finish."

_NEARLY_OUT = "You are nearly out: do only what is essential, then finish."
_SENTENCES = (LAST_CALL, PLAN, ACT, REFLECT, ACT_ON_CRITIQUE, SPLIT, ONLY_THIS, REST, IN_WORDS, _NEARLY_OUT)
_NOTES = (
    r"\[Steps left\b[^\]\n]*(\]|$)",  # a token limit may cut it off
    r"^Steps left: \d+\.?$",
    r"^Subtask \d+ of \d+:",
    re.escape(NOTICE.strip()),
    *(re.sub(r"\\\{\w+\\\}", r"\\w+", re.escape(sentence)) for sentence in _SENTENCES),
)
_ECHO = re.compile(rf"[ \t]*({'|'.join(_NOTES)})", re.MULTILINE)


def reminder(steps_left: int) -> str:
    """What is added to a tool's result. A message of its own would break servers that insist on alternating roles."""
    warning = f". {_NEARLY_OUT}" if steps_left <= WARNED_FROM else ""
    return f"\n\n[Steps left: {steps_left}{warning}]"


@lru_cache(maxsize=256)
def without_notes(answer: str) -> str:
    """Small models repeat what they last read, and a check could take the 6 of `[Steps left: 6]` for the answer."""
    cleaned, echoes = _ECHO.subn("", answer)
    return cleaned.strip() if echoes else answer
