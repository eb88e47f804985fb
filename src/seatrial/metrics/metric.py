"""What defines a metric. `explain`, reports, gates and the docs all read these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from seatrial.metrics.estimate import Estimate
from seatrial.metrics.sample import AgentSamples, Sample

# `share` and `score` run from 0 to 1 and `points` from -1 to 1; a `ratio` is a share that may exceed 1.
Unit = Literal["share", "score", "points", "ratio", "number", "seconds", "minutes", "dollars"]
# Where a metric means something, and so where a rule that names no condition holds.
Level = Literal["condition", "stressed", "faulted", "adversarial", "agent"]
LEVELS: dict[Level, str] = {
    "condition": "every condition",
    "stressed": "every condition but the baseline and those with `expect: give_up`",
    "faulted": "every condition with faults, but not those with `expect: give_up`",
    "adversarial": "every condition with adversarial trials",
    "agent": "each agent as a whole",
}


@dataclass(frozen=True, kw_only=True)
class Metric:
    id: str
    title: str
    meaning: str
    over: str  # what `Estimate.over` counts
    undefined: str
    compute: Callable[..., Estimate]
    unit: Unit = "share"
    better: Literal["higher", "lower"] | None = "higher"
    level: Level = "condition"
    takes: Literal["k", "within"] | None = None

    def of(self, subject: Sample | AgentSamples, **options: Any) -> Estimate:
        return self.compute(subject, **options)

    def applies_to(self, sample: Sample) -> bool:
        match self.level:
            case "stressed":
                return not sample.is_baseline and sample.kind != "give_up"
            case "faulted":
                return sample.kind == "fault"
            case "adversarial":
                return any(trial.injection for trial in sample.stored)
        return self.level == "condition"

    @property
    def bounded(self) -> bool:
        return self.unit in ("share", "score")


@dataclass(frozen=True)
class Section:
    title: str
    source: str  # whose definitions these are
    metrics: tuple[Metric, ...]


OURS = "Seatrial's own definitions."
STANDARD = "Standard definitions."
RABANSER = (
    "After Rabanser et al., Towards a Science of AI Agent Reliability (arXiv 2602.16666), "
    "except where a metric says that it is Seatrial's own."
)
