"""How `--help` looks. Typer's own grouped layout needs rich, which is slow to import."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

_EXAMPLE = "Example: "
_BOUNDS = re.compile(r"  \[[^ \]]*x[<>]=\d+\]$|; [^ \]]*x[<>]=\d+(?=\]$)")  # the error for a wrong number gives them


class Overview(TyperGroup):
    """Lists the commands under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            assert isinstance(command, Page)
            sections.setdefault(str(command.rich_help_panel), []).append((name.ljust(width), str(command.short_help)))
        sections["Options"] = [row for param in self.get_params(ctx) if (row := param.get_help_record(ctx))]
        _write(formatter, sections)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write("\n`seatrial COMMAND --help` gives a command's flags, with an example.\n")


class Page(TyperCommand):
    """A command's help. It ends with the docstring's example, on one line however long, so that it can be copied."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [str(param.metavar) for param in self.params if param.param_type_name == "argument"]
        return sorted([*arguments, "[OPTIONS]"], key=lambda piece: piece.startswith("--"))  # no flag may follow --

    def format_help(self, ctx: Any, formatter: Any) -> None:
        about, _, example = str(self.help).rpartition(_EXAMPLE)
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            name, text = param.get_help_record(ctx) or ("", "")
            if param.param_type_name == "argument":
                sections.setdefault("Arguments", []).append((str(param.metavar), text.removesuffix("  [required]")))
            elif name:
                sections.setdefault("Options", []).append((name, _BOUNDS.sub("", text)))
        self.format_usage(ctx, formatter)
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(about.strip())
        _write(formatter, sections)
        formatter.write(f"\nExample:\n  {example.strip()}\n")


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)
