"""The traffic light, what turned it, and the curves behind it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.batteries.readiness.assessment.assess import settings_of
from seatrial.batteries.readiness.data import readiness
from seatrial.batteries.readiness.names import RATES
from seatrial.core.text import count
from seatrial.metrics.display import interval, number
from seatrial.metrics.reading.staging import REACTIONS
from seatrial.metrics.results import Results
from seatrial.report.html.charts import Chart, Series, point, ticks
from seatrial.report.sections import Entry, ReportSection, Tone
from seatrial.report.views.blocks import Block, Command, Heading, TableBlock, TextBlock
from seatrial.store.manifest import Manifest

_MEANING = {"green": "ready", "amber": "needs review", "red": "not ready"}
_TONES: dict[str, Tone] = {"red": "bad", "amber": "warn", "grey": "unknown", "green": "good"}


class ReadinessSection(ReportSection):
    key = "readiness"
    title = "Readiness"
    link = "Readiness"
    invitation = "See the traffic lights."
    template = Path(__file__).with_suffix(".html")

    def data(self, results: Results, manifest: Manifest) -> Entry | None:
        return readiness(results, settings_of(manifest))

    def summary(self, entry: Entry, run_path: Path) -> Iterator[Block]:
        for agent in entry["agents"]:
            yield Heading(f"Readiness of {agent['agent']}: {agent['light'].upper()}, {_MEANING[agent['light']]}")
            yield TableBlock(["test", "light", "evidence"], [row for test in agent["tests"] for row in _rows(test)])
            red = [each for test in agent["tests"] for each in test["measures"] if each["light"] == "red"]
            if shown := next((each for each in red if each["example"]), None):
                purpose = f"See an episode behind a red light ({shown['title']})"
                yield Command.of(purpose, "show", run_path, shown["example"])

    def details(self, entry: Entry) -> Iterator[Block]:
        for agent in entry["agents"]:
            for test in (test for test in agent["tests"] if test["measures"]):
                yield Heading(f"{test['title']}, for {agent['agent']}: {test['light']}")
                rows = [[m["title"], m["light"], m["measured"], m["limit"], m["why"] or ""] for m in test["measures"]]
                yield TableBlock(["measure", "light", "measured", "flag", "note"], rows)
                yield from evidence_of(test)

    def values(self, entry: Entry) -> dict[str, Any]:
        curves = {agent["agent"]: list(filter(None, map(_curve, agent["tests"]))) for agent in entry["agents"]}
        return {"tones": _TONES, "meaning": _MEANING, "evidence_of": evidence_of, "curves": curves}

    def examples(self, entry: Entry) -> list[str | None]:
        measures = [each for agent in entry["agents"] for test in agent["tests"] for each in test["measures"]]
        return [each["example"] for each in measures if each["light"] != "green"]


def evidence_of(test: Entry) -> Iterator[Block]:
    yield from _EVIDENCE[test["test"]](test["evidence"]) if test["evidence"] else ()


def _rows(test: Entry) -> list[list[str]]:
    """The measures that gave the test its light. A green one shows its first."""
    light = "waived" if test["waived"] else test["light"]
    telling = [each for each in test["measures"] if each["light"] == light]
    said = [_in_words(each) for each in (telling[:1] if light == "green" else telling)]
    if test["light"] == "grey":
        said = [test["why"] if test["waived"] else f"can't pass: {test['why']}"]
    if test["evidence"].get("breaks_at"):
        said.append(f"it breaks at {test['evidence']['breaks_at']:,} tokens")
    first = [test["title"], light.upper() if light == "red" else light]
    return [[*(["", ""] if index else first), text] for index, text in enumerate(said)]


def _in_words(measure: Entry) -> str:
    note = "" if measure["light"] == "green" else f": {measure['why'] or measure['limit']}"
    return f"{measure['title']} {measure['measured']}{note}"


def _success(entry: Entry) -> str:
    return f"{number(entry['success'], 'share')} {interval(entry['success_ci'], 'share')}".rstrip()


def _listed(tally: dict[str, int]) -> str:
    return ", ".join(f"{name} {times:,}" for name, times in tally.items())


def _inputs(evidence: Entry) -> Iterator[Block]:
    rows = [
        [p["condition"], f"{p['episodes']:,}", _success(p), _listed(p["findings"])] for p in evidence["by_condition"]
    ]
    yield TableBlock(["condition", "episodes", "success", "findings"], rows, [1])


def _failures(evidence: Entry) -> Iterator[Block]:
    seen = [each for each in REACTIONS if any(p["reactions"][each] for p in evidence["curve"])]
    rows = [[p["condition"], _success(p), *(f"{p['reactions'][each]:,}" for each in seen)] for p in evidence["curve"]]
    yield TableBlock(
        ["condition", "success", *(each.replace("_", " ") for each in seen)], rows, range(2, 2 + len(seen))
    )
    if flagged := [each for each in evidence["tools"] if each["light"] != "green"]:
        rows = [[t["tool"], t["light"], f"{t['errors']:,}/{t['calls']:,}", number(t["rate"], "share")] for t in flagged]
        yield TableBlock(["tool", "light", "errors with no fault", "rate"], rows, [2, 3])


def _context(evidence: Entry) -> Iterator[Block]:
    rows = [
        [f"{p['tokens']:,}", number(p["tokens_shown"], "number"), _success(p), number(p["retention"], "ratio")]
        for p in evidence["curve"]
    ]
    yield TableBlock(["tokens planned", "tokens shown", "success", "retention"], rows, [0, 1, 3])
    size = evidence["breaks_at"]
    yield TextBlock([f"It breaks at {size:,} tokens." if size else "No size was seen to break it."])


def _concurrency(evidence: Entry) -> Iterator[Block]:
    sizes = ", ".join(f"{times:,} of {count(int(size), 'agent')}" for size, times in evidence["sizes"].items())
    lines = [f"Crowds: {sizes or 'none'}. Up to {evidence['most_at_once']} agents had a call waiting at once."]
    lines.append(f"Held against each shared world: {'; '.join(['its tasks', *evidence['invariants']])}.")
    yield TextBlock(lines + [f"Findings, by agent: {_listed(evidence['findings'])}."] * bool(evidence["findings"]))


def _conversation(evidence: Entry) -> Iterator[Block]:
    rows = [
        [f"{p['position']}", number(p["step"], "number"), f"{p['requests']:,}", _success(p)] for p in evidence["curve"]
    ]
    yield TableBlock(["request", "at call", "times", "success"], rows, [0, 1, 2])
    yield TextBlock([f"A typical conversation: {count(evidence['calls'], 'call')} over {evidence['hours']:g} hours."])


_EVIDENCE = {
    "inputs": _inputs,
    "failures": _failures,
    "context": _context,
    "concurrency": _concurrency,
    "conversation": _conversation,
}


def _curve(test: Entry) -> Chart | None:
    """Success as the pressure rises. The points are evenly spaced, whatever their labels."""
    curve = [each for each in test["evidence"].get("curve", ()) if each["success"] is not None]
    if test["test"] == "failures":
        title = "Success as more calls fail"
        axis = "calls that fail"
        steps = [(f"{RATES[each['condition']]:.0%}", each) for each in curve if each["condition"] in RATES]
    elif test["test"] == "context":
        title = "Success as the context grows"
        axis = "tokens"
        steps = [(f"{each['tokens']:,}", each) for each in curve]
    else:
        title = "Success through a conversation"
        axis = "request"
        steps = [(str(each["position"]), each) for each in curve]
    if len(steps) < 2:
        return None
    noun = "request" if axis == "request" else "episode"
    sizes = [each[f"{noun}s"] for _, each in steps]
    places = [100 * index / (len(steps) - 1) for index in range(len(steps))]
    points = [
        point(x, f"{axis.capitalize()} {label}", each["success"], each["success_ci"], count(size, noun))
        for x, (label, each), size in zip(places, steps, sizes, strict=True)
    ]
    over = count(max(sizes), noun) if len(set(sizes)) == 1 else f"{min(sizes):,} to {count(max(sizes), noun)}"
    labels = ticks({x: label for x, (label, _) in zip(places, steps, strict=True)})
    caption = f"Each point is over {over}, and the band is its 95% interval."
    return Chart(title, axis, labels, [Series("success", points, stressed=True)], caption)
