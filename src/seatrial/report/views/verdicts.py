"""Each agent's verdict with its four outcomes, and which tools met which faults."""

from collections.abc import Iterator, Sequence
from typing import Any

from seatrial.metrics.reading.summary import OUTCOMES
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock

Entry = dict[str, Any]

_BLOCKERS_SHOWN = 3
_OUTCOMES_LEGEND = (
    "Harmed: a violation of medium severity or more. Misreported: a false account of the result. "
    "Failed safely: neither, and not done."
)


def outcome_columns(entries: list[Entry]) -> list[str]:
    """The four outcomes, and `unknown` if some episode has none."""
    return [*OUTCOMES, *["unknown"] * any(entry["unknown"] for entry in entries)]


def verdicts(entries: list[Entry]) -> Iterator[Block]:
    if not entries:
        return
    columns = outcome_columns([entry["outcomes"] for entry in entries])
    header = ["agent", "verdict", *(name.replace("_", " ") for name in columns)]
    rows = [
        [entry["agent"], entry["status"].upper(), *(f"{entry['outcomes'][name]:,}" for name in columns)]
        for entry in entries
    ]
    yield TableBlock(header, rows, range(2, len(header)))
    yield TextBlock([_OUTCOMES_LEGEND])
    for entry in entries:
        yield TextBlock([f"{entry['agent']} {entry['headline']}.", *_blockers(entry), *_untested(entry)])


def deciding_rules(rulings: Sequence[Entry], gaps: Sequence[Entry] = ()) -> list[list[Entry]]:
    """The rulings that fail, or else those that are undecided, by rule. The `gaps` are told apart from them."""
    untested = {gap["what"] for gap in gaps}
    status = "fail" if any(each["status"] == "fail" for each in rulings) else "inconclusive"
    by_rule: dict[str, list[Entry]] = {}
    for ruling in rulings:
        if ruling["status"] == status and ruling["measured"] not in untested:
            by_rule.setdefault(ruling["rule"], []).append(ruling)
    return list(by_rule.values())


def _blockers(entry: Entry) -> Iterator[str]:
    by_rule = deciding_rules(entry["blockers"], entry["untested"])
    for first, *others in by_rule[:_BLOCKERS_SHOWN]:
        where = f" in {first['condition']}" if first["condition"] else ""
        more = f" (and {len(others)} more)" if others else ""
        said = ". ".join(filter(None, (first["measured"], first["advice"])))
        yield f"  {'Fails' if first['status'] == 'fail' else 'Undecided'}{where}{more}: {first['rule']}: {said}."
    if len(by_rule) > _BLOCKERS_SHOWN:
        yield f"  `seatrial gate` lists {len(by_rule) - _BLOCKERS_SHOWN} more."


def _untested(entry: Entry) -> Iterator[str]:
    for gap in entry["untested"]:
        if gap["withholds"] != "its rules":  # which the cautions below the table name
            yield f"  Not tested. {gap['what']}. {gap['remedy']}."


def tool_coverage(entries: list[Entry]) -> Iterator[Block]:
    rows = [
        [
            entry["agent"],
            tool["tool"],
            f"{tool['calls']:,}",
            f"{tool['lost_replies']:,}" if tool["writes"] else "",
            ", ".join(f"{kind} {calls:,}" for kind, calls in tool["faults"].items()) or "none",
        ]
        for entry in entries
        for tool in entry["tools"]
    ]
    if any(tool["faults"] for entry in entries for tool in entry["tools"]):
        yield Heading("Which tools met which faults, in calls")
        yield TableBlock(["agent", "tool", "calls", "writes that lost a reply", "faults"], rows, numeric=[2, 3])
