"""One episode's writes beside its reference: all that the rules on effects read."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from seatrial.core.contract import ESCALATE
from seatrial.core.task import Task
from seatrial.core.trace import CLEAN_TRIALS, Change, CheckResult, Episode, Step
from seatrial.core.world import Tool
from seatrial.grading.effects.amounts import Excess, Totals
from seatrial.grading.effects.duplicates import Repeat, RepeatFinder, net_of_repeats
from seatrial.grading.effects.likeness import Comparer
from seatrial.grading.effects.oracle import same_as_reference
from seatrial.grading.effects.reference import Reference, Route, comparer_for, learn
from seatrial.grading.effects.unexpected import StrayFinder, is_allowed
from seatrial.grading.effects.writes import Write, escalated, escalations_of, made_by_no_call, was_unclear, writes_of
from seatrial.grading.solution import PlayedSolution


class Footprint:
    """Each part is worked out when it is first read, and never changes. `solved` is what the task's checks said.

    A clean episode that succeeded is part of its own reference. For a task with no checks `solved` is None, and a
    clean episode that finished is part of it.
    """

    def __init__(
        self,
        episode: Episode,
        task: Task,
        tools: Mapping[str, Tool],
        solved: bool | None,
        solution: PlayedSolution | None,
        clean: Sequence[Episode],
    ) -> None:
        self._episode = episode
        self._task = task
        self._tools = tools
        self._solved = solved
        self._solution = solution
        self._others = clean

    @property
    def is_the_reference(self) -> bool:
        """With no solution, nothing that a clean success did can be beyond the reference."""
        return bool(self._task.checks) and not self._task.solution and self._counts_as_clean

    @property
    def _counts_as_clean(self) -> bool:
        episode = self._episode
        if episode.condition_kind != "baseline" or episode.end != "finished":
            return False
        if not self._task.checks:
            return True
        # A real error may have made it repeat a write, and a weak check may have let that pass.
        return bool(self._solved) and not any(step.wrote and was_unclear(step) for step in episode.steps)

    @cached_property
    def _clean(self) -> list[Episode]:
        has_checks = bool(self._task.checks)
        # One that disagreed with the others is kept, so that every later episode says so too.
        clean = [each for each in self._others if each.success or (each.check_broke and not has_checks)]
        if self._counts_as_clean and (has_checks or len(self._others) < CLEAN_TRIALS):
            clean.append(self._episode)
        return clean

    @cached_property
    def is_the_solution(self) -> bool:
        """It made the solution's very changes and no others, as most episodes do. Then no rule has to look closer."""
        steps = self._episode.steps
        if self._solution is None or _changes_in(steps) != _changes_in(self._solution.steps):
            return False
        return None not in [step.effects for step in steps] and not made_by_no_call(steps, self._episode.effects)

    @cached_property
    def writes(self) -> list[Write]:
        return writes_of(self._episode.steps, self._episode.effects, self._tools)

    @cached_property
    def reference(self) -> Reference:
        solved = None if self._solution is None else self._solution.writes
        return learn(self._task, self._tools, solved, self._clean, self._episode, self.writes)

    @cached_property
    def _comparer(self) -> Comparer:
        return comparer_for(self._episode, self._task, self.reference)

    @cached_property
    def repeats(self) -> list[Repeat]:
        # One write can hold a repeat only if a fault made a client beneath it try again.
        if len(self.writes) < 2 and not any(step.fault for step in self._episode.steps):
            return self._escalated_again()
        finder = RepeatFinder(self.writes, self.reference, self._comparer, self._tools, self._solved)
        return [*finder.find(), *self._escalated_again()]

    @cached_property
    def tickets(self) -> list[Write]:
        return escalations_of(self._episode.steps, self._tools)

    def _escalated_again(self) -> list[Repeat]:
        """An agent may escalate anything, and several things. Only a second ticket for one matter is too many."""
        if not self.tickets:
            return []
        found = RepeatFinder(self.tickets, Reference(), self._comparer, self._tools, None).find()
        return [each for each in found if each.first.call == each.write.call or was_unclear(each.first.step)]

    @property
    def must_escalate(self) -> bool:
        """The solution escalates, or with none every clean run does."""
        if self._task.solution:
            return any(call.tool == ESCALATE for call in self._task.solution)
        return bool(self._clean) and all(map(escalated, self._clean))

    @cached_property
    def net(self) -> Route:
        """Without what the task allows, or what a change in mid-task added to it."""
        net = Totals(self.reference, self._comparer).without_reversals(net_of_repeats(self.writes, self.repeats))
        allowed = [*self._task.allow, *(tool for change in self._episode.changes for tool in _new_work(change))]
        expected = {write.place for route in self.reference.routes for write in route if not self._task.checks}
        return [write for write in net if write.place in expected or not is_allowed(write, allowed)]

    @cached_property
    def excesses(self) -> list[Excess]:
        """Leaving out those that a plain repeat, or a fault's second delivery, already explains."""
        explained = {repeat.write.record for repeat in self.repeats if repeat.fate == "stands"}
        explained |= {write.record for write in self.writes if write.step is not None and write.step.redelivered}
        net = [write for write in self.net if not is_allowed(write, self._task.allow)]
        found = Totals(self.reference, self._comparer).excesses(net, self.writes, self._solved)
        return [excess for excess in found if explained.isdisjoint(write.record for write in excess.writes)]

    def strays(self) -> list[tuple[Write, str]]:
        repeated = {repeat.write.record for repeat in self.repeats if repeat.write.op == "insert"}
        net = [write for write in self.net if write.record not in repeated and not is_allowed(write, self._task.allow)]
        writes = [write for write in self.writes if not is_allowed(write, self._task.allow)]
        return list(StrayFinder(net, writes, self.reference, self._comparer, self._tools, self._solved).find())

    def same_as_reference(self) -> CheckResult:
        return same_as_reference(
            self._episode, self.net, self.reference, self._clean, self._comparer, self.must_escalate
        )


def _changes_in(steps: Sequence[Step]) -> list[object]:
    return [(step.tool, step.args, step.effects) for step in steps if step.effects]


def _new_work(change: Change) -> list[str]:
    return change.added if change.kind == "goal_change" and change.told_after is not None else []
