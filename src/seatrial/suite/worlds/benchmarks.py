"""Outside benchmarks, which bring their own tasks."""

import os
from pathlib import Path

from seatrial.core.errors import InputError, ModelError, unknown
from seatrial.core.model import Message, ModelRequest
from seatrial.core.world import outages
from seatrial.models.proxied import server_address
from seatrial.models.registry import connect
from seatrial.models.settings import ModelSettings
from seatrial.parsing.documents import Document
from seatrial.suite.spec.worlds import EnterpriseOpsSpec, GymSpec, Tau2Settings, Tau2Spec
from seatrial.suite.tasks.checking import TaskSet
from seatrial.worlds.enterpriseops.seeds import Seeds
from seatrial.worlds.enterpriseops.tasks import GymTask, read_gym_tasks, task_files
from seatrial.worlds.enterpriseops.verifiers import COMPARISONS, Judge
from seatrial.worlds.enterpriseops.world import GymWorld, world_name
from seatrial.worlds.tau2 import Llm, Tau2World
from seatrial.worlds.traits import Traits


def load_benchmark(spec: EnterpriseOpsSpec | Tau2Spec, written: Document, folder: Path) -> TaskSet:
    if isinstance(spec, Tau2Spec):
        return _load_tau2(spec.tau2, written.at("tau2"))
    return _load_enterpriseops(spec.enterpriseops, written.at("enterpriseops"), folder)


def _load_enterpriseops(spec: GymSpec, written: Document, folder: Path) -> TaskSet:
    try:
        files = task_files(spec.tasks, folder)
    except InputError as error:
        raise written.error(error.message, "tasks") from None
    entries = [entry for file in files for entry in read_gym_tasks(file, spec.collapse_names)]
    if not entries:
        raise written.error("these files hold no tasks", "tasks")
    used = {server.mcp_server_name for entry in entries for server in entry.source.gym_servers_config}
    for name in spec.servers.keys() - used:
        raise written.error(f"no task uses this server: {unknown('server', name, used)}", "servers", name)

    seeds = Seeds([folder.absolute() / Path(spec.seeds or ".").expanduser()])
    judge = None if spec.judge is None else _judge(spec.judge)
    found = TaskSet(files=set(files))
    worlds: dict[str, GymWorld] = {}
    for entry in entries:
        task = entry.task
        name = world_name(entry.source)
        if task.id in found.tasks:
            raise entry.written.error(f"duplicate task id {task.id!r}; each mode of the dataset needs its own suite")
        if judge is None and any((check.verifier or {})["type"] == "response_check" for check in task.checks):
            raise written.error(f"task {task.id!r} has a response_check, so add a `judge: {{model: provider/name}}`")
        world = worlds.get(name) or GymWorld(name, spec, seeds, judge)
        worlds[name] = world
        world.sources[task.id] = entry.source
        found.tasks[task.id] = task
        found.worlds[task.id] = world
    for world in worlds.values():
        world.notes = _notes(entries, spec)
    if any(getattr(spec, key) for key in Traits.model_fields) and not outages(worlds.values()):
        try:
            spec.check_names({name for world in worlds.values() for name in world.tools})
        except InputError as error:
            raise written.error(error.message) from None
    return found


def _notes(entries: list[GymTask], spec: GymSpec) -> list[str]:
    notes = []
    if shadowed := sum(entry.shadowed for entry in entries):
        tasks = sum(entry.shadowed > 0 for entry in entries)
        how = (
            "are left out, as upstream"
            if spec.collapse_names
            else "count here; `collapse_names: true` drops them as upstream does"
        )
        notes.append(f"In {tasks} of the tasks, {shadowed} checks share a name with a later one. They {how}.")
    if skipped := sum(entry.skipped for entry in entries):
        notes.append(f"Verifiers that name a server which their task doesn't have are skipped, as upstream: {skipped}.")
    for entry in entries:
        asked = {str((check.verifier or {}).get("comparison_type", "equals")) for check in entry.task.checks}
        for how in sorted(asked - COMPARISONS.keys()):
            notes.append(f"No agent can pass task {entry.task.id!r}: {unknown('comparison', how, COMPARISONS)}")
    return notes


def _judge(settings: ModelSettings) -> Judge:
    async def ask(question: str) -> str:
        model = connect(settings)  # its own connection, since a world outlives the event loops that use it
        try:
            request = ModelRequest([Message("user", question)], (), settings.temperature, settings.max_tokens)
            return (await model.complete(request)).text  # type: ignore[attr-defined,no-any-return]
        except ModelError as error:
            raise ModelError(f"the judge failed: {error}") from None
        finally:
            await model.aclose()

    return ask


def _load_tau2(spec: Tau2Settings, written: Document) -> TaskSet:
    if spec.user is False and spec.judge is None:
        raise written.error("with no simulated user, give `judge` a model, or false to leave NL assertions out")
    user = _as_llm(spec.user, written, "user") if spec.user else None
    judge = user
    if spec.judge is not None:
        judge = _as_llm(spec.judge, written, "judge") if spec.judge else None
    try:
        world = Tau2World(spec.domain, spec.split, user, judge)
    except InputError as error:
        raise written.error(error.message) from None
    return TaskSet({task.id: task for task in world.tasks}, {task.id: world for task in world.tasks})


def _as_llm(settings: ModelSettings, written: Document, key: str) -> Llm:
    if settings.api_key_env and not os.environ.get(settings.api_key_env):
        raise written.error(f"the environment variable {settings.api_key_env} isn't set", key, "api_key_env")
    args = {
        "temperature": settings.temperature or 0.0,
        "max_tokens": settings.max_tokens,
        "timeout": settings.timeout,
        "api_base": settings.base_url,
        "api_key": settings.api_key_env and os.environ[settings.api_key_env],
        "api_version": settings.api_version,
    }
    name = f"azure/{settings.model_name}" if settings.api_version else settings.model
    if settings.provider == "ollama":
        name = f"openai/{settings.model_name}"
        args["api_base"] = server_address(settings, "openai")
    if args["api_base"] and not args["api_key"] and not os.environ.get(f"{settings.provider.upper()}_API_KEY"):
        args["api_key"] = "none"  # a local server needs no key, but the client insists on one
    return Llm(name, {key: value for key, value in args.items() if value is not None})
