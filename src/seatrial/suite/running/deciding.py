"""A run that ends as soon as its gate is decided."""

from collections.abc import Iterator

from seatrial.core.errors import InputError
from seatrial.engine.jobs import JobResult
from seatrial.gates.rules import Rule
from seatrial.gates.sequential import SequentialGate, drawing_for, draws
from seatrial.store.manifest import Drawing, Manifest
from seatrial.store.reader import StoredRun
from seatrial.suite.load import Suite

DECIDED = "its gate was decided"


def drawing_of(suite: Suite) -> Drawing:
    if suite.experiment.adversarial:
        raise InputError("--until-decided needs rates, and an adversarial suite has none")
    return drawing_for(_rules(suite), suite.experiment.trials)


class Decider:
    """Gives the plan its order, and hears of each episode."""

    def __init__(self, suite: Suite, run: StoredRun) -> None:
        self._manifest: Manifest = run.manifest
        self._gate = SequentialGate(_rules(suite), run.manifest)
        for episode in run.episodes():
            if episode.end != "errored":  # which a resume plays again
                self._gate.add_episode(episode)
        self._decided = self._gate.is_decided()

    def order(self) -> Iterator[tuple[str, int]]:
        for task, trials in draws(self._manifest):
            if self._decided:
                return
            yield from ((task, trial) for trial in trials)

    def __call__(self, outcome: JobResult) -> str | None:
        self._gate.add_episode(outcome.episode())
        self._decided = self._decided or self._gate.is_decided()
        return DECIDED if self._decided else None


def _rules(suite: Suite) -> list[Rule]:
    return [rule for rule in suite.spec.gate if rule.agent in (None, *suite.experiment.agents)]
