"""Which of a suite's tasks are run, and which tools each one offers."""

from collections.abc import Iterable
from random import Random

from seatrial.core.contract import TO_A_PERSON
from seatrial.core.task import Task
from seatrial.core.values import digest
from seatrial.core.world import Source

STRATA = ("gym", "difficulty", "workflow")


def sample(tasks: Iterable[Task], size: int, seed: int) -> list[Task]:
    """Evenly spaced picks from the tasks in order of their strata, returned in their own order.

    Every task has the same chance, and each gym, and each difficulty within it, gets its share to within one task.
    """
    given = list(tasks)
    ranked = sorted(given, key=lambda task: ([str(task.tags.get(tag, "")) for tag in STRATA], digest([seed, task.id])))
    start = Random(f"sample {seed}").randrange(len(ranked))
    chosen = {ranked[(start + pick * len(ranked)) // size].id for pick in range(size)}
    return [task for task in given if task.id in chosen]


def narrowed(task: Task, world: Source, distractors: int, seed: int) -> Task:
    """The task with only the tools that it needs, and some others. More distractors only add to the same ones."""
    needed = {step.tool for step in task.solution} | {step.verify.tool for step in task.solution if step.verify}
    needed |= {check.called for check in task.checks}  # a tool that it must not call has to be there to resist
    on_offer = [name for name, tool in world.tools.items() if not tool.hidden and name in (task.tools or world.tools)]
    # A way to a person that was offered only where it is the answer would give the answer away.
    needed |= {name for name in on_offer if world.tools[name].renews_access or name in TO_A_PERSON}
    others = sorted(set(on_offer) - needed, key=lambda name: digest([seed, task.id, name]))
    kept = needed | set(others[:distractors])
    return task.model_copy(update={"tools": [name for name in on_offer if name in kept]})
