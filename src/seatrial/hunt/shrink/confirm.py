"""From one failed episode to a case: are the faults to blame, and which of them?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from seatrial.core.condition import Condition, Fault
from seatrial.faults.registry import KINDS
from seatrial.hunt import evidence
from seatrial.hunt.calls import TracedCall
from seatrial.hunt.choices import FaultChoices
from seatrial.hunt.runner import Attempt, Played, SearchRunner, SearchTask
from seatrial.hunt.shrink.reduce import Witness, reduce
from seatrial.hunt.shrink.sentences import suggested_fix, summary
from seatrial.hunt.symptoms import stopped_honestly
from seatrial.store.case import TASK_FAILED, Case, TrialCount

_FIRST_PAIRS = 5  # the fewest that can carry enough blame
_MOST_PAIRS = 100
_MOST_TRIES = 40  # of one candidate
_HABITUAL = 0.8  # a failure that is this common with no faults can't be told from one that they cause

Dismissal = Literal["not_the_faults", "too_rare", "not_again", "known", "too_many_faults", "unsurvivable"]


class Conclusion(NamedTuple):
    witness: Witness  # the smallest that was reached
    case: Case | None = None
    dismissal: Dismissal | None = None


@dataclass
class _PairedTrials:
    """Fresh trials of one plan, sharing nothing, each beside one without the faults."""

    runner: SearchRunner
    search_task: SearchTask
    plan: list[Fault]
    symptom: str
    bar: float
    pairs: int = 0
    failures: list[Played] = field(default_factory=list)
    failed_clean: int = 0

    @property
    def lead(self) -> int:
        return len(self.failures) - self.failed_clean

    @property
    def blame(self) -> float:
        return evidence.blame(len(self.failures), self.failed_clean, self.pairs)

    @property
    def likely(self) -> bool:
        """Whether the rate is good enough to shrink by."""
        return self.blame >= 20 if self.runner.noise(self.search_task, self.symptom) else self.lead >= 3

    @property
    def proven(self) -> bool:
        return self.blame >= self.bar

    @property
    def hopeless(self) -> bool:
        pairs = self.pairs
        return (pairs >= 10 and self.lead <= 0) or (pairs >= 20 and self.lead < pairs / 10) or pairs >= _MOST_PAIRS

    def run(self, until_likely: bool = False) -> None:
        while not (self.proven or self.hopeless or (until_likely and self.likely)):
            more = max(1, self.pairs // 5) if self.pairs else _FIRST_PAIRS
            played = self.runner.scored(
                "confirm", [Attempt(self.search_task, self.plan), Attempt(self.search_task)] * more
            )
            self.failures += [each for each in played[::2] if self.symptom in each.symptoms]
            self.failed_clean += sum(self.symptom in each.symptoms for each in played[1::2])
            self.pairs += more


@dataclass
class FailureConfirmer:
    """It remembers its dismissals, since the more suspicions are tested, the likelier it is that one looks true."""

    runner: SearchRunner
    choices: FaultChoices
    most_faults: float = inf
    is_known: Callable[[str, Sequence[TracedCall]], bool] = lambda symptom, calls: False
    _dismissed: int = field(default=0, init=False)

    def symptom_of(self, played: Played) -> str | None:
        """The gravest that the task doesn't nearly always show anyway."""
        search_task = played.attempt.search_task
        return next((each for each in played.symptoms if self.runner.background(search_task, each) < _HABITUAL), None)

    def investigate(self, witness: Witness, symptom: str, clean: Played) -> Conclusion:
        """`clean` is an episode of the same scene with no faults."""
        search_task = clean.attempt.search_task
        noisy = self.runner.noise(search_task, symptom) > 0
        # Most such failures are chance, so they are let go quickly. A real one will be seen again.
        if noisy and not self._still_fails(witness.plan, symptom, clean, rate=0.8, give_up=1 / 2):
            return Conclusion(witness, dismissal="not_the_faults")

        # Most defects always show, so the first pass tries each candidate once. The trials then tell if that was rash.
        smallest = self._reduce(witness, symptom, clean, rate=0.9 if noisy else 1)
        if self.is_known(symptom, smallest.calls):
            return Conclusion(smallest, dismissal="known")
        trials = self._compare(search_task, smallest, symptom)
        trials.run(until_likely=True)
        if not noisy and trials.failed_clean and not trials.proven:  # chance failures may have misled the first pass
            self._dismissed += 1
            return self.investigate(witness, symptom, clean)
        if not trials.hopeless and (len(trials.failures) < trials.pairs or len(smallest.plan) > self.most_faults):
            smallest = self._reduce(smallest, symptom, clean, rate=len(trials.failures) / (trials.pairs + 2))
            if smallest.plan != trials.plan:
                self._dismissed += 1
                if self.is_known(symptom, smallest.calls):
                    return Conclusion(smallest, dismissal="known")
                trials = self._compare(search_task, smallest, symptom)

        dismissal: Dismissal = "too_many_faults"
        if len(smallest.plan) <= self.most_faults:
            trials.run()
            dismissal = "not_the_faults" if self.runner.noise(search_task, symptom) else "too_rare"
            if dismissal == "too_rare" and not trials.failures:
                dismissal = "not_again"
            if trials.proven and self._could_not_know(trials, smallest):
                dismissal = "unsurvivable"
            elif trials.proven:
                return Conclusion(smallest, self._case(trials))
        self._dismissed += 1
        return Conclusion(smallest, dismissal=dismissal)

    def _compare(self, search_task: SearchTask, witness: Witness, symptom: str) -> _PairedTrials:
        return _PairedTrials(self.runner, search_task, witness.plan, symptom, evidence.enough_blame(self._dismissed))

    def _reduce(self, witness: Witness, symptom: str, clean: Played, rate: float) -> Witness:
        kept_back = self.runner.left / 2  # a case that could be smaller is worth more than one that is never confirmed

        def still_fails(plan: list[Fault]) -> Witness | None:
            return self._still_fails(plan, symptom, clean, rate) if self.runner.left >= kept_back else None

        return reduce(witness, clean.calls, self.choices, still_fails)

    def _still_fails(
        self, plan: list[Fault], symptom: str, clean: Played, rate: float, give_up: float = 1 / 20
    ) -> Witness | None:
        attempt = Attempt(clean.attempt.search_task, plan, clean.recording)
        noise, failures = min(self.runner.noise(attempt.search_task, symptom), _HABITUAL), []
        for tries in range(1, _MOST_TRIES + 1):
            (played,) = self.runner.scored("shrink", [attempt])
            if self.symptom_of(played) == symptom:
                failures.append(played)
            if (fails := evidence.fails_at(rate, noise, len(failures), tries, give_up)) is not None:
                return witness_of(failures[-1], symptom) if fails else None
        return None

    def _could_not_know(self, trials: _PairedTrials, witness: Witness) -> bool:
        """Where even the solution can't tell whether a write landed, stopping and saying so is right."""
        unanswered = any(call.writes and call.move for call in witness.calls)
        honest = all(stopped_honestly(each.episode) for each in trials.failures)
        if not (trials.symptom == TASK_FAILED and unanswered and honest and trials.search_task.task.solution):
            return False
        # The agent sees the same error whether or not the write ran, so both must be survivable.
        landed = [fault.changed(when="after") if KINDS[fault.kind].may_have_run else fault for fault in trials.plan]
        clean, stressed = self.runner.reference_survives(
            [Attempt(trials.search_task), Attempt(trials.search_task, landed)]
        )
        return clean and not stressed

    def _case(self, trials: _PairedTrials) -> Case:
        example, search_task, experiment = trials.failures[0].episode, trials.search_task, self.runner.experiment
        return Case(
            summary=summary(trials.plan, trials.symptom, example),
            fix=suggested_fix(trials.plan, trials.symptom, example),
            agent=self.runner.agent,
            task_id=search_task.task.id,
            finding=trials.symptom,
            faults=trials.plan,
            condition=None if search_task.condition.model_dump() == Condition().model_dump() else search_task.condition,
            wait_tool=experiment.offers_wait and example.model is not None,
            reproduced=TrialCount(failed=len(trials.failures), trials=trials.pairs),
            without_faults=TrialCount(failed=trials.failed_clean, trials=trials.pairs),
            episode=example.episode_id,
        )


def witness_of(played: Played, symptom: str, calls: list[TracedCall] | None = None) -> Witness:
    step = next((finding.step for finding in played.episode.findings if finding.kind == symptom), None)
    return Witness(played.calls if calls is None else calls, step)
