"""One survivable fault in each episode, by family."""

from seatrial.batteries.battery import Battery
from seatrial.batteries.stress.profiles import PROFILES


class StressBattery(Battery):
    summary = "How much clean success survives, and which faults cost the most"
    fixed_conditions = {name: {"profile": name} for name in PROFILES}


BATTERY = StressBattery()
