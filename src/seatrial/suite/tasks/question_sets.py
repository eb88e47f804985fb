"""Question-and-answer sets in GAIA's layout, as tasks."""

import re
from pathlib import Path
from typing import Any

from seatrial.core.values import is_number
from seatrial.files.documents import Document
from seatrial.files.tables import squashed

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
        "checks": [{"answer": {"normalized": answer}}],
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
