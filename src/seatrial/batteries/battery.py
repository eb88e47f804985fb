"""What a battery is, and what it is told about the suite that it joins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seatrial.core.condition import Condition
from seatrial.core.contract import Contract
from seatrial.core.spec import Spec
from seatrial.core.task import Task
from seatrial.core.world import Source
from seatrial.engine.experiment import StageChooser
from seatrial.parsing.documents import Document

if TYPE_CHECKING:
    from seatrial.gates.presets import PresetGate
    from seatrial.report.sections import ReportSection

Conditions = Mapping[str, Condition | Mapping[str, Any]]
"""By name. A mapping is written as a suite would write it, and is checked against the suite's tools in the same way."""


@dataclass(frozen=True)
class SuiteParts:
    """A suite as a battery sees it. It is the whole suite, however a run is narrowed."""

    seed: int
    is_chosen: bool  # the suite names this battery
    tasks: Mapping[str, Task]
    spare_tasks: Mapping[str, Task]  # those that `sample` left out, if the battery `uses_spare_tasks`
    worlds: Mapping[str, Source]  # by task id, for both
    settings: Any  # the battery's own, with their defaults; None if it has none
    check_contract: Callable[[Contract, Document], None]  # raises InputError if it doesn't fit the tasks' worlds


class Battery:
    """A ready set of conditions, with whatever it takes to play, assess, gate and report them.

    A battery needs a `summary` and its `conditions`, and overrides the rest as it has need. It keeps no state: every
    worker loads the suite for itself, and reports and gates work from stored episodes alone. `gate` and `section`
    import what they return, so that a worker doesn't pay for loading it.
    """

    summary: str
    step_limit: int | None = None  # unless the suite sets one
    asks_confidence: bool = False  # of each agent that has a language model, after each episode
    uses_spare_tasks: bool = False

    # Its settings stand in a suite under the battery's name. Every key needs a default.
    settings: type[Spec] | None = None
    verdict_settings: Sequence[str] = ()  # keys that only judge a run, so that regrading takes today's values
    selecting_settings: Sequence[str] = ()  # keys that only choose among its conditions, and change none

    drills: Sequence[str] = ()  # the values that it adds to the `drill` key, which any suite may use
    fixed_conditions: Conditions = {}  # those that are the same in every suite

    def conditions(self, suite: SuiteParts) -> Conditions:
        return self.fixed_conditions

    def reserves(self, condition: str) -> bool:
        """Whether its assessment would take a condition of this name for its own, so that no suite may define one."""
        return False

    def check(self, suite: SuiteParts, written: Document) -> None:
        """Raises InputError, at a place in `written`, if the settings that a suite gives it don't fit that suite."""

    def check_condition(self, condition: Condition) -> None:
        """Raises ValueError if a condition with one of its `drills` can't be staged."""

    def stages(self, suite: SuiteParts) -> StageChooser | None:
        """It is asked in every suite, whether or not that has chosen the battery."""
        return None

    def trials(self, suite: SuiteParts) -> int | None:
        """The number of trials that its verdict needs, for a suite that doesn't say."""
        return None

    def gate(self) -> "PresetGate | None":
        """Its own verdict, as `seatrial gate --preset NAME` gives it."""
        return None

    def section(self) -> "ReportSection | None":
        return None
