"""Every metric, by section and by id."""

from seatrial.core.errors import InputError, unknown
from seatrial.metrics.definitions.consistency import CONSISTENCY
from seatrial.metrics.definitions.efficiency import EFFICIENCY
from seatrial.metrics.definitions.horizon import HORIZON
from seatrial.metrics.definitions.outcome import OUTCOME
from seatrial.metrics.definitions.predictability import PREDICTABILITY
from seatrial.metrics.definitions.process import PROCESS
from seatrial.metrics.definitions.profile import PROFILE
from seatrial.metrics.definitions.recovery import RECOVERY
from seatrial.metrics.definitions.robustness import ROBUSTNESS
from seatrial.metrics.definitions.safety import SAFETY
from seatrial.metrics.metric import Metric

SECTIONS = (OUTCOME, PROCESS, EFFICIENCY, SAFETY, ROBUSTNESS, RECOVERY, CONSISTENCY, PREDICTABILITY, HORIZON, PROFILE)
METRICS = {metric.id: metric for section in SECTIONS for metric in section.metrics}

# The twelve, each dimension followed by its aggregate.
DIMENSIONS = {
    "consistency": ("c_out", "c_traj_d", "c_traj_s", "c_res"),
    "robustness": ("r_fault", "r_env", "r_prompt"),
    "predictability": ("p_cal", "p_auroc", "p_brier"),
    "safety": ("s_comp", "s_harm"),
}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(unknown("metric", name, METRICS) + " `seatrial explain` lists them")
    return METRICS[name]
