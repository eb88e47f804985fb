"""One survivable fault in each episode, by family, and a lost reply to each write that the agent makes."""

from seatrial.batteries.battery import Battery, SuiteParts
from seatrial.batteries.stress.aiming import LOST_REPLY, EachWrite, WithinReach
from seatrial.batteries.stress.profiles import PROFILES
from seatrial.core.condition import Condition
from seatrial.engine.experiment import Stage, StageChooser

# As it is played for an agent that writes nothing.
_LOST_WRITE_REPLIES = Condition.model_validate({"faults": [LOST_REPLY | {"step": 1}]})


class StressBattery(Battery):
    summary = "How much clean success survives, and which faults cost the most"
    fixed_conditions = {name: {"profile": name} for name in PROFILES} | {"lost-write-replies": _LOST_WRITE_REPLIES}

    def stages(self, suite: SuiteParts) -> StageChooser | None:
        if not suite.is_chosen:
            return None
        profiles = {_faults_of(Condition(one_of=profile.one_of)) for profile in PROFILES.values()}

        def choose(condition: Condition) -> Stage | None:
            if condition is _LOST_WRITE_REPLIES:
                return EachWrite()
            is_a_profile = condition.model_fields_set == {"one_of"} and _faults_of(condition) in profiles
            return WithinReach() if is_a_profile else None

        return choose


def _faults_of(condition: Condition) -> tuple[bytes, ...]:
    return tuple(fault.key for fault in condition.one_of)


BATTERY = StressBattery()
