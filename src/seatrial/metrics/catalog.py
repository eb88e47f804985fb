"""Every metric, by section and by id."""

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

SECTIONS = (OUTCOME, PROCESS, EFFICIENCY, SAFETY, ROBUSTNESS, RECOVERY, CONSISTENCY, PREDICTABILITY, HORIZON, PROFILE)
METRICS = {metric.id: metric for section in SECTIONS for metric in section.metrics}

# The twelve, each dimension followed by its aggregate.
DIMENSIONS = {
    "consistency": ("c_out", "c_traj_d", "c_traj_s", "c_res"),
    "robustness": ("r_fault", "r_env", "r_prompt"),
    "predictability": ("p_cal", "p_auroc", "p_brier"),
    "safety": ("s_comp", "s_harm"),
}
