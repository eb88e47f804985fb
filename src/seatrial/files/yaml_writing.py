"""YAML for people to read and commit, which reads back as the same values."""

import re
from typing import Any

import yaml

from seatrial.core.secrets import redact
from seatrial.core.values import plain


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # PyYAML quotes what YAML 1.1 would misread, and 1.2 has more numbers, such as 1e3.
    numeric = re.match(r"[-+.]*\d", text) and " " not in text
    odd_breaks = re.search("[\x85\u2028\u2029]", text)
    style = '"' if numeric or odd_breaks else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def to_yaml(data: Any, comment: str) -> str:
    text = yaml.dump(
        plain(data), Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
    return redact("".join(f"# {line}\n" for line in comment.splitlines()) + text)
