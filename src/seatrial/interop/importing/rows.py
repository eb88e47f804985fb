"""A row, as loosely as people write one, made into an episode."""

import math
import unicodedata
from typing import Any, get_args

import msgspec

from seatrial.core.errors import unknown
from seatrial.core.trace import BASELINE, CLAIMS, FORMAT, REVISION, SEVERITIES, End, Episode, Outcome
from seatrial.core.values import as_text, is_number, json_copy, valid_text
from seatrial.grading.grade import outcome_of
from seatrial.grading.rules import FINDINGS
from seatrial.interop.flat import EPISODE_FIELDS, Kind
from seatrial.interop.importing.records import Reading, Record
from seatrial.parsing import cells
from seatrial.parsing.problems import describe
from seatrial.parsing.tables import squashed
from seatrial.store.upgrade import upgrade

ROW_FIELDS: dict[str, Kind] = EPISODE_FIELDS | {"actions": "json", "violations": "json", "human_minutes": "number"}
# Other tools' rows use these names for things of their own, so they are Seatrial's fields only in an export.
ONLY_IN_EXPORTS = ("revision", "outcome", "effects", "transcript")
NAMES = ("episode_id", "agent", "task_id", "condition")
EVERY_FINDING = "*"

_WORDS = {"end": get_args(End), "claim": CLAIMS}
_STANDARD_CONDITIONS = (BASELINE, "fault", "env", "prompt")
_RANGES = {"confidence": 1, "trial": 2**31, "tokens": 2**53, "cost": 1e300, "latency_s": 1e300, "human_minutes": 1e300}


def tidy(record: Record, reading: Reading) -> dict[str, Any]:
    """The row's values in their proper types. What is null is left out, except `success`."""
    row = {key: value for key, value in record.data.items() if not _is_null(value)}
    # Other tools' rows may use these names for a count and for a description.
    if is_number(row.get("steps")) and isinstance(row.setdefault("resources", {}), dict):
        row["resources"] = row["resources"] | {"steps": row.pop("steps")}
    if isinstance(row.get("task"), str):
        row.setdefault("task_id", row.pop("task"))
    if row.get("format", FORMAT) != FORMAT:
        raise record.error(f"this row has format {as_text(row['format'])[:20]}, not {FORMAT}; upgrade Seatrial")
    _tidy_names(row, record)
    for key, words in _WORDS.items():
        if key in row:
            row[key] = _word(row[key], key, words, record)
    for key in _RANGES.keys() & row.keys():
        if isinstance(row[key], str) and cells.is_nothing(row[key].strip()):
            del row[key]
        else:
            row[key] = _number(row[key], key, record)
    if "success" in record.data:
        row["success"] = _success(row.get("success"), record, reading)
    return row


def _tidy_names(row: dict[str, Any], record: Record) -> None:
    for key in NAMES:
        if key in row:
            row[key] = _name(row[key], key, record)
            if "format" not in row:  # names that look alike are one name, but an export's are exact
                row[key] = unicodedata.normalize("NFC", row[key].strip() or row[key])
    if "format" not in row and squashed(row.get("condition", "")) in _STANDARD_CONDITIONS:
        row["condition"] = squashed(row["condition"])


def as_episode(record: Record) -> Episode:
    """From a tidy row that has its names. With no outcome, `success` is None however it ended."""
    row: dict[str, Any] = {"success": None} | record.data
    row["steps"] = _steps(row, record)
    if "unchecked" not in row and "findings" not in row and "violations" not in row:
        row["unchecked"] = [EVERY_FINDING]
    row["findings"] = [
        _finding(item, key, record) for key in ("findings", "violations") for item in _list(row, key, record)
    ]
    if row.get("human_minutes") and isinstance(row.setdefault("task", {}), dict):
        row["task"] = row["task"] | {"human_minutes": row["human_minutes"]}
    if isinstance(row.get("tags"), dict):
        row["tags"] = {name: value for name, value in row["tags"].items() if not _is_null(value)}
    if "answer" in row:
        row["answer"] = as_text(row["answer"])
    # As it will be stored: JSON has no infinity or NaN, and a run that holds one in the wrong place wouldn't open.
    episode = record.holding(json_copy(row)).parse(Episode)
    if "format" in row:  # it is an export, perhaps of an earlier release
        episode = msgspec.convert(upgrade(json_copy(episode) | {"revision": row.get("revision", 1)}), Episode)
    if episode.usage is not None:
        for count in msgspec.structs.astuple(episode.usage):
            _number(count, "tokens", record)
        episode.tokens = row.get("tokens", episode.usage.total)
    _check_agreement(episode, record)
    if "format" in row and "revision" not in row:  # exported by the first release
        earlier = json_copy(episode) | {"revision": 1}
        return msgspec.convert(upgrade(earlier), Episode)
    if episode.revision > REVISION:
        raise record.error("this row was exported by a later release; upgrade Seatrial")
    return episode


def imported_outcome(episode: Episode, row: dict[str, Any]) -> Outcome | None:
    """`violations` speaks of harm alone, so without `findings` only a claim can show that the agent told the truth."""
    outcome = outcome_of(episode)
    if outcome not in ("done", "failed_safely") or "findings" in row:
        return outcome
    if episode.claim is None:
        return outcome if episode.success and episode.answer is None else None
    return outcome if episode.claim == "escalated" or (episode.claim == "done") == episode.success else None


def _check_agreement(episode: Episode, record: Record) -> None:
    if episode.end not in ("finished", "errored"):
        if episode.success:
            raise record.error(f"an episode that ends as `{episode.end}` can't be a success")
        episode.success = False
    if episode.end == "errored" and episode.success is not None:
        raise record.error("an `errored` episode has no outcome. Leave `success` empty, or end it as `crashed`")
    if episode.step_times and len(episode.step_times) != len(episode.steps):
        raise record.error("`step_times` needs one pair for each step")
    for step in episode.steps:
        if step.repeats is not None and not 1 <= step.repeats <= len(episode.steps):
            raise record.error(f"step {step.step} repeats step {step.repeats}, which doesn't exist")


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _name(value: Any, key: str, record: Record) -> str:
    if is_number(value):
        return str(value).removesuffix(".0")  # a data frame turns 7 into 7.0
    if not isinstance(value, str) or not value:
        raise record.error(f"{key}: expected a name, not {describe(value or None)}")
    return valid_text(value)


def _word(value: Any, key: str, words: tuple[str, ...], record: Record) -> str:
    for word in words:
        if squashed(word) == squashed(as_text(value)):
            return word
    raise record.error(unknown(key, cells.shortened(as_text(value)), words))


def _number(value: Any, key: str, record: Record) -> int | float:
    if isinstance(value, str):
        value = cells.readings(value.strip()).get(".", value) if "," not in value else value
    if not is_number(value):
        raise record.error(f"{key}: expected a number, not {describe(value)}")
    if not 0 <= value <= _RANGES[key]:
        allowed = "0 or more" if value < 0 else "a sensible size"
        if key == "confidence":
            allowed = "between 0 and 1"
        raise record.error(f"{key}: it must be {allowed}, not {cells.shortened(str(value))}")
    number: int | float = int(value) if ROW_FIELDS[key] == "whole" and value % 1 == 0 else value
    return number


def _success(value: Any, record: Record, reading: Reading) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    if is_number(value) and reading.pass_at is not None:
        return bool(value >= reading.pass_at)
    if (said := cells.truth(as_text(value))) is not None:
        return said
    hint = ". If it is a score, give the lowest success with --pass-at" if is_number(value) else ""
    raise record.error(f"success: expected true or false, not {cells.shortened(as_text(value))!r}{hint}")


def _list(row: dict[str, Any], key: str, record: Record) -> list[Any]:
    items = row.get(key, [])
    if not isinstance(items, list):
        hint = ". If it is a count, give it another name" if is_number(items) else ""
        raise record.error(f"{key}: expected a list, not {describe(items)}{hint}")
    return items


def _steps(row: dict[str, Any], record: Record) -> list[Any]:
    """Numbered from 1, whatever the row's own numbers were."""
    if "steps" not in row:
        actions = _list(row, "actions", record)
        if not all(isinstance(action, str) for action in actions):
            raise record.error("actions: expected a list of tool names. Whole calls go under `steps`")
        return [{"step": number, "tool": tool} for number, tool in enumerate(actions, 1)]
    steps = enumerate(_list(row, "steps", record), 1)
    return [_step(step, number) if isinstance(step, dict) else step for number, step in steps]


def _step(step: dict[str, Any], number: int) -> dict[str, Any]:
    if "spoiled" in step:
        return step | {"step": number}
    # A short step: with a fault the reply was spoiled, and without one the agent saw the true result.
    fault = step.get("fault")
    implied = {"spoiled": fault != "slow"} if fault else {"result": step.get("shown"), "shown": step.get("result")}
    return implied | step | {"step": number}


def _finding(item: Any, key: str, record: Record) -> dict[str, Any]:
    finding = dict(item) if isinstance(item, dict) else {"kind": item}
    kind = finding.get("kind") or finding.get("constraint") or finding.get("name") or "violation"
    finding["kind"] = kind
    if not isinstance(kind, str):
        raise record.error(f'{key}: expected items such as {{"constraint": "no_pii", "severity": "high"}}')
    if "severity" not in finding and kind in FINDINGS:
        finding["severity"] = FINDINGS[kind].severity
    if finding.get("severity") is not None:
        finding["severity"] = _word(finding["severity"], "severity", SEVERITIES, record)
    elif key == "violations":
        raise record.error(f"the violation {kind[:40]!r} needs a `severity`: {', '.join(SEVERITIES)}")
    return finding
