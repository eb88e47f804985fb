"""A file of tasks, in any of its layouts, as the mappings that `Task` takes."""

from pathlib import Path

from seatrial.files.documents import Document, read_document
from seatrial.files.problems import describe


def read_tasks(path: Path) -> Document:
    """A document whose data is a list with one mapping for each task."""
    document = read_document(path)
    if isinstance(document.data, dict) and document.data.keys() == {"tasks"}:
        document = document.at("tasks")
    if not isinstance(document.data, list):
        raise document.error(f"expected a list of tasks, not {describe(document.data)}")
    if not document.data:
        raise document.error("it holds no tasks")
    return document
