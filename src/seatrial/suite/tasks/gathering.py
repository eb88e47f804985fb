"""The tasks that a suite runs: written or generated, then sampled, each with its world and its tools."""

from dataclasses import replace
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.gyms import CODE_GYMS, GYMS, load_gym
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.schema import Distractors, SuiteSpec
from seatrial.suite.spec.worlds import EnterpriseOpsSpec, Tau2Spec
from seatrial.suite.tasks.checking import TaskSet, load_tasks
from seatrial.suite.tasks.sampling import narrowed, sample
from seatrial.suite.validate import with_code_executor
from seatrial.suite.worlds.benchmarks import load_benchmark
from seatrial.suite.worlds.loading import load_world


def gather_tasks(spec: SuiteSpec, written: Document, folder: Path, code: Code) -> TaskSet:
    world = written.at("world")
    if isinstance(spec.world, EnterpriseOpsSpec | Tau2Spec):
        if spec.tasks is not None:
            raise written.error("this benchmark brings its own tasks; narrow them with `sample` or --task", "tasks")
        found = load_benchmark(spec.world, world, folder)
    elif isinstance(world.data, str) and world.data.startswith("gym:") and not _is_own_module(world.data, folder):
        found = _from_gyms(spec, written, folder, code)
    elif isinstance(world.data, str) and isinstance(scenarios := code.named(world), Scenarios):
        found = _from_workflows(scenarios, spec, written, folder, code)
    else:
        found = load_tasks(written.at("tasks"), load_world(spec.world, world, folder, code), folder, code)
    if "generate" in spec.model_fields_set and (spec.tasks is not None or not found.generators):
        raise written.error("`generate` needs a gym or a Scenarios as the `world`, and no `tasks`", "generate")
    found = _with_tools(sampled(found, spec, written), spec, written)
    return with_code_executor(found, spec.code_executor, written)


def _is_own_module(reference: str, folder: Path) -> bool:
    """`gym:world` may mean the name `world` in the user's gym.py."""
    return reference.removeprefix("gym:").strip() not in (*GYMS, *CODE_GYMS, "all") and (folder / "gym.py").is_file()


def _from_gyms(spec: SuiteSpec, written: Document, folder: Path, code: Code) -> TaskSet:
    name = written.data["world"].removeprefix("gym:").strip()
    try:
        gyms = {each: load_gym(each) for each in (GYMS if name == "all" else [name])}
    except InputError as error:
        raise written.error(str(error), "world") from None
    if spec.tasks is None:  # Seatrial's own tests prove these, so they needn't be checked again in every worker
        found = TaskSet()
        for gym in gyms.values():
            for task in gym.tasks(spec.generate.seed, spec.generate.per_workflow):
                found.tasks[task.id] = task
                found.worlds[task.id] = gym.world
    else:
        default = gyms["hybrid" if name == "all" else name].world
        found = load_tasks(written.at("tasks"), default, folder, code, {each: gym.world for each, gym in gyms.items()})
    return _made_by(found, *gyms.values())


def _from_workflows(scenarios: Scenarios, spec: SuiteSpec, written: Document, folder: Path, code: Code) -> TaskSet:
    tasks = written.at("tasks")
    if spec.tasks is None:
        if not scenarios.workflows:
            raise written.error(f"{written.data['world']} has no workflows, and the suite has no `tasks`", "world")
        made = scenarios.tasks(spec.generate.seed, spec.generate.per_workflow)
        tasks = replace(written.at("world"), data=[task.written() for task in made])
    return _made_by(load_tasks(tasks, scenarios.world, folder, code), scenarios)


def _made_by(found: TaskSet, *generators: Scenarios) -> TaskSet:
    """A task that was written for a generator's world follows its policy too, unless it has a `system` of its own."""
    by_world = {id(each.world): each for each in generators}
    for name, task in found.tasks.items():
        generator = by_world[id(found.worlds[name])]
        found.generators[name] = generator
        if task.system is None and generator.system is not None:
            found.tasks[name] = task.model_copy(update={"system": generator.system})
    return found


def sampled(found: TaskSet, spec: SuiteSpec, written: Document) -> TaskSet:
    if spec.sample is None:
        return found
    if spec.sample > len(found.tasks):
        raise written.error(f"`sample` is {spec.sample}, but there are only {len(found.tasks)} tasks", "sample")
    tasks = {task.id: task for task in sample(found.tasks.values(), spec.sample, spec.seed)}
    return replace(found, tasks=tasks, worlds={name: found.worlds[name] for name in tasks})


def _with_tools(found: TaskSet, spec: SuiteSpec, written: Document) -> TaskSet:
    if spec.offer == "all":
        return found
    distractors = spec.offer.distractors if isinstance(spec.offer, Distractors) else 0
    for name, task in found.tasks.items():
        if not task.solution:
            raise written.error(f"a task's `solution` says which tools it needs, and task {name!r} has none", "offer")
        found.tasks[name] = narrowed(task, found.worlds[name], distractors, spec.seed)
    return found
