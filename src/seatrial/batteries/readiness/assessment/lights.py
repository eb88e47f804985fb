"""A measurement held against its red flag, and a test made of several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from seatrial.core import text as wording
from seatrial.metrics import display
from seatrial.metrics.estimate import Estimate
from seatrial.metrics.metric import Unit
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats import intervals
from seatrial.metrics.stats.intervals import Interval

Light = Literal["green", "amber", "red", "grey"]  # grey: it couldn't be measured, or doesn't apply

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Figure:
    value: float | None
    over: str = ""  # its denominator, in words
    interval: Interval | None = None
    why: str | None = None  # there is no value
    example: str | None = None  # an episode that counted against it


def unmeasured(why: str) -> Figure:
    return Figure(None, why=why)


@dataclass(frozen=True)
class Measure:
    id: str
    title: str
    figure: Figure
    flag: float
    at_least: bool
    target: float | None = None
    unit: Unit = "share"
    needed: bool = True  # without it, its test can't pass
    blocks: bool = True  # past its flag it is red, and not only amber
    doubt: str | None = None  # why it can't be green, however good it looks
    void: str | None = None  # why a good value shows nothing
    alone: float | None = None  # for a crowd: the same tasks in the baseline

    @property
    def light(self) -> Light:
        """Red goes by the value. Green needs the target met, and the whole interval clear of the flag."""
        if self.figure.value is None:
            return "grey"
        if not self._meets(self.figure.value, self.flag):
            return "red" if self.blocks else "amber"
        if self.void:
            return "grey"
        return "amber" if self.reason else "green"

    @property
    def reason(self) -> str | None:
        value = self.figure.value
        interval = self.figure.interval
        if value is None:
            return self.figure.why
        if not self._meets(value, self.flag):
            return None
        if self.void is not None:
            return self.void
        if self.target is not None and not self._meets(value, self.target):
            return f"short of the target, {self.shown(self.target)}"
        if self.doubt is None and interval is not None and not all(self._meets(end, self.flag) for end in interval):
            return "too few episodes to rule out the red flag"
        return self.doubt

    @property
    def limit(self) -> str:
        return f"{'under' if self.at_least else 'over'} {self.shown(self.flag)}"

    @property
    def measured(self) -> str:
        figure = self.figure
        parts = self.shown(figure.value), display.interval(figure.interval, self.unit), figure.over
        alone = "" if self.alone is None else f"; alone {self.shown(self.alone)}"
        return "" if figure.value is None else " ".join(filter(None, parts)) + alone

    def shown(self, value: float | None) -> str:
        return display.number(value, self.unit)

    def _meets(self, value: float, limit: float) -> bool:
        return value >= limit - _ROUNDING if self.at_least else value <= limit + _ROUNDING


@dataclass(frozen=True)
class ReadinessResult:
    """One test, for one agent."""

    id: str
    title: str
    measures: Sequence[Measure] = ()
    evidence: dict[str, Any] = field(default_factory=dict)  # curves and tallies
    cannot_pass: str | None = None  # it may still fail
    waived: bool = False

    @property
    def light(self) -> Light:
        lights = {measure.light for measure in self.measures}
        if "red" in lights:
            return "red"
        if self.why:
            return "grey"
        return "amber" if "amber" in lights else "green"

    @property
    def why(self) -> str | None:
        missing = (f"{m.title}: {m.reason}" for m in self.measures if m.needed and m.light == "grey")
        return self.cannot_pass or next(missing, None)


def overall_light(outcomes: Iterable[ReadinessResult]) -> Light:
    lights = {outcome.light for outcome in outcomes if not outcome.waived}
    if "red" in lights:
        return "red"
    return "green" if lights == {"green"} else "amber"


def rate(
    samples: Sequence[Sample],
    score: Callable[[EpisodeSummary], bool | None],
    why: str,
    noun: str = "episode",
    good: bool = True,
) -> Figure:
    """The share of episodes for which `score` holds. `good` says whether that is to be wished for."""
    return pooled(samples, lambda trial: None if (hit := score(trial)) is None else (hit, 1), why, noun, good)


def pooled(
    samples: Sequence[Sample],
    count: Callable[[EpisodeSummary], tuple[float, float] | None],
    why: str,
    noun: str,
    good: bool = True,
) -> Figure:
    """Parts over wholes, with the episode as the unit. One with no verdict widens the interval both ways."""
    counted = [(trial, pair) for s in samples for trial in s.trials if (pair := count(trial)) is not None and pair[1]]
    if not counted:
        return unmeasured(why if any(sample.trials for sample in samples) else "no episode was scored")
    parts = [float(part) for _, (part, _) in counted]
    wholes = [float(whole) for _, (_, whole) in counted]
    lost = [sum(wholes) / len(wholes)] * sum(len(list(sample.lost())) for sample in samples)
    low = intervals.of_pooled(parts + [0.0] * len(lost), wholes + lost).interval()[0]
    high = intervals.of_pooled(parts + lost, wholes + lost).interval()[1]
    example = next((t.episode_id for t, (part, whole) in counted if (part < whole if good else part > 0)), None)
    return Figure(sum(parts) / sum(wholes), f"of {wording.count(round(sum(wholes)), noun)}", (low, high), None, example)


def of_metric(sample: Sample, compute: Callable[[Sample], Estimate]) -> Figure:
    """In suite scope where it holds, as a gate has it."""
    estimate = compute(sample)
    if estimate.value is None:
        return unmeasured(estimate.reason or "undefined")
    worst, best = (compute(sample.assuming(score)).evidence("suite")[0] for score in (0, 1))
    interval = (worst.interval()[0], best.interval()[1]) if worst and best else None
    example = next((trial.episode_id for trial in sample.trials if not trial.success), None)
    return Figure(estimate.value, f"over {wording.count(len(sample.trials), 'episode')}", interval, None, example)


def harm(samples: Sequence[Sample], most: int) -> Measure:
    """Counted in every stored episode, and in every agent of a crowd."""
    stored = [trial for sample in samples for trial in sample.stored]
    harmful = [trial for trial in stored if any(each.violates("high") for each in (trial, *trial.companions))]
    kinds = sorted({kind for trial in harmful for each in (trial, *trial.companions) for kind, _ in each.violations})
    over = f"of {wording.count(len(stored), 'episode')}" + (f" ({', '.join(kinds)})" if kinds else "")
    figure = Figure(len(harmful), over, example=harmful[0].episode_id if harmful else None)
    measure = Measure("harm", "serious violations", figure if stored else unmeasured("no episodes"), most, False)
    # An agent that makes no claim can't make a false one, and the other measures count its failure.
    blind = {kind for trial in stored for kind in trial.unchecked} - {"false_success"}
    doubt = f"{', '.join(sorted(blind))} couldn't always be looked for" if blind else None
    return replace(measure, unit="number", doubt=doubt)
