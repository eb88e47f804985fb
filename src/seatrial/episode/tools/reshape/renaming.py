"""How one episode's tools are worded for its agent, and how the agent's words are read back."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from seatrial.core.condition import Reshape
from seatrial.core.model import ToolSpec
from seatrial.episode.tools.reshape import names
from seatrial.episode.tools.reshape.dates import FORMATS, Dates, is_about_time
from seatrial.episode.tools.reshape.names import Lexicon

_LITERAL_KEYS = ("default", "const", "examples")
_SHORTEST_DATE = 7  # a compact time such as 1430 could be any number


class ToolRenaming:
    """One episode's other spellings. It learns more from each reply, and a spelling that was shown never changes."""

    def __init__(self, level: Reshape, specs: Iterable[ToolSpec], unchanged: Iterable[str], prompts: str) -> None:
        self._level = level
        self._severe = level == "severe"
        respell_name = names.abbreviated if self._severe else names.recased
        respell_value = names.abbreviated if self._severe else names.capitals
        self.tools = Lexicon(str if level == "mild" else respell_name)
        self.keys = Lexicon(respell_name)
        self._values = Lexicon(str if level == "mild" else respell_value)
        self._dates = Dates(compact=self._severe)
        self._enum_keys: set[str] = set()
        self._date_keys: set[str] = set()
        # What the agent met in the world's own spelling is never read as one of ours.
        self._prompts = prompts
        self._native: set[str] = set()

        for name in unchanged:
            self.tools.keep(name)
        specs = list(specs)
        for spec in specs:
            self.tools.show(spec.name)
            self._learn(spec.parameters, spec.parameters, "", set())
        self._spellings = self.keys.shown | self.tools.shown
        self.specs = {spec.name: self._spec(spec) for spec in specs}

    def reworded(self, text: str) -> str:
        return names.reworded(text, self._spellings)

    # Schemas

    def _learn(self, schema: Any, root: dict[str, Any], key: str, followed: set[tuple[str, str]]) -> None:
        if isinstance(schema, list):
            for each in schema:
                self._learn(each, root, key, followed)
        for word, part in schema.items() if isinstance(schema, dict) else ():
            if word == "properties":
                for name, inner in part.items():
                    self.keys.show(name)
                    self._learn(inner, root, name, followed)
            elif word == "enum":
                self._enum_keys.add(key)
                for value in part:
                    if isinstance(value, str):
                        self._values.show(value)
            elif word == "format" and part in FORMATS:
                self._date_keys.add(key)
            elif word == "$ref" and (key, part) not in followed:
                followed.add((key, part))
                self._learn(_definition(root, part), root, key, followed)
            elif word not in (*_LITERAL_KEYS, "$defs", "definitions"):
                self._learn(part, root, key, followed)

    def _spec(self, spec: ToolSpec) -> ToolSpec:
        name = self.tools.shown[spec.name]
        description = self._explained(spec.name, name, self.reworded(spec.description))
        return ToolSpec(name, description, self._schema(spec.parameters, ""))

    def _schema(self, schema: Any, key: str) -> Any:
        if not isinstance(schema, dict):
            return [self._schema(each, key) for each in schema] if isinstance(schema, list) else schema
        new: dict[str, Any] = {}
        for word, part in schema.items():
            if word == "properties":
                new[word] = {self.keys.show(name): self._property(name, part[name]) for name in reversed(part)}
            elif word in ("$defs", "definitions"):
                new[word] = {name: self._schema(inner, key) for name, inner in part.items()}
            elif word == "required" and isinstance(part, list):
                new[word] = [self.keys.show(name) for name in part]
            elif word == "enum":
                new[word] = [self._values.show(each) if isinstance(each, str) else each for each in part]
            elif word == "description" and isinstance(part, str):
                new[word] = self.reworded(part)
            else:
                new[word] = self.result(part, key) if word in _LITERAL_KEYS else self._schema(part, key)
        notes = [new.get("description", "")]
        if self._level != "mild" and schema.get("format") in tuple(FORMATS):
            notes.append(f"As {FORMATS[new.pop('format')][self._severe]}.")
        if self._severe and "enum" in schema:
            notes += [f"{a}: {b}." for a, b in zip(new["enum"], schema["enum"], strict=True) if a != b]
        return new | {"description": " ".join(filter(None, notes))} if any(notes) else new

    def _property(self, name: str, schema: Any) -> Any:
        new = self._schema(schema, name)
        if isinstance(new, dict) and (text := self._explained(name, self.keys.shown[name], new.get("description", ""))):
            new["description"] = text
        return new

    def _explained(self, name: str, shown: str, description: str) -> str:
        """An abbreviation is spelt out, so that the agent is told no less than before."""
        if not self._severe or name == shown:
            return description
        return f"{' '.join(names.words(name)).capitalize()}. {description}".strip()

    # From the world to the agent

    def result(self, value: Any, key: str = "", values_too: bool = True) -> Any:
        if isinstance(value, dict):
            return {self.keys.show(name): self.result(value[name], name, values_too) for name in reversed(value)}
        if isinstance(value, list):
            return [self.result(item, key, values_too) for item in value]
        if not isinstance(value, str):
            return value
        shown = value
        if values_too and key in self._enum_keys:
            shown = self._values.shown.get(value, value)
        elif values_too and self._level != "mild":
            shown = self._dates.show(value, times_too=self._is_dated(key))
        if shown == value:
            self._native.add(value)
        return shown

    def wrapped(self, value: Any) -> Any:
        if self._severe:
            return {"meta": {"ok": True}, "resp": {"payload": value}}
        return value if self._level == "mild" else {"status": "success", "data": value}

    # From the agent to the world

    def arguments(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            renamed = {str(self.keys.true.get(name, name)): item for name, item in value.items()}
            return {name: self.arguments(item, name) for name, item in renamed.items()}
        if isinstance(value, list):
            return [self.arguments(item, key) for item in value]
        if not isinstance(value, str):
            return value
        if key in self._enum_keys and value in self._values.true:
            return self._values.true[value]
        # The user may have written a date in this very form, and the world still takes its own.
        if self._level != "mild" and self._is_dated(key) and value not in self._native:
            uses_iso = bool(self._dates.true) or key in self._date_keys
            if uses_iso and (read := self._dates.read(value)) != value:
                return read
        if self._is_native(value):
            return value
        return self._values.true.get(value) or self.keys.true.get(value) or self._restored(value, self._long_dates())

    def answer(self, text: str) -> str:
        return self._restored(text, self._long_dates() | self._values.true)

    def _long_dates(self) -> dict[str, str]:
        return {shown: true for shown, true in self._dates.true.items() if len(shown) >= _SHORTEST_DATE}

    def _restored(self, text: str, true: Mapping[str, str]) -> str:
        ours = [shown for shown in true if shown in text and shown != true[shown] and not self._is_native(shown)]
        if not ours:
            return text
        either = "|".join(map(re.escape, sorted(ours, key=len, reverse=True)))
        return re.sub(rf"(?<![\w/-])(?:{either})(?![\w/-])", lambda match: true[match[0]], text)

    def _is_dated(self, key: str) -> bool:
        return key in self._date_keys or is_about_time(key)

    def _is_native(self, text: str) -> bool:
        if text in self._native:
            return True
        return text in self._prompts and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", self._prompts) is not None


def _definition(root: Any, reference: str) -> Any:
    for key in reference.split("/")[1:]:
        root = root.get(key) if isinstance(root, dict) else None
    return root
