"""A YAML, JSON or JSON Lines file as plain values that still know their lines."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, overload

from pydantic import BaseModel, TypeAdapter, ValidationError

from seatrial.core.errors import InputError
from seatrial.core.secrets import redact
from seatrial.parsing.json_text import parse_json, without_comments
from seatrial.parsing.problems import first_problem, key_path
from seatrial.parsing.text import Keys, Lines, read_text

T = TypeVar("T")


@dataclass(frozen=True)
class Document:
    data: Any
    path: Path | None = None
    lines: Lines = field(default_factory=dict[Keys, int], repr=False)
    keys: Keys = ()  # where this part is in the whole file
    warnings: Sequence[InputError] = ()  # what the whole file holds that is valid, and unlikely to be meant

    @classmethod
    def of(cls, data: Any, path: Path | None = None) -> "Document":
        """Data that came from no file, or whose lines are unknown."""
        return cls(data, path)

    def at(self, *keys: Hashable) -> "Document":
        """A part of it, whose data is None if there is no such part."""
        data = self.data
        for key in keys:
            try:
                data = data[key] if isinstance(data, dict | list) else None  # type: ignore[call-overload]
            except (LookupError, TypeError):
                data = None
        return replace(self, data=data, keys=self.keys + keys)

    def line(self, *keys: Hashable) -> int | None:
        """The line of the deepest part of this path that exists."""
        way = self.keys + keys
        return next(filter(None, (self.lines.get(way[:length]) for length in range(len(way), -1, -1))), None)

    def error(self, message: str, *keys: Hashable) -> InputError:
        line = self.line(*keys)
        for warning in self.warnings:
            if warning.line == line:  # the likely cause
                message = f"{message.removesuffix('.')}: {warning.message}"
        return InputError(redact(message), self.path, line)

    @overload
    def parse(self, type_: type[T]) -> T: ...
    @overload
    def parse(self, type_: Any) -> Any: ...
    def parse(self, type_: Any) -> Any:
        """The data as any type that pydantic can validate."""
        try:
            if isinstance(type_, type) and issubclass(type_, BaseModel):
                return type_.model_validate(self.data)
            return TypeAdapter(type_).validate_python(self.data)
        except ValidationError as error:
            keys, cause = first_problem(error, self.data)
            way = self.keys + keys
            # In a file that is a list, the line already says which item it is.
            where = key_path(way[1:] if way and isinstance(way[0], int) and self.line(*keys) else way)
            raise self.error(f"{where}: {cause}" if where else cause, *keys) from None


def _without_fence(text: str) -> str:
    """Text that was pasted from a chat or a page may still be in its Markdown fence. Lines keep their numbers."""
    opening = re.match(r"(\s*)```\w*(?=\n)", text)
    if opening is None or not text.rstrip().endswith("\n```"):
        return text
    return opening[1] + text[opening.end() :].rstrip().removesuffix("```")


def read_document(path: Path, commented_json: bool = False) -> Document:
    """The name's ending says which format it is, and anything but JSON or JSON Lines is read as YAML.

    With `commented_json` it is an editor's settings, whatever its name.
    """
    text = _without_fence(read_text(path))
    ending = path.suffix.lower()
    lines: Lines
    warnings: list[InputError] = []
    if commented_json:
        data, lines = parse_json(without_comments(text), path)
    elif ending in (".json", ".jsonl", ".ndjson"):
        data, lines = parse_json(text, path, many=ending != ".json")
    else:
        from seatrial.parsing.yaml_text import parse_yaml

        data, lines, warnings = parse_yaml(text, path)
    if data is None or not text.strip():
        raise InputError("the file is empty", path)
    return Document(data, path, lines, warnings=warnings)
