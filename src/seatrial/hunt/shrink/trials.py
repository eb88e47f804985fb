"""Fresh trials of one plan, which share no model replies: the evidence that a case rests on."""

from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.core.condition import Fault
from seatrial.hunt import evidence
from seatrial.hunt.runner import Played, SearchJob, SearchRunner, SearchTask
from seatrial.hunt.symptoms import trace_proves_cause
from seatrial.store.case import TrialCount

_FIRST_PAIRS = 3
_MOST_PAIRS = 130


class Confirmation(NamedTuple):
    plan: list[Fault]
    example: Played
    reproduced: TrialCount
    without_faults: TrialCount | None


def quick_test(runner: SearchRunner, attempt: SearchJob, symptom: str, controls: int | None) -> Confirmation | None:
    """Every trial must fail, and the hunt's clean episodes must all pass, `controls` of them on this task.

    With None for `controls`, each trial's own trace must prove the cause instead.
    """
    search_task = attempt.search_task
    trials = runner.scored("confirm", [attempt] * evidence.QUICK_TRIALS)
    if not all(symptom in each.symptoms for each in trials):
        return None
    if controls is None:
        holds = all(trace_proves_cause(each.episode, symptom) for each in trials)
    else:
        runner.play_controls(search_task, controls)
        holds = runner.controls.all_passed
    reproduced = TrialCount(failed=len(trials), trials=len(trials))
    without_faults = runner.controls.count(search_task, symptom)
    return Confirmation(list(attempt.faults), trials[0], reproduced, without_faults) if holds else None


@dataclass
class PairedTrials:
    """Trials of one plan, each beside one without the faults, for a failure that comes and goes.

    There are always as many of one as of the other, and none was played before the plan was chosen, which is what
    makes `blame` valid wherever the trials stop.
    """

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
        return self.blame >= 20 if self.runner.controls.noise(self.search_task, self.symptom) else self.lead >= 3

    @property
    def proven(self) -> bool:
        return self.blame >= self.bar

    @property
    def hopeless(self) -> bool:
        pairs = self.pairs
        return (pairs >= 10 and self.lead <= 0) or (pairs >= 20 and self.lead < pairs / 10) or pairs >= _MOST_PAIRS

    @property
    def confirmation(self) -> Confirmation:
        reproduced = TrialCount(failed=len(self.failures), trials=self.pairs)
        without_faults = TrialCount(failed=self.failed_clean, trials=self.pairs)
        return Confirmation(self.plan, self.failures[0], reproduced, without_faults)

    def run(self, until_likely: bool = False) -> None:
        pair = [SearchJob(self.search_task, self.plan), SearchJob(self.search_task)]
        while not (self.proven or self.hopeless or (until_likely and self.likely)):
            more = max(1, self.pairs // 10) if self.pairs else _FIRST_PAIRS
            played = self.runner.scored("confirm", pair * more)
            self.failures += [each for each in played[::2] if self.symptom in each.symptoms]
            self.failed_clean += sum(self.symptom in each.symptoms for each in played[1::2])
            self.pairs += more
