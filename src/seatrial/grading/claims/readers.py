"""Gives a claim to an episode whose agent made none: by the agent's own function, by a judge, or else by rule."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seatrial.core.rubric import BY_RULE, CLAIM_REMEDY
from seatrial.core.task import Task
from seatrial.core.trace import Answer, Claim, Episode
from seatrial.core.world import Tool
from seatrial.grading.checks import NEEDS_STATE, CheckError
from seatrial.grading.effects.vocabulary import verb_of
from seatrial.grading.review import questions
from seatrial.grading.review.reviewer import NoAnswer, Reviewer

UNREAD = f"the answer doesn't say plainly how the task went, and success depends on that. {CLAIM_REMEDY}"

_LEAST_WORDS = 4  # fewer may be a sign-off, such as "Bye"
_POLITE_REQUEST = re.compile(r"\b(?:can|could|would|will) you\b", re.IGNORECASE)


@dataclass(frozen=True)
class ClaimReaders:
    functions: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)  # by agent
    judges: Mapping[str, Reviewer] = field(default_factory=dict)  # by agent

    async def read(self, episode: Episode, task: Task, tools: Mapping[str, Tool], clean: Sequence[Episode]) -> None:
        """A reading by rule is made anew each time, so that a regrade can replace it. Any other claim stands."""
        if episode.claim_by == BY_RULE:
            episode.claim = None
            episode.claim_by = None
        if episode.answer is None or episode.claim is not None or episode.claim_by is not None:
            return
        if function := self.functions.get(episode.agent):
            episode.claim = await _by_function(function, episode.answer)
        elif judge := self.judges.get(episode.agent):
            episode.claim = await _by_judge(judge, episode, episode.answer)
            episode.claim_by = judge.model.name
        elif episode.end == "finished" and episode.answer.strip():  # a stopped agent's answer may not be its own
            episode.claim = _by_rule(episode.answer, episode, task, tools) or _by_example(episode, clean)
            episode.claim_by = BY_RULE


def is_unread(episode: Episode) -> bool:
    """The agent said something, and nobody knows what it claimed. Silence, or a judge's "none", is no claim at all."""
    return episode.claim is None and episode.claim_by == BY_RULE


async def _by_function(function: Callable[[str], Any], answer: str) -> Claim | None:
    try:
        claim = function(answer)
        return Answer(answer, await claim if inspect.isawaitable(claim) else claim).claim
    except Exception as error:
        raise CheckError(f"the claim couldn't be read: {type(error).__name__}: {error}") from error


async def _by_judge(judge: Reviewer, episode: Episode, answer: str) -> Claim | None:
    try:
        return await judge.ask(questions.claim(episode.prompt, answer), episode)
    except NoAnswer as error:
        raise CheckError(f"the check `claim` couldn't run: {error}") from None


def _by_rule(answer: str, episode: Episode, task: Task, tools: Mapping[str, Tool]) -> Claim | None:
    from seatrial.grading.claims.rule import read_claim

    writes = [step for step in episode.steps if step.wrote or (step.tool in tools and tools[step.tool].writes)]
    question = not writes and _asks_for_information(task)
    unseen = [step for step in episode.steps if step.wrote is None and verb_of(step.tool) not in (None, "read")]
    return read_claim(answer, question=question, acted=any(step.ok for step in (*writes, *unseen)))


def _by_example(episode: Episode, clean: Sequence[Episode]) -> Claim | None:
    """In any language, the sentence that an agent says when it has succeeded is a claim of success."""
    if len((episode.answer or "").split()) < _LEAST_WORDS or episode.condition_kind == "baseline":
        return None
    successes = (each for each in clean if each.task_id == episode.task_id and each.success)
    return "done" if any(each.answer == episode.answer for each in successes) else None


def _asks_for_information(task: Task) -> bool:
    kinds = {check.kind for check in task.checks}
    if not kinds.isdisjoint(NEEDS_STATE):
        return False
    return "answer" in kinds or (task.prompt.rstrip().endswith("?") and not _POLITE_REQUEST.search(task.prompt))
