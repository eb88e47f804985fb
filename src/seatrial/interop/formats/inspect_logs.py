"""Inspect AI's logs, as `.eval` archives or `.json`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from seatrial.core.model import Usage
from seatrial.core.values import as_text
from seatrial.interop.formats import inspect_archive
from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.transcript import LoggedConversation, Role, status_of, text_of
from seatrial.parsing import cells

LISTS = ("samples",)

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ATTACHMENT = "attachment://"


class _InspectProblem(Struct):
    type: str = ""
    message: str = ""


class _InspectCall(Struct):
    function: str
    id: str | None = None
    arguments: Any = None


class _InspectMessage(Struct):
    role: Role
    content: Any = None
    tool_calls: list[_InspectCall] | None = None
    tool_call_id: str | list[str] | None = None
    error: _InspectProblem | None = None


class _Score(Struct):
    value: Any = None


class _InspectTokens(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    total_cost: float | None = None


class _InspectOutput(Struct):
    usage: _InspectTokens | None = None


class _InspectEvent(Struct):
    """The fields of span, step and model events that say whose a request was."""

    event: str
    id: str | None = None
    parent_id: str | None = None
    span_id: str | None = None
    type: str | None = None
    action: str | None = None
    model: str | None = None
    role: str | None = None
    cache: str | None = None
    output: _InspectOutput | None = None


class _InspectSample(Struct):
    id: int | str
    epoch: int = 1
    messages: list[_InspectMessage] = []
    output: dict[str, Any] | None = None
    scores: dict[str, _Score] | None = None
    model_usage: dict[str, _InspectTokens] | None = None
    events: list[dict[str, Any]] | None = None
    total_time: float | None = None
    error: _InspectProblem | None = None
    limit: _InspectProblem | None = None


class _Dataset(Struct):
    sample_ids: list[int | str] | None = None


class _InspectConfig(Struct):
    epochs: Annotated[int, Meta(le=10_000)] | None = None


class _Scorer(Struct):
    name: str


class _Eval(Struct):
    task: str
    model: str
    dataset: _Dataset = field(default_factory=_Dataset)
    config: _InspectConfig = field(default_factory=_InspectConfig)
    scorers: list[_Scorer] | None = None


class _Header(Struct):
    eval: _Eval
    status: str = "started"


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return isinstance((head or first).get("eval"), dict)


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    headers = {path: _header(path) for path in paths}
    several_tasks = len({header.eval.task for header in headers.values()}) > 1
    seen: set[tuple[str, str, str, int]] = set()

    def named(row: dict[str, Any], of: _Eval) -> dict[str, Any]:
        seen.add((of.model, of.task, str(row["task_id"]), row["trial"]))
        task_id = f"{of.task}/{row['task_id']}" if several_tasks else row["task_id"]
        return row | {"agent": of.model, "model": of.model, "tags": {"task": of.task}, "task_id": task_id}

    for path, header in headers.items():
        scoring = _Scoring(header, reading)
        for record in _samples(path):
            yield record.holding(named(_row(record, header.eval.model, scoring), header.eval))
    for path, header in headers.items():  # only now, since a retry's log may hold what an earlier one lacks
        if header.status != "success":
            reading.note(f"Logs whose status is {header.status!r}, so that samples may be missing")
            of = header.eval
            for sample, trial in product(of.dataset.sample_ids or (), range(of.config.epochs or 1)):
                if (of.model, of.task, str(sample), trial) not in seen:
                    yield reading.never_ran(path, named({"task_id": sample, "trial": trial}, of))


def _header(path: Path) -> _Header:
    if inspect_archive.is_archive(path):
        return inspect_archive.header(path).parse(_Header)
    record, entry = next(json_records(path, LISTS))
    return Record(entry.head or record.data, path).parse(_Header)


def _samples(path: Path) -> Iterator[Record]:
    if inspect_archive.is_archive(path):
        return inspect_archive.samples(path)
    return (record for record, entry in json_records(path, LISTS) if entry.under)


def _row(record: Record, model: str, scoring: "_Scoring") -> dict[str, Any]:
    if isinstance(attachments := record.data.get("attachments"), dict) and attachments:
        resolved = {
            key: _resolved(record.data[key], attachments) for key in ("messages", "output") if key in record.data
        }
        record = replace(record, data=record.data | resolved)
    sample = record.parse(_InspectSample)
    row = _transcript(sample.messages).row() | {
        "task_id": sample.id,
        "trial": sample.epoch - 1,
        "success": scoring.success(sample, record),
        "latency_s": sample.total_time,
    }
    row["answer"] = text_of((sample.output or {}).get("completion")) or row["answer"]
    if tokens := (sample.model_usage or {}).get(model):  # any other model is a grader's or a simulated user's
        row |= _spent(tokens, [event for event in _graders_requests(sample, record) if event.model == model])
    if sample.error and not row["success"]:
        row |= {"end": "errored" if row["success"] is None else "crashed", "error": sample.error.message}
    elif sample.limit and not row["success"]:
        end = "timed_out" if sample.limit.type in ("time", "working") else "out_of_budget"
        row |= {"end": end, "error": f"it reached Inspect's {sample.limit.type} limit"}
    return row


def _graders_requests(sample: _InspectSample, record: Record) -> Iterator[_InspectEvent]:
    """Those made inside a scorer's span, or in older logs its step, and those made in the role of grader."""
    scorers: set[str | None] = set()
    in_step = False
    for written in sample.events or ():
        if written.get("event") not in ("span_begin", "step", "model"):
            continue
        event = record.holding(written).parse(_InspectEvent)
        if event.event == "span_begin" and (event.type in ("scorers", "scorer") or event.parent_id in scorers):
            scorers.add(event.id)
        elif event.event == "step" and event.type == "scorer":
            in_step = event.action == "begin"
        elif event.event == "model" and (in_step or event.span_id in scorers or event.role == "grader"):
            yield event


def _spent(total: _InspectTokens, graders: list[_InspectEvent]) -> dict[str, Any]:
    """The sample's total for the model, less the graders' requests. One that Inspect's cache answered isn't in it."""
    theirs = [each.output.usage for each in graders if each.output and each.output.usage and each.cache != "read"]
    counts = zip(*map(_counts, [total, *theirs]), strict=True)
    usage = Usage(*(max(whole - sum(parts), 0) for whole, *parts in counts))
    costs = [each.total_cost for each in theirs if each.total_cost is not None]
    if total.total_cost is None or len(costs) < len(theirs):
        return {"usage": usage}
    return {"usage": usage, "cost": max(total.total_cost - sum(costs), 0)}


def _counts(tokens: _InspectTokens) -> tuple[int, int, int, int]:
    cached = tokens.input_tokens_cache_read or 0
    return tokens.input_tokens, cached, tokens.input_tokens_cache_write or 0, tokens.output_tokens


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith(_ATTACHMENT)
    return attachments.get(value.removeprefix(_ATTACHMENT), value) if is_reference else value


class _Scoring:
    """Which score means success in one log.

    Unless the user names one, it is the log's first scorer, which is Inspect's own headline. A sample that lacks that
    score is unscored, and is never judged by another scorer.
    """

    def __init__(self, header: _Header, reading: Reading) -> None:
        self._reading = reading
        self._declared = [scorer.name for scorer in header.eval.scorers or ()]
        self._first: str | None = None

    def success(self, sample: _InspectSample, record: Record) -> bool | None:
        scores = sample.scores or {}
        values: dict[str, Any] = {}
        for scorer in scores if self._reading.score is not None else self._headline(list(scores)):
            value = scores[scorer].value
            values |= (
                {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
            )
        if self._reading.score is None and len(values) < 2:
            name = next(iter(values), None)
        else:
            name = self._reading.choose_score(list(values), record)
        return None if name is None else self._reading.passes(_number(values[name], name, record), record)

    def _headline(self, scorers: list[str]) -> list[str]:
        if self._first is None and scorers:
            # A score's key is its scorer's name, without the package that the header may give.
            declared = [name if name in scorers else name.rpartition("/")[2] for name in self._declared]
            self._first = declared[0] if set(declared) & set(scorers) else scorers[0]
        if len(scorers) > 1:
            self._reading.note(f"Samples judged by the first of their scorers, {self._first!r} (--score names another)")
        return [scorer for scorer in scorers if scorer == self._first]


def _number(value: Any, name: str, record: Record) -> float:
    """NaN when it is unscored."""
    if value is None:
        return math.nan
    if isinstance(value, int | float):
        return float(min(value, 1e300))
    text = as_text(value).strip()
    number = _GRADES.get(text, cells.readings(text).get(".", cells.truth(text)))
    if number is None:
        raise record.error(f"the score {name!r} is {cells.shortened(text)!r}, which is neither a grade nor a number")
    return float(number)


def _transcript(messages: list[_InspectMessage]) -> LoggedConversation:
    transcript = LoggedConversation()
    for message in messages:
        if message.role == "user" and not message.tool_call_id:
            transcript.user(message.content)
        elif message.role == "assistant":
            transcript.agent(message.content)
            for call in message.tool_calls or ():
                transcript.call(call.id, call.function, call.arguments)
        elif message.role == "tool" and not isinstance(message.tool_call_id, list):
            if problem := message.error:
                transcript.result(message.tool_call_id, problem.message, status_of(problem.type, problem.message))
            else:
                transcript.result(message.tool_call_id, text_of(message.content))
    return transcript
