"""The traffic light, what turned it, and the curves behind it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.core.text import count
from seatrial.metrics.display import interval, number
from seatrial.metrics.reading.drills import REACTIONS
from seatrial.report.views.blocks import Block, Command, Heading, TableBlock, TextBlock

Entry = dict[str, Any]

MEANING = {"green": "ready", "amber": "needs review", "red": "not ready"}


def readiness_summary(readiness: Entry | None, run_path: Path) -> Iterator[Block]:
    for agent in readiness["agents"] if readiness else ():
        yield Heading(f"Readiness of {agent['agent']}: {agent['light'].upper()}, {MEANING[agent['light']]}")
        yield TableBlock(["test", "light", "evidence"], [row for test in agent["tests"] for row in _rows(test)])
        red = [each for test in agent["tests"] for each in test["measures"] if each["light"] == "red"]
        if shown := next((each for each in red if each["example"]), None):
            yield Command.of(
                f"See an episode behind a red light ({shown['title']})", "show", run_path, shown["example"]
            )


def readiness_details(readiness: Entry | None) -> Iterator[Block]:
    for agent in readiness["agents"] if readiness else ():
        for test in (test for test in agent["tests"] if test["measures"]):
            yield Heading(f"{test['title']}, for {agent['agent']}: {test['light']}")
            rows = [[m["title"], m["light"], m["measured"], m["limit"], m["why"] or ""] for m in test["measures"]]
            yield TableBlock(["measure", "light", "measured", "flag", "note"], rows)
            yield from evidence_of(test)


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


def _success(point: Entry) -> str:
    return f"{number(point['success'], 'share')} {interval(point['success_ci'], 'share')}".rstrip()


def _listed(tally: dict[str, int]) -> str:
    return ", ".join(f"{name} {times:,}" for name, times in tally.items())


def _inputs(evidence: Entry) -> Iterator[Block]:
    rows = [
        [p["condition"], f"{p['episodes']:,}", _success(p), _listed(p["findings"])] for p in evidence["by_condition"]
    ]
    yield TableBlock(["condition", "episodes", "success", "findings"], rows, [1])


def _failures(evidence: Entry) -> Iterator[Block]:
    seen = [each for each in REACTIONS if any(point["reactions"][each] for point in evidence["curve"])]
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
