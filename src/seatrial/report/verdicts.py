"""A gate's verdict for CI: JUnit XML, a Markdown summary and JSON."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from seatrial.core.trace import FORMAT
from seatrial.gates.results import GateVerdict
from seatrial.report.markdown import as_markdown
from seatrial.report.text import one_line
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock

# CI shows a skipped test as green, so an inconclusive rule is an error.
_JUNIT_TAGS = {"fail": "failure", "inconclusive": "error"}
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def junit(verdict: GateVerdict, name: str) -> str:
    def clean(text: str) -> str:
        return one_line(text).translate(_NOT_IN_XML)

    counts = Counter(ruling.status for ruling in verdict.rulings)
    totals = {"tests": len(verdict.rulings), "failures": counts["fail"], "errors": counts["inconclusive"]}
    attributes = {key: str(value) for key, value in totals.items()}
    root = ElementTree.Element("testsuites", attributes, name="seatrial")
    suite = ElementTree.SubElement(root, "testsuite", attributes, name=clean(name), skipped="0")
    for ruling in verdict.rulings:
        title = clean(f"{ruling.rule} [{ruling.subject}]")
        said = clean(ruling.explanation)
        case = ElementTree.SubElement(suite, "testcase", classname=clean(ruling.agent or name), name=title)
        if ruling.status == "pass":
            ElementTree.SubElement(case, "system-out").text = said
        else:
            ElementTree.SubElement(case, _JUNIT_TAGS[ruling.status], type=ruling.status, message=said).text = said
    if lines := verdict.agent_lines + verdict.notes:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(clean, lines))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


def markdown(verdict: GateVerdict, run_path: Path) -> str:
    order = ("fail", "inconclusive", "pass")
    rows = [
        [
            ruling.status if ruling.status == "pass" else ruling.status.upper(),
            ruling.rule,
            ruling.subject,
            ruling.explanation,
        ]
        for ruling in sorted(verdict.rulings, key=lambda ruling: order.index(ruling.status))
    ]
    table = TableBlock(["verdict", "rule", "for", "measured"], rows)
    blocks: list[Block] = [Heading(verdict.headline)]
    if verdict.outcomes:
        blocks.append(TextBlock(verdict.agent_lines))
    blocks += [table, TextBlock([f"Run: {run_path}", *verdict.notes])]
    return as_markdown(blocks)


def data(verdict: GateVerdict) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "verdict": verdict.status,
        "agents": [
            {"agent": agent, "verdict": verdict.of_agent(agent).status, "outcomes": outcomes}
            for agent, outcomes in verdict.outcomes.items()
        ],
        "rules": [ruling.written() for ruling in verdict.rulings],
        "untested": [asdict(gap) for gap in verdict.untested],
        "notes": verdict.notes,
    }
