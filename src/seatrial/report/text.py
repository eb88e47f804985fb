"""Reports for a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from seatrial.core.text import printable
from seatrial.report.sections import ReportSection
from seatrial.report.views.blocks import Block, Command, Heading, TableBlock, TextBlock
from seatrial.report.views.whole import report_blocks


def render(report: dict[str, Any], run_path: Path, sections: Sequence[ReportSection] = ()) -> str:
    """The one screen that ends a run."""
    more = Command.of("See the scorecard, causes and slices", "report", run_path)
    return as_text([*report_blocks(report, run_path, brief=True, sections=sections), more])


def as_text(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    previous = None
    for block in blocks:
        if lines and not (isinstance(block, Command) and isinstance(previous, Command)):
            lines.append("")
        match block:
            case Heading():
                lines += [one_line(block.text), "=" * min(cell_len(one_line(block.text)), 100)]
            case TextBlock():
                lines += map(one_line, block.lines)
            case TableBlock():
                lines += _aligned(block)
            case Command():
                lines += [f"{one_line(block.purpose)}:", f"  {one_line(block.line)}"]
        previous = block
    return "\n".join(lines)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _aligned(table: TableBlock) -> list[str]:
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - cell_len(cell))
        return space + cell if index in table.numeric else cell + space

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]
