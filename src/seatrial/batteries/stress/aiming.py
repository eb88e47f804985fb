"""Faults aimed at what this agent really does, as its clean episode of the same trial shows."""

from abc import abstractmethod
from dataclasses import replace

from seatrial.core.condition import Condition, Fault
from seatrial.core.trace import CLEAN_TRIALS, Episode, Step
from seatrial.core.world import Session, Source
from seatrial.engine.experiment import Experiment, Stage
from seatrial.episode.running import EpisodeSetup
from seatrial.faults.schedule import EpisodeRandom, first_step
from seatrial.grading.effects.writes import writes_of

LOST_REPLY = {"kind": "timeout", "when": "after"}


class AimedStage(Stage):
    """The episode stores the condition as it was aimed, so that a replay or a shrink meets the same faults."""

    @abstractmethod
    def aim(self, setup: EpisodeSetup, twin: Episode, world: Source) -> Condition | None:
        """None leaves the condition as it is."""

    def amend(
        self, experiment: Experiment, world: Source, session: Session, setup: EpisodeSetup, episode: Episode
    ) -> EpisodeSetup:
        twin = next((each for each in setup.clean if each.trial == setup.trial and each.steps), None)
        aimed = None if twin is None else self.aim(setup, twin, world)
        if aimed is not None:
            episode.own_condition = aimed.model_dump(by_alias=True, exclude_defaults=True)
            setup = replace(setup, condition=aimed)
        return super().amend(experiment, world, session, setup, episode)


class WithinReach(AimedStage):
    """A profile's fault falls on a step of the solution, or on one of the agent's own if it wouldn't get that far."""

    def aim(self, setup: EpisodeSetup, twin: Episode, world: Source) -> Condition | None:
        draws = EpisodeRandom(setup.seed, setup.task, setup.trial)
        fault = draws.pick(setup.condition)
        if fault is None or (setup.task.solution_calls and first_step(fault, draws) <= len(twin.steps)):
            return None
        return Condition(one_of=[fault.changed(step=1 + int(draws.draw(fault.key) * len(twin.steps)))])


class EachWrite(AimedStage):
    """Trial by trial, the reply to another write is lost. The first few trials share all the writes between them."""

    def aim(self, setup: EpisodeSetup, twin: Episode, world: Source) -> Condition | None:
        numbers = {write.number for write in writes_of(twin.steps, None, world.tools)}
        writes = [step for step in twin.steps if step.landed and (step.wrote or step.step in numbers)]
        if not writes:
            return None
        stride = min(len(writes), CLEAN_TRIALS) if setup.trial < CLEAN_TRIALS else len(writes)
        chosen = writes[setup.trial % stride :: stride]
        return Condition(faults=[_lost_reply(step, twin) for step in chosen])


def _lost_reply(write: Step, twin: Episode) -> Fault:
    call = sum(step.tool == write.tool for step in twin.steps[: write.step])
    return Fault.model_validate(LOST_REPLY | {"tool": write.tool, "call": call})
