"""What a suite's `rephrase` conditions need before a run can start."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

from seatrial.core.condition import Condition
from seatrial.core.errors import InputError
from seatrial.core.model import Model, ModelRequest
from seatrial.core.task import Task
from seatrial.engine.experiment import Experiment
from seatrial.models.registry import connect
from seatrial.parsing.documents import Document
from seatrial.rephrasing.choose import style_for
from seatrial.rephrasing.stored import STYLES, StoredRephrasings
from seatrial.suite.spec.schema import SuiteSpec


def load_rephrasings(
    spec: SuiteSpec, written: Document, conditions: Mapping[str, Condition], tasks: Iterable[Task], folder: Path
) -> StoredRephrasings:
    stem = written.path.stem if written.path else "suite"
    wordings = StoredRephrasings(folder / f"{stem}.rephrased.json", has_writer=spec.rephraser is not None)
    for name, condition in conditions.items():
        for task in tasks if condition.rephrase else ():
            if condition.rephrase == "own" and not task.paraphrases:
                message = f"`rephrase: own` uses each task's `paraphrases`, and task {task.id!r} has none"
                raise written.error(message, "conditions", name, "rephrase")
            if condition.rephrase in STYLES and spec.rephraser is None and not wordings.of(task, condition.rephrase):
                message = "this needs a model to write them, as in `rephraser: {model: openai/gpt-4o-mini}`"
                raise written.error(message, "conditions", name, "rephrase")
    return wordings


def write_rephrasings(spec: SuiteSpec, written: Document, experiment: Experiment) -> None:
    """Has the model write those that the file beside the suite doesn't hold yet."""
    wordings = experiment.rephrasings
    settings = spec.rephraser
    if wordings is None or settings is None:
        return
    lacking = {(task.prompt, style): (task, style) for task, style, have in _needed(experiment) if not have}
    if not (wanted := list(lacking.values())):
        return
    provider = connect(settings)
    try:
        provider.preflight()
    except InputError as error:
        raise written.error(f"the rephraser: {error}", "rephraser") from None

    async def write() -> None:
        asking = ModelRequest((), (), settings.temperature, settings.max_tokens)
        try:
            await wordings.write(wanted, cast(Model, provider), settings.count, asking)
        finally:
            await provider.aclose()

    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop, as in a notebook
        thread.submit(asyncio.run, write()).result()


def used_rephrasings(experiment: Experiment) -> dict[str, list[str]]:
    """Part of what a run was."""
    return {f"{task.id} {style}": have for task, style, have in _needed(experiment)}


def _needed(experiment: Experiment) -> Iterator[tuple[Task, str, list[str]]]:
    wordings = experiment.rephrasings
    for rephrase in sorted({each.rephrase for each in experiment.conditions.values() if each.rephrase}):
        for task in experiment.tasks.values():
            if wordings is not None and (style := style_for(task, rephrase, wordings.has_writer)) in STYLES:
                yield task, style, wordings.of(task, style)
