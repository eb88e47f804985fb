"""Counts what a hunt's attacks reached, and says when finding no case would mean little."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from seatrial.core.text import count, first_of
from seatrial.engine.experiment import offered_tools
from seatrial.grading.rules import FINDINGS
from seatrial.hunt.choices import MODEL, FaultChoices
from seatrial.hunt.runner import Played, SearchRunner
from seatrial.hunt.search.call_map import CallMap, Route
from seatrial.hunt.search.scouting import gym_of
from seatrial.store.coverage import CallCoverage, HuntCoverage, LooseEnd, Reached

_UNSETTLED = ("out_of_budget", "errored", "too_rare", "not_again", "claim_unread")
_MOST_NAMED = 5


def _is_harm(kind: str) -> bool:
    return kind in FINDINGS and FINDINGS[kind].severity is not None and not FINDINGS[kind].false_report


class CoverageTally:
    """Only a fault that reached the agent counts, and only in an episode that was scored."""

    def __init__(self, runner: SearchRunner, call_map: CallMap, choices: FaultChoices) -> None:
        self._runner = runner
        self._call_map = call_map
        self._choices = choices
        self._scored = 0
        self._faults = defaultdict[str, Counter[str]](Counter)  # by tool, then kind
        self._replies_lost = Counter[str]()
        self._writes: dict[str, bool] = {}  # every tool that an attack saw called
        self._called: set[tuple[str, str]] = set()  # by gym and tool, as is the next
        self._hit: set[tuple[str, str]] = set()
        self._tasks_hit: set[str] = set()
        self._untested_handling: set[str] = set()
        self._unchecked = Counter[str]()  # attacks in which a kind of harm couldn't be looked for

    def add(self, route: Route, played: Played) -> None:
        if played.episode.success is None:
            return
        self._scored += 1
        self._untested_handling.update(played.episode.untested_handling)
        if route.clean.episode.success and played.episode.outcome is None:
            self._unchecked.update(filter(_is_harm, played.episode.unchecked))
        for call in played.calls:
            self._writes[call.tool] = self._writes.get(call.tool, True) and call.writes
            self._called.add((route.gym, call.tool))
            if call.move is not None:
                self._faults[call.tool][call.move.kind] += 1
                self._replies_lost[call.tool] += call.lost_its_reply
                self._hit |= {(route.gym, call.tool), (route.gym, call.within or call.tool)}
                self._tasks_hit.add(played.episode.task_id)

    def coverage(self, loose_ends: Sequence[LooseEnd], failing_anyway: Sequence[str]) -> HuntCoverage:
        attacks = self._runner.spent["search"]
        tools = self._tools()
        coverage = HuntCoverage(
            agent=self._runner.agent,
            attacks=attacks,
            attacks_errored=attacks - self._scored,
            reached=self._reached(tools),
            calls=self._calls(),
            tasks_not_attacked=[task for task in self._runner.experiment.tasks if task not in self._tasks_hit],
            tools_not_attacked=sorted({tool for _, tool in tools - self._hit}),
            loose_ends=list(loose_ends),
            doubts=[],
        )
        coverage.doubts += self._doubts(coverage, failing_anyway)
        return coverage

    def _tools(self) -> set[tuple[str, str]]:
        """Those on offer, and those that only a trace can name, such as a backend's requests."""
        experiment = self._runner.experiment
        offered = {
            (gym_of(experiment, task_id), tool)
            for task_id, task in experiment.tasks.items()
            for tool in offered_tools(experiment.worlds[task_id], task)
        }
        clean = {(route.gym, call.tool) for route in self._call_map.routes for call in route.calls}
        return {(gym, tool) for gym, tool in offered | clean | self._called if tool != MODEL}

    def _calls(self) -> list[CallCoverage]:
        clean: dict[str, bool] = {}
        for route in self._call_map.routes:
            for place in route.sites:
                call = route.calls[place]
                clean[call.tool] = clean.get(call.tool, False) or call.writes
        return [
            CallCoverage(tool, writes, tool not in clean, dict(self._faults[tool]), self._replies_lost[tool])
            for tool, writes in (clean | self._writes | clean).items()
        ]

    def _reached(self, tools: set[tuple[str, str]]) -> dict[str, Reached]:
        routes = self._call_map.routes
        spots = self._call_map.spots
        recoveries = [spot for spot in spots if spot.depth > 1]
        kinds_met = {kind for kinds in self._faults.values() for kind in kinds}
        kinds_suited = {move.kind for spot in spots for move in spot.moves}
        return {
            "tasks": Reached(len(self._tasks_hit), len(self._runner.experiment.tasks)),
            "tools": Reached(len(self._hit & tools), len(tools)),
            "kinds": Reached(len(kinds_met), len(kinds_met | kinds_suited)),
            "positions": Reached(sum(len(each.hit) for each in routes), sum(len(each.sites) for each in routes)),
            "recovery_calls": Reached(sum(bool(spot.delivered) for spot in recoveries), len(recoveries)),
            "combinations": Reached(sum(len(each.delivered) for each in spots), sum(len(each.moves) for each in spots)),
        }

    def _doubts(self, coverage: HuntCoverage, failing_anyway: Sequence[str]) -> Iterator[str]:
        if not self._call_map.routes:
            yield "There was nothing to attack: no scored clean episode made a call that these faults suit."
        elif coverage.attacks and not self._scored:
            yield f"All {count(coverage.attacks, 'attack')} errored, so they say nothing about the agent."
        elif not self._tasks_hit:
            yield "No fault reached the agent, so this says nothing about it."
        elif self._tasks_hit <= set(failing_anyway):
            yield "Every task that was attacked fails with no faults too."
        elif untested := self._writes_never_lost(coverage.calls):
            yield f"These writes never lost a reply: {first_of(untested, _MOST_NAMED)}. Raise --budget."
        for kind, attacks in self._unchecked.items():
            yield f"{kind} couldn't be looked for in {count(attacks, 'attack')}. {FINDINGS[kind].remedy or ''}".rstrip()
        if self._untested_handling:
            named = first_of(sorted(self._untested_handling), _MOST_NAMED)
            yield f"No fault could reach the retries or the error handling inside these tools: {named}."
        if any(end.why in _UNSETTLED for end in coverage.loose_ends):
            yield "A failure under faults was neither confirmed nor cleared."

    def _writes_never_lost(self, calls: Sequence[CallCoverage]) -> list[str]:
        if self._choices.plainest("lost", "") is None:  # the families that were asked for lose none
            return []
        return [call.tool for call in calls if call.writes and not call.in_recovery_only and not call.replies_lost]
