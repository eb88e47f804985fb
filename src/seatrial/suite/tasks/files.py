"""A file of tasks, in any of its layouts, as the mappings that `Task` takes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.core.check import COMPARISONS
from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.core.values import is_number
from seatrial.parsing.cells import readings
from seatrial.parsing.documents import Document, read_document
from seatrial.parsing.problems import describe
from seatrial.parsing.tables import TABLE_ENDINGS, Row, Table, squashed, tag_named
from seatrial.parsing.text import Keys

# Question-and-answer sets in GAIA's layout, as tasks.

COLUMNS = ("task_id", "Question", "Final answer", "Level", "file_name")

# Matching is nearly exact, so the agent has to be told what shape of answer can match.
_HOW_TO_ANSWER = (
    "End your reply with a line that reads `FINAL ANSWER: ` and then only the answer: a number, a few words, or a list "
    "of these with commas between. Unless the question asks otherwise, give numbers in digits with no units or "
    "thousands separators, and words with no articles or abbreviations."
)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) *(second|minute|hour)s?", re.IGNORECASE)
_MINUTES = {"second": 1 / 60, "minute": 1, "hour": 60}


def is_question(record: Any) -> bool:
    return isinstance(record, dict) and {"question", "finalanswer"} <= {squashed(str(key)) for key in record}


def as_task(record: Document, folder: Path) -> dict[str, Any]:
    if not isinstance(record.data, dict):
        raise record.error(f"expected a question, with {', '.join(COLUMNS)}")
    fields = {squashed(str(key)): value for key, value in record.data.items()}

    def text(name: str, required: bool = True) -> str:
        value = fields.get(squashed(name))
        written = str(value).strip() if isinstance(value, str) or is_number(value) else ""
        if not written and (required or value not in (None, "")):
            raise record.error(f"a question needs text for `{name}`", name)
        return written

    answer = text("Final answer")
    if answer == "?":
        raise record.error("the answer is '?', as in a test split whose answers are secret. Use a split that has them")
    prompt = [text("Question")]
    if name := text("file_name", required=False):
        prompt.append(f"The attached file is at: {_attachment(record, folder, name)}")
    task: dict[str, Any] = {
        "id": text("task_id"),
        "prompt": "\n\n".join([*prompt, _HOW_TO_ANSWER]),
        "checks": [{"answer": {"gaia": answer}}],
        "solution": [{"answer": answer}],
        "tags": {"attachment": Path(name).suffix.lower().lstrip(".") or ("other" if name else "none")},
    }
    if level := text("Level", required=False):
        task["tags"]["level"] = level
    if minutes := _human_minutes(fields.get("annotatormetadata")):
        task["human_minutes"] = minutes
    return task


def _attachment(record: Document, folder: Path, name: str) -> Path:
    """A downloaded set must not be able to point an agent at the user's other files."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise record.error("an attached file must be inside the question set's folder", "file_name")
    if not (folder / name).is_file():
        raise record.error(f"the attached file {name!r} isn't beside the question set", "file_name")
    return folder.resolve() / name


def _human_minutes(metadata: Any) -> float | None:
    written = metadata.get("How long did this take?") if isinstance(metadata, dict) else None
    duration = _DURATION.fullmatch(str(written).strip())
    return float(duration[1]) * _MINUTES[duration[2].lower()] if duration else None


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
    if is_question(document.data[0]):
        tasks = [as_task(document.at(index), path.parent) for index in range(len(document.data))]
        return replace(document, data=tasks)
    return document


def _read_table(path: Path) -> Document:
    table = Table(path, (*_COLUMNS, *COLUMNS), numeric=("human_minutes", *COMPARISONS))
    holds_questions = is_question(dict.fromkeys(table.columns))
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
    if "checks" not in task and row.raw.keys() & {"checks", *_CHECKS, *_ANSWER_OPTIONS}:  # a cell was left empty
        raise row.error("a task needs at least one check in a table that has them; write [] under `checks` for none")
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
        from seatrial.parsing.yaml_text import parse_yaml

        try:
            value = parse_yaml(text, row.table.path)[0]
        except InputError:
            raise not_json from None
        if "\u201c" in text:  # YAML would keep a word processor's quotes as part of the text
            raise
        return value
