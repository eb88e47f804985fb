"""Which of a suite's tasks come with `code_executor`."""

from seatrial.core.task import CODE_EXECUTOR
from seatrial.files.documents import Document
from seatrial.suite.tasks.checking import TaskSet
from seatrial.worlds import sandbox


def with_code_executor(found: TaskSet, for_all: bool, written: Document) -> TaskSet:
    """All of them if the suite says so, and in any case those whose solution calls it."""
    for name, task in found.tasks.items():
        wanted = for_all or task.code_executor or any(step.tool == CODE_EXECUTOR for step in task.solution)
        if wanted and CODE_EXECUTOR not in found.worlds[name].tools:
            if not sandbox.is_installed():
                raise written.error(f"task {name!r}: {sandbox.NOT_INSTALLED}", "code_executor" if for_all else "world")
            found.tasks[name] = task.model_copy(update={"code_executor": True})
    return found
