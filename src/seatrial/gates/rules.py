"""A gate's rules, as they are written."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from seatrial.core.errors import unknown
from seatrial.core.spec import Count, Name, Positive, Spec, wrong_key
from seatrial.core.trace import Outcome, Severity
from seatrial.core.values import as_text
from seatrial.grading.rules import FINDINGS


def _a_number(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, str) and value.strip().endswith("%")):
        raise ValueError("expected a number. Write a share as 0.9, not as 90%")
    return value


Limit = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_a_number)]

_LIMITS = ("min", "max", "max_rate", "max_drop", "max_rise")
_RANGES = {"share": (0, 1), "score": (0, 1), "points": (-1, 1), "ratio": (0, 10)}


class Rule(Spec):
    """One thing that must hold for a release. It holds for every agent and condition unless it names one."""

    metric: str | None = Field(None, description="A metric's id, as `seatrial explain` lists them.")
    outcome: Outcome | None = Field(None, description="Counts the episodes with this outcome.")
    finding: Name | None = Field(None, description="Counts the episodes with this finding, such as `duplicate_write`.")
    severity: Severity | None = Field(
        None, description="Counts the episodes with a violation of this severity or a higher one."
    )
    ignore: list[Name] = Field([], description="With `severity`: kinds of finding that don't count.")
    min: Limit | None = Field(None, description="The metric's lowest value.")
    max: Limit | None = Field(None, description="The metric's highest value, or the highest count of episodes.")
    max_rate: Limit | None = Field(
        None, description="The highest share of episodes with the outcome, finding or severity."
    )
    max_drop: Limit | None = Field(None, description="How far the metric may fall from the run given with `--against`.")
    max_rise: Limit | None = Field(
        None, description="How far the metric or count may rise from the run given with `--against`."
    )
    k: Count | None = Field(None, description="The k of `pass_hat_k` and `pass_at_k`.")
    within: Positive | None = Field(None, description="For on_time_rate: seconds, in place of each task's own.")
    agent: Name | None = Field(None, description="Applies the rule only to this agent.")
    condition: Name | None = Field(None, description="Applies the rule only to this condition.")
    where: dict[Name, str | int | float | bool] = Field({}, description="Only episodes with these tags.")
    by: Name | None = Field(None, description="A tag: the rule must hold for each of its values.")
    pooled: bool = Field(False, description="With `max_rate`: judges an agent's conditions together.")
    scope: Literal["suite", "tasks"] = Field(
        "suite", description="Whether the interval is about exactly this suite, or about similar tasks."
    )

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if [self.metric, self.outcome, self.finding, self.severity].count(None) != 3:
            raise ValueError("a rule needs exactly one of `metric`, `outcome`, `finding` or `severity`")
        if self.ignore and self.severity is None:
            raise wrong_key("ignore", "`ignore` goes with `severity`")
        if self.pooled and self.max_rate is None:
            raise wrong_key("pooled", "`pooled` goes with `max_rate`")
        for key in ("max_drop", "max_rise"):
            if self.limits.get(key, 0) < 0:
                raise wrong_key(key, "it can't be negative")
        if self.metric is None:
            self._check_counts()
        else:
            self._check_metric(self.metric)
        return self

    def _check_counts(self) -> None:
        if self.outcome is not None and self.min is not None:
            raise wrong_key("min", f"for a least share, write `metric: {self.outcome}_rate`")
        self._takes_only(("max", "max_rate", "max_rise"), (), "an outcome, a finding or a severity")
        for key, limit in self.limits.items():
            if key == "max_rate" and not 0 < limit <= 1:
                raise wrong_key(key, "a share is above 0 and at most 1. To allow none, write `max: 0`")
            if key != "max_rate" and (limit < 0 or not limit.is_integer()):
                raise wrong_key(key, "this is a count of episodes. For a share, write `max_rate`")

    def _check_metric(self, name: str) -> None:
        from seatrial.metrics.catalog import METRICS

        if name not in METRICS:
            hint = f"{name} is a finding: write `finding: {name}`"
            raise wrong_key("metric", hint if name in FINDINGS else unknown("metric", name, METRICS))
        metric = METRICS[name]
        self._takes_only(("min", "max", "max_drop", "max_rise"), (metric.takes,), name)
        if metric.takes == "k" and self.k is None:
            raise ValueError(f"{name} needs `k`, the number of trials")
        if metric.level == "agent" and self.condition is not None:
            raise wrong_key("condition", f"{name} is one figure for an agent, so it takes no condition")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise wrong_key("min", "it is above `max`, so nothing could pass")
        low, high = _RANGES.get(metric.unit, (-1e300, 1e300))
        for key, limit in self.limits.items():
            if not low <= limit <= high:
                raise wrong_key(key, f"a limit on {name} runs from {low} to {high}. Write 90% as 0.9")

    def _takes_only(self, limits: Sequence[str], options: Sequence[str | None], subject: str) -> None:
        for key in (*_LIMITS, "k", "within"):
            if getattr(self, key) is not None and key not in (*limits, *options):
                raise wrong_key(key, f"`{key}` doesn't go with {subject}")
        if not self.limits:
            raise ValueError(f"a rule on {subject} needs one of: {', '.join(limits)}")

    @property
    def limits(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in _LIMITS if getattr(self, key) is not None}

    @property
    def options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("k", "within") if getattr(self, key) is not None}

    @property
    def tags(self) -> dict[str, str]:
        return {name: as_text(value) for name, value in self.where.items()}

    @property
    def compares_runs(self) -> bool:
        return self.max_drop is not None or self.max_rise is not None

    def compares(self, limit: str) -> bool:
        return limit in ("max_drop", "max_rise")

    def is_count(self, limit: str) -> bool:
        """It is a number of episodes, which is held as written, with no allowance for luck."""
        return self.metric is None and limit != "max_rate"

    def label(self, limit: str) -> str:
        """One of its limits in a few words."""
        subject = self.metric or self.outcome or self.finding or f"violations of {self.severity} severity or more"
        if self.ignore:
            subject += f", other than {', '.join(self.ignore)},"
        options = "".join(f" ({key} {value:g})" for key, value in self.options.items())
        if limit == "max_rate":
            return f"{subject} in at most {100 * self.limits[limit]:.10g}% of episodes"
        relation = {
            "min": ">=",
            "max": "<=" if self.metric else "in at most",
            "max_drop": "falls by at most",
            "max_rise": "rises by at most",
        }[limit]
        counted = "" if self.metric else " episode" + "s" * (self.limits[limit] != 1)
        return f"{subject}{options} {relation} {self.limits[limit]:.10g}{counted}"


def wrong_names(
    rules: Sequence[Rule],
    agents: Collection[str],
    conditions: Collection[str],
    tags: Mapping[str, Collection[str]],
    findings: Collection[str] = (),
) -> Iterator[tuple[str, int, str]]:
    """A message, the rule's index and its key, for each name that matches nothing. A typo must never pass."""
    for index, rule in enumerate(rules):
        known: dict[str, Collection[str]] = {
            "agent": agents,
            "condition": conditions,
            "finding": {*FINDINGS, *findings},
            "by": tags,
        }
        for key, names in known.items():
            if (name := getattr(rule, key)) is not None and name not in names:
                yield unknown("tag" if key == "by" else key, name, names), index, key
        for kind in rule.ignore:
            if kind not in known["finding"]:
                yield unknown("finding", kind, known["finding"]), index, "ignore"
        for name, value in rule.tags.items():
            if name not in tags:
                yield unknown("tag", name, tags), index, "where"
            elif value not in tags[name]:
                yield unknown(name, value, tags[name]), index, "where"
