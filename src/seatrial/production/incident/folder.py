"""Picks the incident out of a log, and writes its suite."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from seatrial.core.errors import InputError, unknown
from seatrial.core.text import first_of
from seatrial.core.trace import Episode, Step
from seatrial.core.values import json_copy
from seatrial.interop.importing.duplicates import find_duplicates
from seatrial.interop.importing.importer import check_writes
from seatrial.parsing.yaml_text import to_yaml
from seatrial.production.incident.draft import draft, met_error
from seatrial.production.incident.masking import Masker

_WORLD = '''"""The tools as they answered during the incident."""

from pathlib import Path

from seatrial import RecordedWorld

world = RecordedWorld("incident", Path(__file__).with_name("recording.yaml"))
'''
_HEADER = """\
# A draft from one production trace. Before you keep it:
# - Make the checks say what should have happened. These only repeat the calls that were made.
# - Read both YAML files for personal data that masking couldn't know of.
"""
_STAND_IN = "# - Put your own agent under `agents`. The one here is a scripted stand-in.\n"


def choose(episodes: Iterable[Episode], wanted: str | None, writes: Sequence[str], log: Path) -> Episode:
    """The episode with this id, or else the log's only failure."""
    names: list[str] = []
    first: Episode | None = None
    failures: list[Episode] = []
    for episode in episodes:
        if wanted is not None and wanted in (episode.episode_id, episode.episode_id.upper()):
            return episode
        first = first or episode
        names += [episode.episode_id][: 2000 - len(names)]
        if writes:
            find_duplicates(episode, writes)
        met_errors = episode.success is None and any(map(met_error, episode.steps))
        if len(failures) <= 10 and (episode.success is False or episode.violations or met_errors):
            failures.append(episode)
    if wanted is not None:
        raise InputError(unknown("episode", wanted, names), log)
    if len(failures) == 1 or (first is not None and len(names) == 1):
        return next(iter(failures), first)  # type: ignore[return-value]
    listed = first_of([each.episode_id for each in failures], 10)
    raise InputError(f"name the episode after the log. {f'These failed: {listed}' if failures else 'None failed'}", log)


def write_incident(
    episode: Episode, out: Path, fields: Sequence[str], writes: Sequence[str], agent: str | None
) -> list[str]:
    """Returns what the user should know."""
    if not episode.prompt:
        raise InputError("the episode has no prompt. A trace needs gen_ai.input.messages, or use --map prompt=NAME")
    tools = {step.tool for step in episode.steps}
    if not tools:
        raise InputError("the episode called no tool, so there is nothing to record")
    check_writes(writes, tools)
    masker = Masker(fields)
    said, steps = _masked(episode, masker)
    made = draft(steps, episode.step_times, writes)
    task = {"id": "incident", "prompt": said[0], **({"user": said[1:]} if said[1:] else {})}
    suite = {
        "name": "incident",
        "world": "world.py:world",
        "agents": {"agent": {"python": _from(out, agent)}} if agent else {"stand-in": {"model": "scripted/retry"}},
        **({"conditions": {"incident": {"faults": made.faults}}} if made.faults else {}),
        "tasks": [task | {"checks": made.checks, "solution": made.solution}],
    }
    header = _HEADER + ("" if agent else _STAND_IN)
    _write(out, {"suite.yaml": header + to_yaml(suite), "recording.yaml": to_yaml(made.recording), "world.py": _WORLD})

    masked = ", ".join(f"{label} ({count})" for label, count in masker.counts.items()) or "nothing"
    notes = [f"Masked: {masked}.", *dict.fromkeys(made.guesses)]
    notes += [f"--mask {each}: the episode has no such field." for each in fields if each not in masker.fields_met]
    if not any("writes" in tool for tool in made.recording.values()):
        notes.append("No tool is known to write, so duplicates can't be found. Name them with --writes.")
    return notes


def _masked(episode: Episode, masker: Masker) -> tuple[list[str], list[Step]]:
    """All that the draft is made from: what the user said, and each step's arguments and replies."""
    said = [episode.prompt, *(turn.user for turn in episode.user_turns if turn.user)]
    contents = [[step.args, step.result, step.shown] for step in episode.steps]
    masked_said, contents = masker.mask(json_copy([said, contents]))
    return masked_said, [
        msgspec.structs.replace(step, args=args, result=result, shown=shown)
        for step, (args, result, shown) in zip(episode.steps, contents, strict=True)
    ]


def _from(folder: Path, reference: str) -> str:
    """A suite's paths are relative to the suite."""
    file, colon, name = reference.rpartition(":")
    if not colon or (file.endswith(".py") and not Path(file).is_file()):
        raise InputError(f"--agent takes file.py:function or package.module:function; {reference!r} isn't there")
    return f"{os.path.relpath(file, folder)}:{name}" if file.endswith(".py") else reference


def _write(out: Path, files: dict[str, str]) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any((out / name).exists() for name in files):
            raise InputError("already holds a suite, and nothing is ever overwritten. Choose another --out", out)
        for name, text in files.items():
            (out / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}. Choose another --out", out) from None
