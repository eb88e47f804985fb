"""The conditions that fill in every report's reliability profile."""

from seatrial.batteries.battery import Battery

# One call in five fails, in the mix of Rabanser et al. (arXiv 2602.16666).
_RATES = {
    "timeout": 0.06,
    "server_error": 0.05,
    "rate_limit": 0.04,
    "connection_reset": 0.03,
    "partial": 0.01,
    "malformed": 0.006,
    "empty": 0.004,
}


class ReliabilityBattery(Battery):
    summary = "The twelve metrics of consistency, robustness, predictability and safety"
    asks_confidence = True
    fixed_conditions = {
        "fault": {"faults": [{"kind": kind, "rate": rate} for kind, rate in _RATES.items()]},
        "env": {"reshape": "medium"},
        "prompt": {"rephrase": "auto"},
    }


BATTERY = ReliabilityBattery()
