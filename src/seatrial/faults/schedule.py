"""Where faults start: a pure function of the seed, the task, the trial, the fault and the call's position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import blake2b
from math import inf
from typing import Any

from seatrial.core.condition import Condition, Fault
from seatrial.core.task import Task
from seatrial.core.values import to_json
from seatrial.faults.registry import KINDS, FaultKind

# `step: random` must not depend on the agent, so it ranges over the solution. This is the range without one.
STEPS_WITHOUT_SOLUTION = 3
_REQUEST = re.compile(r"/|(^|: )[A-Z]+ \*")


@dataclass(frozen=True, slots=True)
class ResolvedFault:
    """A fault with its kind looked up and its settings checked."""

    fault: Fault
    kind: FaultKind
    settings: dict[str, Any]

    def apply(self, subject: Any) -> Any:
        return self.kind.apply(subject, **self.settings)

    def over_http(self) -> "ResolvedFault":
        """With the kind's defaults for the wire, where the suite left a setting out."""
        defaults = {name: value for name, value in self.kind.wire.settings.items() if name not in self.fault.settings}
        return replace(self, settings=self.settings | defaults)

    @property
    def size_limit(self) -> int | None:
        return self.settings.get(self.kind.size_limit or "")

    @property
    def runs_tool(self) -> bool:
        return self.kind.alters_result or self.fault.when == "after"

    @property
    def survivable(self) -> bool:
        return self.kind.survivable and self.fault.lasts != "forever"

    @property
    def hits_model(self) -> bool:
        return self.kind.target == "model"

    @property
    def is_change(self) -> bool:
        return self.kind.target == "world"

    @property
    def timed(self) -> bool:
        """Whether a model would need the `wait` tool. A model's own faults are waited out by its client."""
        return not self.hits_model and (self.kind.timed or self.settings.get("retry_after") is not None)


_resolved: dict[bytes, ResolvedFault] = {}


def resolve_fault(fault: Fault) -> ResolvedFault:
    kind = KINDS[fault.kind]
    if fault.key not in _resolved or _resolved[fault.key].kind is not kind:
        _resolved[fault.key] = ResolvedFault(fault, kind, dict(kind.settings.model_validate(fault.settings)))
    return _resolved[fault.key]


class EpisodeRandom:
    """One episode's random draws. They know neither the agent nor the condition, so all meet the same luck."""

    def __init__(self, seed: int, task: Task, trial: int) -> None:
        self.task = task
        self._episode = to_json([seed, task.id, trial])

    def seed(self, key: bytes, *position: object) -> bytes:
        return blake2b(self._episode + key + to_json(position), digest_size=8).digest()

    def draw(self, key: bytes, *position: object) -> float:
        """Uniform in [0, 1)."""
        return (int.from_bytes(self.seed(key, *position)) >> 11) / 2**53

    def pick(self, condition: Condition) -> Fault | None:
        """The episode's member of `one_of`."""
        if not condition.one_of:
            return None
        key = b"".join(fault.key for fault in condition.one_of)
        return condition.one_of[int(self.draw(key) * len(condition.one_of))]


class Schedule:
    """Says, call by call, which fault is due. Where several are, the first listed wins.

    Its only state is counts of calls, so the same calls meet the same faults, in any process and at any speed.
    """

    def __init__(self, faults: Sequence[ResolvedFault], draws: EpisodeRandom) -> None:
        self.faults = faults
        self._draws = draws
        self._due = 0
        self._started: set[int] = set()
        self._calls: dict[str, int] = {}
        self._streaks: dict[str, int] = {}
        self._last_calls: dict[tuple[int, str], float] = {}

    @property
    def planned(self) -> int:
        """The calls that were due a fault, and the faults whose position the agent never reached."""
        unreached = [i for i, each in enumerate(self.faults) if each.fault.rate is None and i not in self._started]
        return self._due + len(unreached)

    def next(self, tool: str, step: int, beneath: bool = False) -> ResolvedFault | None:
        call = self._calls.get(tool, 0) + 1
        self._calls[tool] = call
        due = None
        hit_by_rate = False
        for index, resolved in enumerate(self.faults):
            fault = resolved.fault
            if not aims_at(fault, tool, beneath):
                continue
            if self._starts(index, fault, tool, call, step):
                self._started.add(index)
                self._last_calls[index, tool] = inf if fault.lasts == "forever" else call + fault.lasts - 1
            if call <= self._last_calls.get((index, tool), 0):
                due = due or resolved
                hit_by_rate = hit_by_rate or fault.rate is not None
        self._streaks[tool] = self._streaks.get(tool, 0) + 1 if hit_by_rate else 0
        self._due += due is not None
        return due

    def seed(self, resolved: ResolvedFault, tool: str) -> bytes:
        return self._draws.seed(resolved.fault.key, "content", tool, self._calls[tool])

    def _starts(self, index: int, fault: Fault, tool: str, call: int, step: int) -> bool:
        if fault.rate is not None:
            return self._streaks.get(tool, 0) < fault.burst and self._draws.draw(fault.key, tool, call) < fault.rate
        if fault.step is None:
            return call == (fault.call or 1)
        return index not in self._started and step >= first_step(fault, self._draws)


def names_a_request(fault: Fault) -> bool:
    """As `POST /v1/refunds`, `POST *` and `*/refunds` do."""
    return _REQUEST.search(fault.tool) is not None


def aims_at(fault: Fault, tool: str, beneath: bool = False) -> bool:
    """Beneath a tool, a request meets only the faults that name requests. Any other has had its chance at the tool."""
    if beneath and not names_a_request(fault):
        return False
    return fault.tool in ("*", tool) or fnmatchcase(tool, fault.tool)


def first_step(fault: Fault, draws: EpisodeRandom) -> int:
    """For a fault that starts by `step`."""
    if isinstance(fault.step, int):
        return fault.step
    solution = draws.task.solution_calls
    steps: Sequence[int] = [n for n, step in enumerate(solution, 1) if aims_at(fault, step.tool or "")]
    steps = steps or range(1, STEPS_WITHOUT_SOLUTION + 1)
    return steps[int(draws.draw(fault.key) * len(steps))]
