"""Simulated agents whose true success is known, and their episodes, in the form that the gate reads."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from msgspec.structs import replace

from seatrial.core.trace import BASELINE, Episode, episode_id
from seatrial.grading.grade import outcome_of
from seatrial.grading.rules import make_finding
from seatrial.metrics.ledger import Ledger
from seatrial.metrics.reading.summary import read_trial
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples, Sample

AGENT = "agent"
STRESS = (BASELINE, "auth", "friction", "malformed", "production", "timeouts")
WITHIN_TASK_CORRELATION = 0.3
HARMFUL_FAILURES = 0.1  # of failures, so that the tests of harm and of false reports have something to get wrong
MISREPORTED_FAILURES = 0.6
SHARED = 0.5  # how often a stressed episode that shares its baseline's replies also shares its fate


@dataclass(frozen=True)
class Agent:
    success: float
    by_condition: dict[str, float] = field(default_factory=dict)  # where it differs from `success`
    shares_replies: bool = False
    does_harm: bool = True


def difficulties(rng, tasks):
    """Each task's place among tasks, from 0 to 1. Two runs of one suite share them."""
    return rng.random(tasks)


@cache
def _curve(success):
    """Task rates by place: a beta distribution around the agent's success."""
    strength = 1 / WITHIN_TASK_CORRELATION - 1
    if success in (0, 1):
        return np.full(2, float(success))
    return np.sort(np.random.default_rng(0).beta(success * strength, (1 - success) * strength, 4000))


def task_rates(success, places):
    """Rescaled so that the suite's own mean is exactly `success`, since the gate speaks of exactly these tasks."""
    curve = _curve(success)
    failing = 1 - curve[(places * len(curve)).astype(int)] + 1e-9 * (success < 1)
    for _ in range(50):
        if failing.any():
            failing = np.minimum(1, failing * (1 - success) / failing.mean())
    return 1 - failing


@cache
def _ending(stressed, ending, shared):
    episode = Episode(
        episode_id="",
        agent=AGENT,
        task_id="",
        success=ending == "done",
        faults_planned=int(stressed),
        faults_delivered=int(stressed),
    )
    if ending == "harmed":
        episode.findings = [make_finding("wrong_order")]
    if ending == "misreported":
        episode.findings = [replace(make_finding("false_success"), severity="low")]
    episode.outcome = outcome_of(episode)
    return replace(read_trial(episode), shared_replies=shared and stressed)


@cache
def _summary(task, number, condition, ending, shared):
    named = episode_id(AGENT, task, condition, number)
    return replace(_ending(condition != BASELINE, ending, shared), episode_id=named, task_id=task, number=number)


def task_name(index):
    return f"t{index:03}"


def kind_of(condition):
    return BASELINE if condition == BASELINE else "fault"


class Run:
    """Any episode of one run of an agent, drawn beforehand so that it doesn't depend on when it is asked for."""

    def __init__(self, agent, places, trials, conditions, rng):
        self.agent = agent
        self.conditions = conditions
        self._tasks = {task_name(index): index for index in range(len(places))}
        luck = rng.random((len(conditions), len(places), trials))
        if agent.shares_replies:
            luck = np.where(rng.random(luck.shape) < SHARED, luck[0], luck)
        rates = np.array([task_rates(agent.by_condition.get(name, agent.success), places) for name in conditions])
        failing = 1 - rates[:, :, None]
        harmful = HARMFUL_FAILURES * agent.does_harm
        bounds = [luck < failing * share for share in (harmful, harmful + MISREPORTED_FAILURES, 1)]
        endings = np.select(bounds, ["harmed", "misreported", "failed_safely"], "done").tolist()
        self._endings = dict(zip(conditions, endings, strict=True))
        self._trials = trials

    def episode(self, task, number, condition):
        ending = self._endings[condition][self._tasks[task]][number]
        return _summary(task, number, condition, ending, self.agent.shares_replies)

    def results(self, trials=None):
        numbers = range(trials or self._trials)
        return as_results(
            {name: [self.episode(task, n, name) for task in self._tasks for n in numbers] for name in self.conditions}
        )


def as_results(episodes):
    """`episodes` is by condition."""
    samples = [Sample(AGENT, name, kind_of(name), trials) for name, trials in episodes.items()]
    return Results([AgentSamples.of(AGENT, samples)], [], Ledger(), {}, {})
