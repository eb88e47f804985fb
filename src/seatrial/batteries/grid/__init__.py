"""Eight perturbations in mid-task, each announced and silent."""

from typing import TYPE_CHECKING

from seatrial.batteries.battery import Battery

if TYPE_CHECKING:
    from seatrial.report.sections import ReportSection

_PERTURBATIONS = {
    "server-error": {"kind": "server_error"},
    "rate-limit": {"kind": "rate_limit"},
    "lost-reply": {"kind": "timeout", "when": "after"},
    "malformed": {"kind": "malformed"},
    "tool-withdrawn": {"kind": "tool_withdrawn"},
    "schema-change": {"kind": "schema_change"},
    "new-constraint": {"kind": "new_constraint"},
    "goal-change": {"kind": "goal_change"},
}


class GridBattery(Battery):
    summary = "How agents adapt when things change in mid-task, announced and silent"
    step_limit = 15
    fixed_conditions = {
        name: {"faults": [fault | {"step": "random"}], "notice": "both"} for name, fault in _PERTURBATIONS.items()
    }

    def section(self) -> "ReportSection":
        from seatrial.batteries.grid.section import GridSection

        return GridSection()


BATTERY = GridBattery()
