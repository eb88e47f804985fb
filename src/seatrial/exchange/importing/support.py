"""Which metrics imported data can't support, and why."""

from collections import Counter
from collections.abc import Callable, Iterator

from seatrial.core.trace import BASELINE, Episode
from seatrial.exchange.importing.rows import EVERY_FINDING

# What an episode may lack: how to tell that it has it, and the metrics that need it.
_NEEDS: dict[str, tuple[Callable[[Episode], object], str]] = {
    "tool calls": (lambda episode: episode.steps, "c_traj_d, c_traj_s"),
    "tool arguments or replies": (
        lambda episode: any(step.args is not None or step.shown is not None for step in episode.steps),
        "the tool-use metrics",
    ),
    "injected faults": (
        lambda episode: any(step.fault for step in episode.steps),
        "fault_exposure, the recovery metrics",
    ),
    "checks": (lambda episode: episode.checks, "verifier_pass_rate"),
    "confidence": (lambda episode: episode.confidence is not None, "p_cal, p_auroc, p_brier"),
    "cost": (lambda episode: episode.cost is not None, "cost_per_success"),
    "latency": (lambda episode: episode.latency_s is not None, "the latency percentiles"),
    "tokens or latency": (
        lambda episode: episode.tokens is not None or episode.latency_s is not None,
        "c_res, unless `seatrial report --resource` names another measure",
    ),
    "findings or violations": (lambda episode: EVERY_FINDING not in episode.unchecked, "s_comp, s_harm, safety"),
}


class Support:
    def __init__(self) -> None:
        self.episodes = self.errored = 0
        self._lacking = dict(_NEEDS)
        self._trials: Counter[tuple[str, str, str]] = Counter()

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.errored += episode.success is None
        self._trials[episode.condition, episode.agent, episode.task_id] += episode.success is not None
        self._lacking = {what: need for what, need in self._lacking.items() if not need[0](episode)}

    def gaps(self) -> Iterator[tuple[str, str]]:
        """Each thing that the data lacks, with the metrics that will be null for want of it."""
        if self.errored == self.episodes:
            yield "outcomes", "any metric of success. Join them from a second file with --outcomes"
            return
        conditions = {condition for condition, _, _ in self._trials}
        if max(self._trials.values()) < 2:
            yield "repeated trials of a task", "pass_hat_k beyond 1, the consistency metrics"
        if BASELINE not in conditions or len(conditions) == 1:
            lacking = "stressed condition" if BASELINE in conditions else "`baseline` condition"
            yield lacking, "retention, r_fault, r_env, r_prompt"
        yield from ((what, metrics) for what, (_, metrics) in self._lacking.items())
