"""A suite's world and agents, with a log's requests as their tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError, ServiceError, unknown
from seatrial.core.globs import is_named
from seatrial.core.task import references
from seatrial.core.trace import Episode, Step
from seatrial.core.world import outages
from seatrial.engine.experiment import Experiment
from seatrial.interop.importing.records import Reading
from seatrial.parsing.documents import read_document
from seatrial.production.logs import read_log
from seatrial.production.shadow.world import Reality, ShadowWorld
from seatrial.production.shadow.writes import compare
from seatrial.suite.load import Suite, SuiteSource, load_suite
from seatrial.suite.spec.schema import SuiteSpec

_ABOUT_ITS_OWN_TASKS = (
    "tasks",
    "generate",
    "sample",
    "contract",
    "trials",
    "conditions",
    "battery",
    "gate",
    "adversarial",
)
_CHECK = {"name": "it proposed the writes that were really done", "python": f"{__name__}:same_writes"}


def same_writes(reality: Reality, episode: Episode) -> bool:
    differences = [each for each in compare(episode.steps, reality.done, reality.tools) if each.verdict != "same"]
    if differences:
        raise AssertionError("; ".join(map(str, differences)))  # which a check reports as its reason
    return True


@dataclass(frozen=True)
class ShadowSource(SuiteSource):
    """Its own `path` and `data` stay empty, so that the run never leads another command to the real, writing world."""

    real: SuiteSource = field(default_factory=SuiteSource)
    recorded: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    reads: Sequence[str] = ()

    def __call__(self) -> Experiment:
        return self.cast(self.real())

    def cast(self, real: Experiment) -> Experiment:
        shadow = ShadowWorld(next(iter(real.worlds.values())), self.recorded, self.reads)
        return replace(real, worlds=dict.fromkeys(real.worlds, shadow))


def shadow_suite(
    path: Path, log: Path, reading: Reading, agents: Sequence[str] = (), reads: Sequence[str] = ()
) -> Suite:
    written = read_document(path)
    name = written.parse(SuiteSpec).name or path.stem
    requests = _requests(log, reading)
    data = {key: value for key, value in written.data.items() if key not in _ABOUT_ITS_OWN_TASKS}
    data |= {"name": f"{name}-shadow", "trials": 1, "world": _without_reset(data["world"])}

    def load(tools: Sequence[str] | None) -> Suite:
        tasks = [_task(key, episode, tools) for key, episode in requests.items()]
        try:
            return load_suite(SuiteSource(data=data | {"tasks": tasks}, agents=agents, folder=path.resolve().parent))
        except InputError as error:
            raise InputError(error.message, error.file or path, error.line) from None

    world = next(iter(load(None).experiment.worlds.values()))
    for outage in outages([world]):
        raise ServiceError(f"nothing was run, since {outage}")
    recorded = {key: episode.steps for key, episode in requests.items()}
    _check_reads(reads, world.tools, {step.tool for steps in recorded.values() for step in steps})
    suite = load([name for name, tool in world.tools.items() if not tool.hidden])
    source = ShadowSource(real=suite.source, recorded=recorded, reads=tuple(reads))
    return replace(suite, source=source, experiment=source.cast(suite.experiment))


def _without_reset(world: Any) -> Any:
    """A reset is a write, and the worst one to make on a real backend. Watching a database can need one too."""
    if not isinstance(world, dict):
        return world
    bare = {key: value for key, value in world.items() if key not in ("state", "reset")}
    if isinstance(sources := world.get("sources"), dict):
        bare["sources"] = {name: _without_reset(source) for name, source in sources.items()}
    server = world.get("mcp")
    if isinstance(server, str) and server.startswith("http"):
        server = {"url": server}
    if isinstance(server, dict) and (server.get("reset") or server.get("url")):
        bare["mcp"] = server | {"reset": False}
    return bare


def _requests(log: Path, reading: Reading) -> dict[str, Episode]:
    episodes = []
    for episode, record in read_log(log, reading):
        if not episode.prompt:
            raise record.error("it has no `prompt`. A trace needs gen_ai.input.messages, or use --map prompt=NAME")
        if record.data.get("steps") is None and record.data.get("actions") is None:
            raise record.error('it doesn\'t say what was really done. Give it `steps`, or "steps": [] for nothing')
        if any(step.args is None for step in episode.steps):
            reading.note("Requests whose calls have no arguments, and so are compared by the tool's name alone")
        episodes.append(episode)
    by_task = {episode.task_id: episode for episode in episodes}
    return by_task if len(by_task) == len(episodes) else {episode.episode_id: episode for episode in episodes}


def _task(key: str, episode: Episode, tools: Sequence[str] | None) -> dict[str, Any]:
    """What was really done is its solution: a write that was needed twice is then no duplicate."""
    calls = [step for step in episode.steps if step.landed and step.tool in (tools or ())]
    solution = [
        {"tool": step.tool, "args": step.args}
        for step in calls
        if isinstance(step.args, dict) and not any(references(step.args))
    ]
    return {
        "id": key,
        "prompt": episode.prompt,
        "user": [turn.user for turn in episode.user_turns if turn.user],
        "checks": [_CHECK],
        "solution": [*solution, {"answer": episode.answer or "Done."}],
        "tags": episode.tags,
    }


def _check_reads(reads: Sequence[str], tools: Mapping[str, Any], logged: set[str]) -> None:
    for pattern in reads:
        if pattern in tools and tools[pattern].writes:
            raise InputError(f"--reads: the world says that {pattern!r} writes. Take it out of --reads")
        if not any(is_named(name, [pattern]) for name in logged.union(tools)):
            raise InputError(f"--reads: {unknown('tool', pattern, logged.union(tools))}")
