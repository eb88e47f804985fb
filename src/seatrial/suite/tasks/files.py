"""A file of tasks, in any of its layouts, as the mappings that `Task` takes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.core.check import COMPARISONS
from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.files.cells import readings
from seatrial.files.documents import Document, read_document
from seatrial.files.lines import Keys
from seatrial.files.problems import describe
from seatrial.files.tables import TABLE_ENDINGS, Row, Table, tag_named
from seatrial.suite.tasks import question_sets

_TEXT = ("id", "prompt", "system")
_CHECKS = ("answer", "sql", "called", "claim", "python")
_ANSWER_OPTIONS = ("answer_contains", "answer_matches", "answer_normalized")
_COLUMNS = (*Task.model_fields, *_CHECKS, *_ANSWER_OPTIONS, *COMPARISONS)
_REMARKS = re.compile(r"(note|comment|remark|description)s?|#.*|_.*", re.IGNORECASE)  # columns that are only for people
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|REF!|VALUE!|NAME\?|NUM!|NULL!|N/A)")


def read_tasks(path: Path) -> Document:
    """A document whose data is a list with one mapping for each task."""
    document = _read_table(path) if path.suffix.lower() in TABLE_ENDINGS else read_document(path)
    if isinstance(document.data, dict) and document.data.keys() == {"tasks"}:
        document = document.at("tasks")
    elif isinstance(document.data, list) and len(document.data) == 1 and isinstance(document.data[0], list):
        document = document.at(0)  # one JSON list, in a file that is named as JSON Lines
    if not isinstance(document.data, list):
        raise document.error(f"expected a list of tasks, not {describe(document.data)}")
    if not document.data:
        raise document.error("it holds no tasks")
    if question_sets.is_question(document.data[0]):
        tasks = [question_sets.as_task(document.at(index), path.parent) for index in range(len(document.data))]
        return replace(document, data=tasks)
    return document


def _read_table(path: Path) -> Document:
    table = Table(path, (*_COLUMNS, *question_sets.COLUMNS), numeric=("human_minutes", *COMPARISONS))
    holds_questions = question_sets.is_question(dict.fromkeys(table.columns))
    if not holds_questions:
        _check_columns(table)
    tasks: list[dict[str, Any]] = []
    lines: dict[Keys, int] = {(): table.header_line}
    for row in table:
        lines[(len(tasks),)] = row.line
        tasks.append({name: row.text(name) for name in table.columns} if holds_questions else _task(row))
    return Document(tasks, path, lines)


def _check_columns(table: Table) -> None:
    if "id" in table.columns and "task_id" in table.columns:
        raise table.error("`id` and `task_id` are the same column; keep one")
    for name in table.columns:
        if name not in (*_COLUMNS, "task_id") and not tag_named(name) and not _REMARKS.fullmatch(name):
            raise table.error(f"{unknown('column', name.lower(), _COLUMNS)} (to keep it, call it 'tags.{name}')")


def _task(row: Row) -> dict[str, Any]:
    task: dict[str, Any] = {}
    tags = {}
    for name in filter(row.text, row.raw):
        if name in _COLUMNS and _SPREADSHEET_ERROR.fullmatch(row.text(name)):
            raise row.error(f"{row.text(name)} is what a spreadsheet shows for a broken formula", name)
        if name in (*_TEXT, "task_id"):
            task[name.removeprefix("task_")] = row.text(name).replace("\r\n", "\n").replace("\r", "\n")
        elif name == "human_minutes":
            task[name] = row.number(name)
        elif name in Task.model_fields:
            task[name] = _structure(row, name)
        elif tag := tag_named(name):
            tags[tag] = row.text(name)
    # A `checks` or `tags` cell of the wrong type is left as it is, for `Task` to refuse.
    if (checks := _checks(row)) and isinstance(task.setdefault("checks", []), list):
        task["checks"] += checks
    if tags and isinstance(task.setdefault("tags", {}), dict):
        task["tags"] |= tags
    return task


def _checks(row: Row) -> list[dict[str, Any]]:
    comparisons = {name: _expected(row, name) for name in COMPARISONS if row.text(name)}
    if comparisons and not row.text("sql"):
        raise row.error("there is no `sql` in this row to compare with it", next(iter(comparisons)))
    checks = [{name: row.text(name), **(comparisons if name == "sql" else {})} for name in _CHECKS if row.text(name)]
    options = {name.removeprefix("answer_"): row.text(name) for name in _ANSWER_OPTIONS if row.text(name)}
    return [*checks, {"answer": options}] if options else checks


def _expected(row: Row, name: str) -> Any:
    """A cell has no type, and comparisons never coerce: what looks like a number is one, unless it is in quotes."""
    text = row.text(name)
    if text[0] in '"[{':
        return _structure(row, name) if text[0] != '"' else row.json(name)
    if name == "contains":
        return text
    if text.lower() in ("true", "false", "null"):
        return {"true": True, "false": False}.get(text.lower())
    is_code = re.match(r"0\d|\+", text)  # such as 007, or a phone number
    return row.number(name) if readings(text) and not is_code else text


def _structure(row: Row, name: str) -> Any:
    """JSON, or YAML on one line. The lists that are usually short can be plain text too."""
    text = row.text(name)
    if text[0] not in "[{":
        if name == "tools":
            return re.split(r"[\s,;]+", text)
        return {"user": [text]}.get(name, text)
    try:
        return row.json(name)
    except InputError as not_json:
        from seatrial.files.yaml_text import parse_yaml

        try:
            value = parse_yaml(text, row.table.path)[0]
        except InputError:
            raise not_json from None
        if "\u201c" in text:  # YAML would keep a word processor's quotes as part of the text
            raise
        return value
