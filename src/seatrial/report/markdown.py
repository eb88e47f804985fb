"""Reports as Markdown, for a pull request or a CI summary."""

import re
from collections.abc import Iterable

from seatrial.report.text import one_line
from seatrial.report.views.blocks import Block, Command, Heading, TableBlock, TextBlock

# An underscore inside a word and a bracket with no link after it are plain text already.
_SPECIAL = re.compile(r"[\\`*<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//)|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=\s|$|-)")


def as_markdown(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    for block in blocks:
        match block:
            case Heading():
                parts.append(f"{'##' if parts else '#'} {_escaped(block.text)}")
            case TextBlock():
                items = [_LIST_MARK.sub(r"\1\\\2", _escaped(line).strip()) for line in block.lines]
                parts.append(items[0] if len(items) == 1 else "\n".join(f"- {item}" for item in items))
            case TableBlock():
                rule = ["--:" if index in block.numeric else "---" for index in range(len(block.header))]
                header, *rows = ([_escaped(cell.strip()) for cell in row] for row in (block.header, *block.rows))
                parts.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
            case Command():
                parts.append(f"{_escaped(block.purpose)}:\n\n    {one_line(block.line)}")
    return "\n\n".join(parts)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: "\\" + found[0], one_line(text))
