"""A run that ends as soon as its gate is decided."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from seatrial.core.errors import InputError
from seatrial.engine.jobs import JobResult
from seatrial.gates.draws import drawing_for
from seatrial.gates.rules import Rule
from seatrial.gates.stored import read_results
from seatrial.store.manifest import Drawing
from seatrial.store.reader import StoredRun
from seatrial.suite.load import Suite

if TYPE_CHECKING:
    from seatrial.gates.sequential import DrawnTrial

DECIDED = "its gate was decided"


def drawing_of(suite: Suite, against: StoredRun | None = None) -> Drawing:
    if suite.experiment.adversarial:
        raise InputError("--until-decided needs rates, and an adversarial suite has none")
    return drawing_for(_rules(suite), suite.experiment.trials, paired=against is not None)


class Decider:
    """Gives the plan its order, and hears of each episode. Its gate holds every episode that won't be played again."""

    def __init__(self, suite: Suite, run: StoredRun, against: StoredRun | None = None) -> None:
        from seatrial.gates.sequential import SequentialGate  # it loads numpy, which other runs start without

        earlier = None if against is None else read_results(against)
        self._gate = SequentialGate(_rules(suite), run.manifest, earlier=earlier)
        for episode in run.episodes(transcripts=False):
            if episode.end != "errored":  # which a resume plays again
                self._gate.add_episode(episode)

    def order(self) -> Iterator["DrawnTrial"]:
        return self._gate.launches()

    def __call__(self, outcome: JobResult) -> str | None:
        self._gate.add_episode(outcome.episode(transcript=False))
        return DECIDED if self._gate.is_decided() else None


def _rules(suite: Suite) -> list[Rule]:
    return [rule for rule in suite.spec.gate if rule.agent in (None, *suite.experiment.agents)]
