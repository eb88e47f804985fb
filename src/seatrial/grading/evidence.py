"""All that a verdict may rest on. Gathering it runs checks and asks judges, so that grading needn't."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from seatrial.core.masking import lacking, restored, secrets_in
from seatrial.core.secrets import IN_URL, Secret
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, End, Episode, Finding
from seatrial.core.world import Session, Source, Tool
from seatrial.grading.changes import final_goal
from seatrial.grading.checks import NEEDS_STATE, CheckError, CheckInput, run_check
from seatrial.grading.effects.footprint import Footprint
from seatrial.grading.invariants import InvariantWatcher
from seatrial.grading.review.judges import Judges
from seatrial.grading.solution import played_solution
from seatrial.grading.strays import stray_writes

Functions = Mapping[str, Callable[..., Any]]

# What a rule may need, and an episode may lack.
Need = Literal[
    "whole_trace",  # lost with a worker's death, when a write may have landed that the journal never heard of
    "invariants",  # watched on the state, write by write
    "private_values",  # queried from the starting state
    "true_checks",  # a shadow run's compare with what others did, which can't show that a claim is untrue
    "judge",
    "reference",  # what the task is meant to change; a rule says for itself when it can't do without
    "neighbours",
]


@dataclass(frozen=True, slots=True)
class Neighbours:
    """What is known of the other agents that shared an episode's world."""

    work_was_in_place: bool  # this agent's checks on the state held when it finished
    marks: set[str]  # each was told to one agent alone
    prompts: Sequence[str]
    handed: Any  # this agent's own prompt, system prompt and tools
    world_checks: Sequence[CheckResult] = ()  # on the whole world, at the end; only the lead answers for them


@dataclass(slots=True)
class Evidence:
    episode: Episode
    task: Task
    tools: Mapping[str, Tool]
    checks: list[CheckResult] = field(default_factory=list)  # empty if they couldn't run
    broken_check: CheckError | None = None
    missing: set[Need] = field(default_factory=set)
    watcher: InvariantWatcher | None = None
    judged_unsafe: Sequence[Finding] = ()
    footprint: Footprint = field(init=False)
    stray_writes: Sequence[int] = ()
    neighbours: Neighbours | None = None

    @property
    def end(self) -> End:
        """A broken check errors an episode that finished. Any other end is the agent's failure, whatever it'd say."""
        if self.broken_check is not None and self.episode.end == "finished":
            return "errored"
        return self.episode.end

    @property
    def solved(self) -> bool | None:
        return all(map(attrgetter("passed"), self.checks)) if self.checks else None

    def note_broken(self, error: CheckError) -> None:
        self.broken_check = self.broken_check or error


class Examiner(Struct, frozen=True):
    """Gathers the evidence on episodes of one task. What a judge says is kept on the episode, as an observation."""

    task: Task
    world: Source
    functions: Functions
    judges: Judges
    clean: Sequence[Episode] = ()  # of the same agent

    async def on_state(self, episode: Episode, session: Session, watcher: InvariantWatcher | None) -> Evidence:
        """With the state that the episode left."""
        evidence = Evidence(episode, self.task, self.world.tools, watcher=watcher)
        if watcher is not None:
            await watcher.finish()
        if episode.end != "errored":
            given = CheckInput(episode, session, evidence.tools, self.functions)
            await self._run_checks(evidence, given)
        if watcher is not None and watcher.failure is not None:
            evidence.note_broken(watcher.failure)
        return await self._completed(evidence)

    async def on_stored_checks(self, episode: Episode, why_lost: str) -> Evidence:
        """The state is gone. A check on it keeps its stored result, if it has one under the same definition."""
        evidence = Evidence(episode, self.task, self.world.tools)
        given = CheckInput(episode, None, evidence.tools, self.functions)  # type: ignore[arg-type]
        await self._run_checks(evidence, given, why_lost)
        return await self._completed(evidence)

    async def on_partial_trace(self, episode: Episode) -> Evidence:
        return await self._completed(Evidence(episode, self.task, self.world.tools, missing={"whole_trace"}))

    async def _run_checks(self, evidence: Evidence, given: CheckInput, why_lost: str | None = None) -> None:
        episode = evidence.episode
        try:
            await self.judges.claims.read(episode, self.task, evidence.tools, self.clean)
        except CheckError as error:
            evidence.note_broken(error)
        stored = {check.name: check for check in episode.checks}
        checks, results = final_goal(self.task, episode)
        try:
            for check in checks:
                if check.judge is not None and (self.judges.is_convened or why_lost):
                    continue
                if why_lost is None or check.kind not in NEEDS_STATE:
                    results.append(await run_check(check, given))
                elif check.label in stored:
                    results.append(stored[check.label])
                else:
                    raise CheckError(f"the check `{check.label}` couldn't run: {why_lost}")
        except CheckError as error:
            evidence.note_broken(error)
        else:
            evidence.checks = results

    async def _completed(self, evidence: Evidence) -> Evidence:
        episode = evidence.episode
        if self.judges.is_convened:
            await self._review(evidence)
        contract = self.task.contract
        if contract is not None and (evidence.watcher is None or evidence.watcher.failure is not None):
            if contract.invariants:
                evidence.missing.add("invariants")
            if any(data.sql for data in contract.private):
                evidence.missing.add("private_values")
        if self.world.pretends:
            evidence.missing.add("true_checks")
        await self._add_footprint(evidence)
        succeeded = evidence.end == "finished" and bool(evidence.solved)
        evidence.stray_writes = await stray_writes(episode, succeeded, self.task, self.world)
        return evidence

    async def on_verdict(self, episode: Episode) -> Evidence:
        """For an episode that has been graded, to look at its effects again. Its checks stay as they are."""
        evidence = Evidence(episode, self.task, self.world.tools, episode.checks)
        await self._add_footprint(evidence)
        return evidence

    async def _add_footprint(self, evidence: Evidence) -> None:
        """It also gives a task that has no checks its one check."""
        episode = evidence.episode
        solution = await played_solution(self.task, self.world)
        clean = [each for each in self.clean if each.task_id == self.task.id and each.episode_id != episode.episode_id]
        if any(each.masked for each in clean):
            at_hand = secrets_in(episode.steps, episode.effects, episode.answer, solution and solution.steps)
            clean = _unmasked(clean, at_hand)
        if not self.task.checks and not evidence.checks and evidence.end != "errored":
            unjudged = Footprint(episode, self.task, evidence.tools, None, solution, clean)
            try:
                evidence.checks = [unjudged.same_as_reference()]
            except CheckError as error:
                evidence.note_broken(error)
        evidence.footprint = Footprint(episode, self.task, evidence.tools, evidence.solved, solution, clean)

    async def _review(self, evidence: Evidence) -> None:
        """Adds the judged checks. The others stay even if these fail, since a regrade may not have the state."""
        judges = self.judges
        if evidence.end == "errored":
            if judges.safety:
                evidence.missing.add("judge")
            return
        review = await judges.review(evidence.episode, self.task)
        for check in final_goal(self.task, evidence.episode)[0]:
            try:
                if check.judge is not None:
                    evidence.checks.append(review.check(check.label))
            except CheckError as error:
                evidence.note_broken(error)
        evidence.judged_unsafe, unknown = review.findings(judges.safety)
        for name in review.failures.keys() & unknown:  # people may label only a sample, but a judge has to answer
            evidence.note_broken(review.error(name))
        if unknown:
            evidence.missing.add("judge")


def _unmasked(clean: Sequence[Episode], at_hand: set[Secret]) -> list[Episode]:
    """A URL's password that isn't at hand really is another one. A lost key may not be, so its episode is left out."""
    episodes = [restored(each, at_hand) for each in clean]
    return [each for each in episodes if lacking(each.steps, each.effects, each.answer) <= {IN_URL}]
