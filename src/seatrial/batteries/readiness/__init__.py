"""Five tests and a traffic light."""

from typing import TYPE_CHECKING

from seatrial.batteries.battery import Battery, Conditions, SuiteParts
from seatrial.batteries.readiness import conditions
from seatrial.batteries.readiness.names import belongs_to
from seatrial.batteries.readiness.settings import Readiness
from seatrial.batteries.readiness.stages.drills import DRILLS, check_drill, stage_chooser
from seatrial.core.condition import Condition
from seatrial.engine.experiment import StageChooser
from seatrial.parsing.documents import Document

if TYPE_CHECKING:
    from seatrial.gates.presets import PresetGate
    from seatrial.report.sections import ReportSection


class ReadinessBattery(Battery):
    summary = "Five tests and a traffic light: inputs, failures, context, concurrency and conversation"
    uses_spare_tasks = True  # in crowds and long conversations
    settings = Readiness
    verdict_settings = ("flags",)
    selecting_settings = ("tests",)
    drills = DRILLS

    def conditions(self, suite: SuiteParts) -> Conditions:
        return conditions.conditions_for(suite.settings, suite.tasks)

    def reserves(self, condition: str) -> bool:
        return belongs_to(condition) is not None

    def check(self, suite: SuiteParts, written: Document) -> None:
        conditions.check_settings(suite, written)

    def check_condition(self, condition: Condition) -> None:
        check_drill(condition)

    def stages(self, suite: SuiteParts) -> StageChooser:
        return stage_chooser(suite)

    def trials(self, suite: SuiteParts) -> int:
        return conditions.enough_trials(suite.settings, len(suite.tasks))

    def gate(self) -> "PresetGate":
        from seatrial.batteries.readiness.gate import readiness_gate

        return readiness_gate

    def section(self) -> "ReportSection":
        from seatrial.batteries.readiness.section import ReadinessSection

        return ReadinessSection()


BATTERY = ReadinessBattery()
