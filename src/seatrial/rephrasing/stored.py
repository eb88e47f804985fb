"""Rephrasings by a model. They are written once and kept beside the suite, so every run and agent meets the same."""

import asyncio
import json
from functools import cached_property
from pathlib import Path

from seatrial.core.errors import InputError, ServiceError
from seatrial.core.model import Message, Model, ModelRequest, spoken
from seatrial.core.task import Task
from seatrial.parsing.documents import read_document
from seatrial.rephrasing.facts import exact_parts, missing_from

STYLES = {
    "model-mild": "Use other words and another level of formality, and keep the structure.",
    "model-medium": "Give the same information in another order, and keep the order of the work to be done.",
    "model-strong": "Write it as a person with a distinct character and mood would say it in conversation.",
    "model-naturalistic": "Write it as a hurried person types in a chat, with typos, shorthand and fragments.",
}
_INSTRUCTIONS = (
    "You rewrite a request that a user sent to an assistant. Don't carry it out. {style} It must ask for exactly the "
    "same things, with nothing added or left out. Reply with the rewritten request alone."
)
_ATTEMPTS = 4  # for each one that is wanted

Wordings = dict[str, dict[str, list[str]]]  # by style, then by the prompt itself, so an edited prompt gets new ones


class StoredRephrasings:
    """The file is read once, when first needed. It is only ever replaced whole, and loses no other task's wordings."""

    def __init__(self, file: Path, has_writer: bool) -> None:
        self.file = file
        self.has_writer = has_writer  # the suite names a model for it

    @cached_property
    def _wordings(self) -> Wordings:
        wordings: Wordings = read_document(self.file).parse(Wordings) if self.file.exists() else {}
        return wordings

    def of(self, task: Task, style: str) -> list[str]:
        return self._wordings.get(style, {}).get(task.prompt, [])

    async def write(self, wanted: list[tuple[Task, str]], model: Model, count: int, asking: ModelRequest) -> None:
        """What was written is saved even if the rest fails."""

        async def one(task: Task, style: str) -> None:
            wordings = await _ask(model, task, style, count, asking)
            self._wordings.setdefault(style, {})[task.prompt] = wordings

        self._save()  # a folder that can't be written is found before anything is spent
        try:
            outcomes = await asyncio.gather(*(one(*each) for each in wanted), return_exceptions=True)
        finally:
            self._save()
        for outcome in filter(None, outcomes):
            raise outcome

    def _save(self) -> None:
        draft = self.file.with_name(f".{self.file.name}.new")
        try:
            text = json.dumps(self._wordings, indent=2, ensure_ascii=False, sort_keys=True)
            draft.write_text(f"{text}\n", encoding="utf-8")
            draft.replace(self.file)
        except OSError as error:
            raise InputError(f"the rephrased prompts can't be saved: {error.strerror}", self.file) from None


async def _ask(model: Model, task: Task, style: str, count: int, asking: ModelRequest) -> list[str]:
    instructions = _INSTRUCTIONS.format(style=STYLES[style])
    if exact := exact_parts(task.prompt):
        instructions += f" Copy these exactly: {', '.join(dict.fromkeys(exact))}"
    messages = [Message("system", instructions), Message("user", f"Rewrite this request:\n\n{task.prompt}")]
    wordings: list[str] = []
    for _ in range(count * _ATTEMPTS):
        reply = await model.complete(ModelRequest(tuple(messages), (), asking.temperature, asking.max_tokens))
        text = spoken(reply)
        if reply.cut_short or not text or text in (task.prompt, *wordings):
            note = "Write a different one."
        elif wrong := missing_from(text, task.prompt):
            note = f"That changed an id or a number: {', '.join(wrong)}. Write it again."
        else:
            wordings.append(text)
            note = "Write another, unlike the earlier ones."
        if len(wordings) == count:
            break
        messages += [Message("assistant", text or "..."), Message("user", note)]
    if not wordings:
        raise ServiceError(
            f"{model.name} wrote no rephrasing of task {task.id!r} that keeps its ids and amounts. "
            "Use another `rephraser`, or give the task `paraphrases` and use `rephrase: own`"
        )
    return wordings
