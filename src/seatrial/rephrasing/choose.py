"""Which wording an episode gets: a pure function of the seed, the task and the trial, so all agents meet the same."""

from random import Random

from seatrial.core.errors import ServiceError
from seatrial.core.task import Task
from seatrial.core.values import to_json
from seatrial.rephrasing.offline import rephrased
from seatrial.rephrasing.stored import STYLES, StoredRephrasings


def style_for(task: Task, rephrase: str, has_writer: bool) -> str:
    if rephrase != "auto":
        return rephrase
    if task.paraphrases:
        return "own"
    return "model-naturalistic" if has_writer else "mixed"


def reworded_prompt(task: Task, rephrase: str, seed: int, trial: int, written: StoredRephrasings | None) -> str:
    style = style_for(task, rephrase, written is not None and written.has_writer)
    if style == "own":
        wordings = task.paraphrases
    elif style in STYLES:
        wordings = written.of(task, style) if written else []
    else:
        wordings = [rephrased(task, style, Random(to_json([seed, task.id, trial])))]
    if not wordings:
        raise ServiceError(f"the prompt of task {task.id!r} has no rephrasing of the kind {style!r}")
    return wordings[trial % len(wordings)]
