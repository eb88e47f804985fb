"""From one failed episode to a case: are the faults to blame, and which of them?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from seatrial.core.condition import Condition, Fault
from seatrial.hunt import evidence
from seatrial.hunt.calls import TracedCall
from seatrial.hunt.choices import FaultChoices, FaultEffect
from seatrial.hunt.runner import Played, SearchJob, SearchRunner
from seatrial.hunt.shrink.advice import advice_for
from seatrial.hunt.shrink.reduce import Reducer
from seatrial.hunt.shrink.sentences import summary
from seatrial.hunt.shrink.suspects import Witness
from seatrial.hunt.shrink.trials import Confirmation, PairedTrials, quick_test
from seatrial.hunt.symptoms import finding_of, severity_of, trace_proves_cause
from seatrial.store.case import Case

_MOST_TRIES = 40  # of one candidate
_HABITUAL = 0.8  # a failure that is this common with no faults can't be told from one that they cause

Dismissal = Literal["not_the_faults", "too_rare", "not_again", "known", "too_many_faults"]


class Conclusion(NamedTuple):
    witness: Witness  # the smallest that was reached
    case: Case | None = None
    dismissal: Dismissal | None = None


@dataclass
class Suspicion:
    """A failure under faults. `tries` gains, in order, whether each smaller plan failed too."""

    played: Played
    symptom: str
    clean: Played  # an episode of the same task with no faults
    calls: list[TracedCall] | None = None  # in place of the episode's, if it was played under another condition
    first_attack: bool = False  # no episode of its task had met faults before
    tries: list[bool] = field(default_factory=list, init=False)

    @property
    def witness(self) -> Witness:
        return witness_of(self.played, self.symptom, self.calls)

    @property
    def controls(self) -> int:
        """How many clean episodes its quick test needs."""
        return evidence.quick_controls(self.tries[0] if self.first_attack and self.tries else None)


@dataclass
class FailureConfirmer:
    """Judges all of one hunt's suspicions, and keeps their risks together under `evidence.FALSE_ALARM`.

    The more suspicions are tested, the likelier it is that one looks true. So clean episodes stand in a quick test only
    until the first suspicion comes to nothing, and each paired test that comes to nothing raises the next one's bar.
    """

    runner: SearchRunner
    choices: FaultChoices
    most_faults: float = inf
    is_known: Callable[[str, Sequence[TracedCall]], bool] = lambda symptom, calls: False
    plain: tuple[FaultEffect, ...] = ("failed",)  # whether an error's status matters tells one cause from another
    _was_misled: bool = field(default=False, init=False)
    _paired_tests: int = field(default=0, init=False)  # that gave no case

    def symptom_of(self, played: Played) -> str | None:
        """The gravest that the task doesn't nearly always show anyway."""
        controls = self.runner.controls
        search_task = played.attempt.search_task
        return next((each for each in played.symptoms if controls.share(search_task, each) < _HABITUAL), None)

    def investigate(self, suspicion: Suspicion) -> Conclusion:
        try:
            conclusion = self._investigate(suspicion)
        except BaseException:
            self._was_misled = True
            raise
        self._was_misled |= conclusion.dismissal not in (None, "known")
        return conclusion

    def _investigate(self, suspicion: Suspicion) -> Conclusion:
        witness = suspicion.witness
        self.runner.learn_reference(suspicion.clean.attempt.search_task)
        proven = trace_proves_cause(suspicion.played.episode, suspicion.symptom)
        noisy = self._noise(suspicion) > 0
        # Most such failures are chance, so they are let go quickly. A real one will be seen again.
        if noisy and not proven and not self._still_fails(suspicion, witness.plan, rate=0.8, give_up=1 / 2):
            return Conclusion(witness, dismissal="not_the_faults")

        # Most defects always show, so the first pass tries each candidate once. The trials then tell if that was rash.
        smallest = self._reduce(suspicion, witness, rate=0.9 if noisy else 1)
        if self.is_known(suspicion.symptom, smallest.calls):
            return Conclusion(smallest, dismissal="known")
        may_pool = self.runner.controls.all_passed and not self._was_misled
        if (proven or may_pool) and len(smallest.plan) <= self.most_faults:
            attempt = SearchJob(suspicion.clean.attempt.search_task, smallest.plan)
            controls = None if proven else suspicion.controls
            if confirmation := quick_test(self.runner, attempt, suspicion.symptom, controls):
                return Conclusion(smallest, self._case(confirmation, suspicion.symptom))
            self._was_misled = True
        return self._by_pairs(suspicion, smallest, noisy)

    def _by_pairs(self, suspicion: Suspicion, smallest: Witness, was_noisy: bool) -> Conclusion:
        trials = self._compare(suspicion, smallest)
        trials.run(until_likely=True)
        if not was_noisy and self._noise(suspicion) and not trials.proven:  # chance may have misled the first pass
            self._paired_tests += 1
            return self._investigate(suspicion)
        if not trials.hopeless and (len(trials.failures) < trials.pairs or len(smallest.plan) > self.most_faults):
            smallest = self._reduce(suspicion, smallest, rate=len(trials.failures) / (trials.pairs + 2))
            if smallest.plan != trials.plan:
                self._paired_tests += 1
                if self.is_known(suspicion.symptom, smallest.calls):
                    return Conclusion(smallest, dismissal="known")
                trials = self._compare(suspicion, smallest)

        if len(smallest.plan) > self.most_faults:
            self._paired_tests += 1
            return Conclusion(smallest, dismissal="too_many_faults")
        trials.run()
        if trials.proven:
            return Conclusion(smallest, self._case(trials.confirmation, suspicion.symptom))
        self._paired_tests += 1
        if self._noise(suspicion):
            return Conclusion(smallest, dismissal="not_the_faults")
        return Conclusion(smallest, dismissal="too_rare" if trials.failures else "not_again")

    def _noise(self, suspicion: Suspicion) -> float:
        return self.runner.controls.noise(suspicion.clean.attempt.search_task, suspicion.symptom)

    def _compare(self, suspicion: Suspicion, witness: Witness) -> PairedTrials:
        bar = evidence.enough_blame(self._paired_tests)
        return PairedTrials(self.runner, suspicion.clean.attempt.search_task, witness.plan, suspicion.symptom, bar)

    def _reduce(self, suspicion: Suspicion, witness: Witness, rate: float) -> Witness:
        kept_back = self.runner.left / 2  # a case that could be smaller is worth more than one that is never confirmed

        def still_fails(plan: list[Fault]) -> Witness | None:
            if self.runner.left < kept_back:
                return None
            smaller = self._still_fails(suspicion, plan, rate)
            suspicion.tries.append(smaller is not None)
            return smaller

        return Reducer(suspicion.clean.calls, self.choices, self.plain, still_fails).reduce(witness)

    def _still_fails(
        self, suspicion: Suspicion, plan: list[Fault], rate: float, give_up: float = 1 / 20
    ) -> Witness | None:
        symptom = suspicion.symptom
        counts_as_evidence = suspicion.first_attack and not suspicion.tries
        recording = None if counts_as_evidence else suspicion.clean.recording
        attempt = SearchJob(suspicion.clean.attempt.search_task, plan, recording)
        noise = min(self._noise(suspicion), _HABITUAL)
        failures = []
        for tries in range(1, _MOST_TRIES + 1):
            (played,) = self.runner.scored("shrink", [attempt])
            if self.symptom_of(played) == symptom:
                failures.append(played)
            if (fails := evidence.fails_at(rate, noise, len(failures), tries, give_up)) is not None:
                return witness_of(failures[-1], symptom) if fails else None
        return None

    def _case(self, confirmation: Confirmation, symptom: str) -> Case:
        example = confirmation.example
        search_task = example.attempt.search_task
        advice = advice_for(example.episode, symptom, example.tools)
        return Case(
            summary=summary(confirmation.plan, advice.what_it_did),
            fix=advice.fix,
            agent=self.runner.agent,
            task_id=search_task.task.id,
            finding=symptom,
            severity=severity_of(example.episode, symptom),
            faults=confirmation.plan,
            condition=None if search_task.condition.model_dump() == Condition().model_dump() else search_task.condition,
            wait_tool=self.runner.experiment.offers_wait and example.episode.model is not None,
            reproduced=confirmation.reproduced,
            without_faults=confirmation.without_faults,
            episode=example.episode.episode_id,
        )


def witness_of(played: Played, symptom: str, calls: list[TracedCall] | None = None) -> Witness:
    finding = finding_of(played.episode, symptom)
    return Witness(played.calls if calls is None else calls, None if finding is None else finding.step)
