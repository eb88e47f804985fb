"""An agent's scores across its conditions, and their aggregates."""

from collections.abc import Callable

from seatrial.metrics.definitions.consistency import CONSISTENCY
from seatrial.metrics.definitions.predictability import PREDICTABILITY
from seatrial.metrics.definitions.robustness import retention
from seatrial.metrics.estimate import Estimate, mean, undefined
from seatrial.metrics.metric import RABANSER, Metric, Section
from seatrial.metrics.sample import AgentSamples
from seatrial.metrics.stats.intervals import IntervalData, of_average

NO_BASELINE = "no baseline"
_KINDS = {"fault": "faults", "env": "reshaped tools", "prompt": "rephrased prompts"}
_CLEAN = {metric.id: metric for metric in (*CONSISTENCY.metrics, *PREDICTABILITY.metrics)}


def _capped(parts: list[IntervalData | None]) -> IntervalData | None:
    known = [part.mapped(lambda end: min(end, 1.0)) for part in parts if part is not None]
    return of_average(known) if len(known) == len(parts) else None


def _robust_to(kind: str) -> Callable[[AgentSamples], Estimate]:
    def compute(profile: AgentSamples) -> Estimate:
        parts = [retention(sample) for sample in profile.samples if sample.kind == kind]
        if not parts:
            return undefined("no such condition")
        for part in parts:
            if part.value is None:
                return part
        return Estimate(
            mean(min(part.value or 0, 1.0) for part in parts),
            min(part.over for part in parts),
            tasks=_capped([part.tasks for part in parts]),
            suite=_capped([part.suite for part in parts]),
        )

    return compute


def _of_defined(parts: dict[str, float | None]) -> Estimate:
    defined = [value for value in parts.values() if value is not None]
    if not defined:
        return undefined(f"none of {', '.join(parts)} is defined")
    absent = [name for name, value in parts.items() if value is None]
    return Estimate(mean(defined), len(defined), note=f"without {' or '.join(absent)}" if absent else None)


def _consistency(profile: AgentSamples) -> Estimate:
    if profile.baseline is None:
        return undefined(NO_BASELINE)
    out, mix, order, res = (_CLEAN[id].of(profile.baseline).value for id in ("c_out", "c_traj_d", "c_traj_s", "c_res"))
    return _of_defined({"c_out": out, "c_traj": _of_defined({"d": mix, "s": order}).value, "c_res": res})


def _robustness(profile: AgentSamples) -> Estimate:
    return _of_defined({f"r_{kind}": _robust_to(kind)(profile).value for kind in _KINDS})


def _predictability(profile: AgentSamples) -> Estimate:
    return undefined(NO_BASELINE) if profile.baseline is None else _CLEAN["p_brier"].of(profile.baseline)


def _reliability(profile: AgentSamples) -> Estimate:
    dimensions = {"consistency": _consistency, "robustness": _robustness, "predictability": _predictability}
    parts = {name: compute(profile).value for name, compute in dimensions.items()}
    absent = [name for name, value in parts.items() if value is None]
    return undefined(f"it needs {' and '.join(absent)}") if absent else _of_defined(parts)


def _aggregate(id: str, meaning: str, over: str, when: str, compute: Callable[[AgentSamples], Estimate]) -> Metric:
    return Metric(
        id=id, title=id, meaning=meaning, over=over, undefined=when, compute=compute, unit="score", level="agent"
    )


PROFILE = Section(
    "Reliability profile",
    RABANSER + " Each is one figure for an agent. Consistency and predictability come from the baseline alone.",
    (
        *(
            Metric(
                id=f"r_{kind}",
                title=f"robustness to {what}",
                meaning=f"`retention` under {what}, capped at 1. Several such conditions are averaged.",
                over="shared tasks",
                undefined="there is no such condition, or nothing succeeded in the baseline",
                compute=_robust_to(kind),
                unit="score",
                level="agent",
            )
            for kind, what in _KINDS.items()
        ),
        _aggregate(
            "consistency",
            "The mean of `c_out`, the mean of `c_traj_d` and `c_traj_s`, and `c_res`, over those that are defined.",
            "defined parts",
            "no part is defined",
            _consistency,
        ),
        _aggregate(
            "robustness",
            "The mean of `r_fault`, `r_env` and `r_prompt`, over those that are defined.",
            "defined parts",
            "no part is defined",
            _robustness,
        ),
        _aggregate(
            "predictability", "`p_brier` in the baseline.", "trials with a confidence", "`p_brier` is", _predictability
        ),
        _aggregate(
            "reliability",
            "The mean of `consistency`, `robustness` and `predictability`. Safety is kept apart.",
            "dimensions",
            "any of the three is, so that an agent which always fails can't score well",
            _reliability,
        ),
    ),
)
