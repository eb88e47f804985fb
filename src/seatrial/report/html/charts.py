"""Line charts as positions from 0 to 100, so that a template can draw them at any width with text of one size."""

from collections.abc import Sequence
from dataclasses import dataclass

from seatrial.core.text import count
from seatrial.metrics.display import interval, number
from seatrial.report.html.status import Standing
from seatrial.report.views.summary import Report

_MOST_TICKS = 7
_MOST_K = 100  # up to here, the report has every k


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    ends: Sequence[float] | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]
    stressed: bool = False
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    ticks: dict[float, str]
    series: list[Series]
    caption: str
    diagonal: bool = False


def point(x: float, where: str, share: float, ends: Sequence[float] | None, over: str) -> Point:
    label = " ".join(filter(None, (f"{where}:", number(share, "share"), interval(ends, "share"), f"over {over}")))
    return Point(round(x, 2), round(100 - 100 * share, 2), label, ends and [round(100 - 100 * e, 2) for e in ends])


def ticks(places: dict[float, str]) -> dict[float, str]:
    """The first, and then round ones, few enough to fit a phone."""
    every = next(step for step in (1, 2, 5, 10, 20, len(places)) if len(places) <= step * _MOST_TICKS)
    numbered = enumerate(places.items(), 1)
    return {round(x, 2): label for nth, (x, label) in numbered if nth == 1 or nth % every == 0}


def pass_curves(results: list[Report], agents: list[Standing]) -> list[Chart]:
    """For each agent, clean and in its worst condition. One trial makes no curve."""
    charts = []
    for agent in agents:
        names = [each["condition"] for each in (agent.clean, agent.worst) if each]
        drawn = [each for each in results if each["agent"] == agent.agent and each["condition"] in names]
        known = {int(k) for each in drawn for k, share in each["metrics"]["pass_hat_k"].items() if share is not None}
        if len(known) > 1:
            places = {k: 100 * (k - 1) / (min(max(known), _MOST_K) - 1) for k in sorted(known) if k <= _MOST_K}
            series = [_curve(each, name, places) for each in drawn for name in ("pass_at_k", "pass_hat_k")]
            over = ", ".join(f"{count(each['tasks'], 'task')} in {each['condition']}" for each in drawn)
            labels = ticks({x: str(k) for k, x in places.items()})
            charts.append(Chart(agent.agent, "k trials", labels, series, f"Over {over}."))
    return charts


def _curve(entry: Report, metric: str, places: dict[int, float]) -> Series:
    shares = entry["metrics"][metric]
    ends = entry["metrics"][f"{metric}_ci"]
    name = "pass@" if metric == "pass_at_k" else "pass^"
    tasks = count(entry["tasks"], "task")
    points = [
        point(x, f"{name}{k} in {entry['condition']}", shares[str(k)], ends[str(k)], tasks)
        for k, x in places.items()
        if shares.get(str(k)) is not None
    ]
    return Series(f"{name}k, {entry['condition']}", points, not entry["is_baseline"], metric == "pass_at_k")


def calibrations(profiles: list[Report]) -> list[Chart]:
    charts = []
    for profile in profiles:
        if bins := profile["calibration"]:
            points = [
                point(
                    100 * each["confidence"],
                    f"Success at a confidence of {number(each['confidence'], 'share')}",
                    each["successes"] / each["trials"],
                    None,
                    count(each["trials"], "trial"),
                )
                for each in bins
            ]
            trials = [each["trials"] for each in bins]
            caption = (
                f"Over {count(sum(trials), 'clean trial')}. From the left: {', '.join(map('{:,}'.format, trials))}."
            )
            labels = {float(x): f"{x}%" for x in range(0, 101, 25)}
            charts.append(Chart(profile["agent"], "confidence", labels, [Series("success", points)], caption, True))
    return charts
