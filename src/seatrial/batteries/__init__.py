"""Ready-made sets of tests. A new battery is one file or folder here, and its line in `BATTERIES`."""

from importlib import import_module
from typing import TYPE_CHECKING

from seatrial.batteries.battery import Battery

if TYPE_CHECKING:
    from seatrial.gates.presets import PresetGate
    from seatrial.report.sections import ReportSection

# Each is a module with a `BATTERY`.
_MODULES = (
    "reliability",
    "stress",
    "readiness",
    "grid",
)

BATTERIES: dict[str, Battery] = {name: import_module(f"{__name__}.{name}").BATTERY for name in _MODULES}


def sections() -> list["ReportSection"]:
    """What the batteries add to a report. A section with nothing to say about a run is left out of it."""
    return [section for battery in BATTERIES.values() if (section := battery.section())]


def preset_gates() -> dict[str, "PresetGate"]:
    """The batteries' own gates, by the name that `--preset` takes."""
    return {name: gate for name, battery in BATTERIES.items() if (gate := battery.gate())}
