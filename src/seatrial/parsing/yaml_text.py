"""YAML 1.2, read with line numbers and written for people. Values are built here, since PyYAML follows YAML 1.1."""

import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import yaml

from seatrial.core.errors import InputError
from seatrial.core.secrets import redact
from seatrial.core.values import json_copy
from seatrial.parsing.text import MAX_DEPTH, TOO_DEEP, Keys


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # PyYAML quotes what YAML 1.1 would misread, and 1.2 has more numbers, such as 1e3.
    numeric = re.match(r"[-+.]*\d", text) and " " not in text
    style = None
    if numeric or re.search("[\x85\u2028\u2029]|^\xa0", text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def to_yaml(data: Any, comment: str = "") -> str:
    text = yaml.dump(
        json_copy(data), Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
    return redact("".join(f"# {line}\n" for line in comment.splitlines()) + text)


MAX_REPEATED = 2_000_000  # values, and hundreds of characters, that aliases may stand for

_WORDS: dict[str, Any] = {"": None, "~": None}
for _word, _value in {"null": None, "true": True, "false": False}.items():
    _WORDS |= dict.fromkeys((_word, _word.title(), _word.upper()), _value)
# A leading zero keeps a number as text: 007 is an id.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})|0o[0-7]{1,99}|0x[0-9a-fA-F]{1,99}")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,999})(\.[0-9]*)?)([eE][-+]?[0-9]{1,2}|e[-+][0-9]{3})?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_ODD_INDENT = re.compile(r"^ *([\t\u00a0])", re.MULTILINE)
_ODD_SEPARATOR = re.compile(r"[ -]*\w+:\u00a0")
_HASH = re.compile(r" (#(?: ?\d|[^\s#]).*)")  # what follows a value, where a comment would have more space


def parse_yaml(text: str, path: Path) -> tuple[Any, dict[Keys, int], list[InputError]]:
    """The data, the line of each value, and warnings about valid YAML that is unlikely to be what was meant."""
    builder = _Builder(text, path)
    try:
        return builder.document(), builder.lines, builder.warnings
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"YAML can't hold the control character U+{error.character:04X}", path, line) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> InputError:
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(lines)) if error.problem_mark else 1
    if odd := _ODD_INDENT.match(lines[line - 1]):
        what = "a tab" if odd[1] == "\t" else "a no-break space"
        return InputError(f"this line is indented with {what}; YAML needs plain spaces", path, line)
    for suspect in range(max(line - 2, 1), line + 1):  # the parser notices only at the next key
        if _ODD_SEPARATOR.match(lines[suspect - 1]):
            return InputError("a no-break space follows the colon; YAML needs a plain space", path, suspect)
    if "nesting depth" in str(error.problem):
        return InputError(TOO_DEEP, path, line)
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if "mapping values are not allowed" in message:
        message += ". Check the indentation, and put text that holds ': ' in quotes"
    return InputError(message, path, line)


def _scalar(event: yaml.ScalarEvent) -> Any:
    text: str = event.value
    if event.tag in ("!", _STANDARD + "str") or (event.style and event.tag is None):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


class _Builder:
    """Builds values from the parser's events, each of which it consumes once.

    An anchor is known only once its value is finished, so no value can hold itself. Every value that an alias copies
    counts against one limit for the whole file.
    """

    def __init__(self, text: str, path: Path) -> None:
        self.lines: dict[Keys, int] = {}
        self.warnings: list[InputError] = []
        self._source = re.split("[\n\x85\u2028\u2029]", text)  # the line breaks that the parser counts
        self._path = path
        self._events: Iterator[Any] = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Any] = {}
        self._repeated = 0

    def document(self) -> Any:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if data is not None and value is not None:
                    raise self._error("a second YAML document starts here; remove the `---` before it", event)
                data = value if data is None else data
        return data

    def _value(self, event: Any, keys: Keys) -> Any:
        self.lines.setdefault(keys, event.start_mark.line + 1)
        if len(keys) > MAX_DEPTH:
            raise self._error(TOO_DEEP, event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error("no finished `&anchor` has this name. Put text that starts with * in quotes", event)
            return self._copy(self._anchors[event.anchor], len(keys), event)
        if event.tag not in _TAGS:
            raise self._error("YAML tags aren't supported. Put text that starts with ! in quotes", event)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            if not event.style and isinstance(value, str | None):
                self._look_for_lost_text(event)
        else:
            value = self._list(keys) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _look_for_lost_text(self, event: Any) -> None:
        """`prompt: Refund order #12` ends at the `#`. After one word, only a number looks like part of the text."""
        end = event.end_mark
        lost = _HASH.match(self._source[end.line], end.column) if end.line < len(self._source) else None
        if lost and (len(event.value.split()) != 1 or re.match(r"# ?\d", lost[1])):
            kept = f"this text ends at {event.value[-40:]!r}" if event.value else "this value is empty"
            cause = f"{kept}, because YAML reads {lost[1][:40]!r} as a comment"
            fix = "Put the whole text in quotes, or two spaces before a real comment"
            self.warnings.append(InputError(redact(f"{cause}. {fix}"), self._path, end.line + 1))

    def _list(self, keys: Keys) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, (*keys, len(items))))
        return items

    def _mapping(self, keys: Keys) -> dict[Hashable, Any]:
        own: dict[Hashable, Any] = {}
        merged: dict[Hashable, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, keys)
            if key in own:
                raise self._error(f"the key {key!r} is already on line {self.lines[*keys, key]}", event)
            self.lines[*keys, key] = event.start_mark.line + 1
            value = self._value(next(self._events), (*keys, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._error("`<<` merges a mapping, or a list of them", event)
                merged = source | merged
        return merged | own

    def _key(self, event: Any, keys: Keys) -> Hashable:
        if not isinstance(event, yaml.ScalarEvent):
            raise self._error("a key must be plain text. Put text that starts with { or [ in quotes", event)
        if not event.style and event.value.startswith("\u00a0"):
            raise self._error("this line is indented with a no-break space; YAML needs plain spaces", event)
        key: Hashable = self._value(event, keys)
        return key

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        """An alias gets its own copy, so that changing one place never changes another."""
        self._repeated += 1 + (len(value) // 100 if isinstance(value, str) else 0)
        if self._repeated > MAX_REPEATED:
            raise self._error(f"its aliases expand past the limit of {MAX_REPEATED:,} values", event)
        if depth > MAX_DEPTH:
            raise self._error(TOO_DEEP, event)
        if isinstance(value, dict):
            return {key: self._copy(item, depth + 1, event) for key, item in value.items()}
        return [self._copy(item, depth + 1, event) for item in value] if isinstance(value, list) else value

    def _error(self, message: str, event: Any) -> InputError:
        return InputError(message, self._path, event.start_mark.line + 1)
