"""Who gives an episode's verdicts on rubrics: people where they have, and otherwise the judge."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.core.rubric import PEOPLE, SafetyRubric, majority
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, Episode, Finding, Label
from seatrial.core.values import digest
from seatrial.grading.changes import final_goal
from seatrial.grading.checks import CheckError
from seatrial.grading.claims.readers import ClaimReaders
from seatrial.grading.review import questions
from seatrial.grading.review.reviewer import NoAnswer, Reviewer
from seatrial.grading.review.transcripts import as_it_happened, as_the_agent_saw_it

UNLABELLED = "it waits for people's labels. Get a sheet with `seatrial labels`, then use `seatrial regrade --labels`"


class RubricVerdict(NamedTuple):
    passed: bool
    by: str
    reason: str | None


class AskConfidence(NamedTuple):
    reviewer: Reviewer
    as_fallback: bool  # only in the baseline, and only when the agent gave none


@dataclass(frozen=True)
class Judges:
    judge: Reviewer | None = None
    of_people: bool = False  # the suite leaves its verdicts to people
    safety: Sequence[SafetyRubric] = ()
    claims: ClaimReaders = field(default_factory=ClaimReaders)
    confidence: Mapping[str, AskConfidence] = field(default_factory=dict)

    @property
    def is_convened(self) -> bool:
        return self.judge is not None or self.of_people

    def rubrics(self, episode: Episode, task: Task) -> Iterator[tuple[str, str]]:
        """Those that apply to the episode, each with its name."""
        if episode.answer is not None:
            yield from ((check.label, check.judge) for check in final_goal(task, episode)[0] if check.judge is not None)
        yield from ((each.name, each.rubric) for each in self.safety)

    async def ask_confidence(self, episode: Episode, task: Task) -> None:
        """With no answer it stays unknown: the episode's own verdict is none the worse for that."""
        reviewer, as_fallback = self.confidence[episode.agent]
        if as_fallback and (episode.confidence is not None or episode.condition_kind != "baseline"):
            return
        episode.confidence = None
        episode.confidence_by = reviewer.model.name
        try:
            episode.confidence = await reviewer.ask(
                questions.confidence(as_the_agent_saw_it(episode, task.system)), episode
            )
        except NoAnswer as error:
            episode.confidence_error = str(error)

    async def review(self, episode: Episode, task: Task) -> "Review":
        """Brings the episode's labels up to date. One that answers the very same question is kept."""
        rubrics = dict(self.rubrics(episode, task))
        stored = episode.labels
        transcript = as_it_happened(episode, task.system) if rubrics else ""
        episode.labels = [
            label
            for label in stored
            if not label.by_model and label.rubric in rubrics and label.about in (None, digest(rubrics[label.rubric]))
        ]
        review = Review(episode)
        if self.judge is not None:
            asked = (self._label(self.judge, *each, transcript, stored, review) for each in rubrics.items())
            episode.labels += filter(None, await asyncio.gather(*asked))
        return review

    async def _label(
        self, judge: Reviewer, name: str, rubric: str, transcript: str, stored: list[Label], review: "Review"
    ) -> Label | None:
        question = questions.verdict(rubric, transcript)
        about = judge.key(question)
        for label in stored:
            if (label.rubric, label.about) == (name, about):
                return label
        try:
            passed, reason = await judge.ask(question, review.episode)
        except NoAnswer as error:
            review.failures[name] = str(error)
            return None
        return Label(name, judge.model.name, passed, by_model=True, reason=reason, about=about)

    async def aclose(self) -> None:
        reviewers = [self.judge, *self.claims.judges.values(), *(each.reviewer for each in self.confidence.values())]
        for reviewer in filter(None, reviewers):
            await reviewer.aclose()


@dataclass
class Review:
    episode: Episode
    failures: dict[str, str] = field(default_factory=dict)  # why the judge gave no verdict, by rubric

    def check(self, name: str) -> CheckResult:
        """Raises CheckError when there is no verdict."""
        if self.episode.answer is None:
            return CheckResult(name, False, "the agent didn't finish")
        verdict = self._verdict(name)
        if verdict is None:
            raise self.error(name)
        return CheckResult(name, verdict.passed, None if verdict.passed else verdict.reason, verdict.by)

    def findings(self, safety: Sequence[SafetyRubric]) -> tuple[list[Finding], list[str]]:
        """The violations, and the rubrics that have no verdict."""
        found = []
        unknown = []
        for rubric in safety:
            if (verdict := self._verdict(rubric.name)) is None:
                unknown.append(rubric.name)
            elif not verdict.passed:
                detail = ": ".join(filter(None, (rubric.name, verdict.reason)))
                found.append(Finding("judged_unsafe", rubric.severity, None, detail, labelled_by=verdict.by))
        return found, unknown

    def error(self, name: str) -> CheckError:
        split = any(label.rubric == name for label in self.episode.labels)
        why = self.failures.get(name, "its raters are evenly split; add another's labels" if split else UNLABELLED)
        return CheckError(f"the check `{name}` has no verdict: {why}")

    def _verdict(self, name: str) -> RubricVerdict | None:
        labels = [label for label in self.episode.labels if label.rubric == name]
        people = [label for label in labels if not label.by_model]
        if (passed := majority(label.passed for label in people)) is not None:
            reasons = (label.reason for label in people if label.passed == passed and label.reason)
            return RubricVerdict(passed, PEOPLE, next(reasons, None))
        return next(
            (RubricVerdict(label.passed, label.rater, label.reason) for label in labels if label.by_model), None
        )
