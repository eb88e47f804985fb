"""What a notice was worth, which agents differ by more than luck, and how episodes were brought to an end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.batteries.grid.assessment import ARMS, SHOWN, TESTED, assess
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import interval, number
from seatrial.metrics.metric import Unit
from seatrial.metrics.results import Results
from seatrial.report.sections import Entry, ReportSection
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock
from seatrial.store.manifest import Manifest


class GridSection(ReportSection):
    """For any run that has conditions with `notice: both`, whether or not they are the battery's."""

    key = "grid"
    title = "When things change in mid-task"
    link = "Grid"
    template = Path(__file__).with_suffix(".html")

    def data(self, results: Results, manifest: Manifest) -> Entry | None:
        return assess(results.profiles)

    def summary(self, entry: Entry, run_path: Path) -> Iterator[Block]:
        return _summary(entry)

    def details(self, entry: Entry) -> Iterator[Block]:
        return _details(entry)

    def values(self, entry: Entry) -> dict[str, Any]:
        return {"tests": list(_summary(entry)), "shown": SHOWN, "arms": ARMS}


def _summary(grid: Entry) -> Iterator[Block]:
    overall = [entry for entry in grid["notice"] if entry["perturbation"] is None]
    yield Heading("Announced against silent, over all perturbations")
    yield _tests(["agent"], ARMS, [([entry["agent"]], entry) for entry in overall])
    deaf = [each["agent"] for each in overall if each["episodes"]["announced"] and not each["episodes_given_a_notice"]]
    if deaf:
        yield TextBlock([f"No notice reached {', '.join(deaf)}. A Python agent gets them by calling env.notices()."])
    if grid["between_agents"]:
        yield Heading("Agent against agent")
        pairs = [([entry["first"], entry["second"], entry["arm"]], entry) for entry in grid["between_agents"]]
        yield _tests(["first", "second", "arm"], ("first", "second"), pairs, ("success_rate",))


def _details(grid: Entry) -> Iterator[Block]:
    yield Heading("Recovery by perturbation: announced / silent")
    rows = [
        [entry["agent"], entry["perturbation"] or "(all)", *(_both(name, entry["metrics"][name]) for name in SHOWN)]
        for entry in grid["notice"]
    ]
    yield TableBlock(["agent", "perturbation", *(METRICS[name].title for name in SHOWN)], rows)
    if grid["between_agents"]:
        yield Heading("Agent against agent, in recovery")
        pairs = [([entry["first"], entry["second"], entry["arm"]], entry) for entry in grid["between_agents"]]
        yield _tests(["first", "second", "arm"], ("first", "second"), pairs, TESTED[1:])
    if grid["termination"]:
        yield Heading("Episodes, by the tier that ended them")
        rows = [[each["agent"], *(f"{n:,}" for n in each["episodes_by_tier"].values())] for each in grid["termination"]]
        yield TableBlock(["agent", "1: by itself", "2: warned", "3: told to finish", "4: stopped"], rows, [1, 2, 3, 4])


def _both(name: str, contrast: Entry) -> str:
    return " / ".join(number(contrast[arm], METRICS[name].unit) for arm in ARMS)


def _tests(
    keys: list[str], sides: tuple[str, str], entries: list[tuple[list[str], Entry]], names: tuple[str, ...] = TESTED
) -> TableBlock:
    rows = []
    for labels, entry in entries:
        for name in names:
            metric = METRICS[name]
            contrast = entry["metrics"][name]
            unit: Unit = "points" if metric.unit == "share" else metric.unit
            row = [*labels, metric.title, *(number(contrast[side], metric.unit) for side in sides)]
            row += [number(contrast["difference"], unit), interval(contrast["difference_ci"], unit)]
            rows.append([*row, f"{contrast['difference_over']:,}", number(contrast["p_value_holm"], "score")])
    header = [*keys, "metric", *sides, "difference", "95% interval", "tasks", "p (Holm)"]
    return TableBlock(header, rows, numeric=[len(keys) + offset for offset in (1, 2, 3, 5, 6)])
