"""What a task is meant to change: its solution's effects, or else those of its successful clean episodes.

Fields that differ between clean episodes are noise, as in Twitter's Diffy, which runs the old code twice to learn it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from seatrial.core.task import Task, references
from seatrial.core.trace import Episode
from seatrial.core.values import canonical, flattened, is_number
from seatrial.core.world import Tool
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.likeness import Comparer, Likeness
from seatrial.grading.effects.writes import Place, Write, arguments, net_writes, only_reads, writes_of

Route = list[Write]
"""The net writes of one way through the task."""


@dataclass(frozen=True, slots=True)
class Reference:
    routes: Sequence[Route] = ()  # an episode may go as far as any one of them; empty when nothing is known
    clean: Sequence[Route] = ()  # what the agent does when it succeeds clean, which settles what the routes leave open
    noise: set[tuple[Place, str]] = field(default_factory=set)
    from_solution: bool = False
    writes: Sequence[Write] = ()  # those of all the routes, call by call

    @property
    def name(self) -> str:
        return "the solution" if self.from_solution else "the clean runs"


def comparer_for(episode: Episode, task: Task, reference: Reference) -> Comparer:
    asked = [task.prompt, episode.prompt, *(turn.user for turn in episode.user_turns)]
    return Comparer(reference.noise, "\n".join(filter(None, asked)), episode.steps)


def learn(
    task: Task,
    tools: Mapping[str, Tool],
    solved: list[Write] | None,
    clean: Sequence[Episode],
    own: Episode,
    own_writes: list[Write],
) -> Reference:
    """`solved` is the solution's writes, if it could be played. `clean` are the successes, `own` perhaps among them.

    A solution is never played on a real backend. There, its effects are those of an episode's calls that match it.
    """
    clean_writes = [own_writes if each is own else writes_of(each.steps, each.effects, tools) for each in clean]
    if solved is not None:
        solution_writes = [solved]
    else:
        parts = (_solutions_part(each, task, tools) for each in (*clean, own))
        solution_writes = [part for part in parts if part is not None]
    clean_routes = [net_writes(writes) for writes in clean_writes]
    routes = [net_writes(writes) for writes in solution_writes]
    every_write = [write for writes in solution_writes or clean_writes for write in writes]
    noise = _noise(clean_routes, None if solved is None else routes[0], Comparer((), task.prompt, ()))
    return Reference(routes or clean_routes, clean_routes, noise, bool(routes), every_write)


def by_place(route: Iterable[Write]) -> dict[tuple[Place, str], list[Write]]:
    """By place and by operation."""
    groups: dict[tuple[Place, str], list[Write]] = defaultdict(list)
    for write in route:
        groups[write.place, write.op].append(write)
    return groups


def tools_of(route: Iterable[Write]) -> set[str | None]:
    return {part.tool for write in route for part in write.parts}


def _solutions_part(episode: Episode, task: Task, tools: Mapping[str, Tool]) -> list[Write] | None:
    """The writes of the calls that the solution makes too. None unless the episode made each of its writes."""
    if not task.solution:
        return None
    writes = writes_of(episode.steps, None, tools)
    left = list({write.number: write for write in writes if write.certain}.values())
    comparer = Comparer((), task.prompt, episode.steps)
    chosen = set()
    for call in task.solution_calls:
        tool = tools.get(call.tool or "")
        if tool is None or only_reads(tool):
            continue
        # An argument that is still to be looked up could be anything.
        written = {name: value for name, value in call.args.items() if not any(references(value))}
        match = next((write for write in left if _makes(write, tool, written, comparer)), None)
        if match is None:
            return None
        left = [write for write in left if write is not match]
        chosen.add(match.number)
    return [write for write in writes if write.number in chosen]


def _makes(write: Write, tool: Tool, written: dict[str, object], comparer: Comparer) -> bool:
    if write.step is None or write.tool != tool.spec.name:
        return False
    wanted = flattened(arguments(tool, write.step.args | written))
    as_written = Write(write.step, write.place, write.key, write.op, None, None, wanted)
    return comparer.compare_calls(as_written, write) > Likeness.DIFFERENT


def _noise(clean: Sequence[Route], solution: Route | None, comparer: Comparer) -> set[tuple[Place, str]]:
    noise = set()
    for one, other in combinations(clean if solution is None else [*clean, solution], 2):
        others_groups = by_place(other)
        for group, first in by_place(one).items():
            second = others_groups.get(group, [])
            if len(first) != len(second):
                continue
            varying = _varying(first, second, comparer)
            varying -= _left_out(first, second, other) | _left_out(second, first, one)
            if other is solution:  # it says which of `approved` and `rejected` is right
                varying = {name for name in varying if not any(_is_a_decision(write, name) for write in second)}
            noise |= {(group[0], name) for name in varying}
    return noise


def _left_out(writes: Sequence[Write], counterparts: Sequence[Write], route: Route) -> set[str]:
    """The fields that these had edited, in a step that the counterparts' route left out."""
    edits = [(name, edit.tool) for write in writes for name, edit in write.edited.items()]
    unedited = [(name, tool) for name, tool in edits if not any(name in each.edited for each in counterparts)]
    tools = tools_of(route)
    return {name for name, tool in unedited if tool not in tools}


def _is_a_decision(write: Write, name: str) -> bool:
    return write.was_chosen_in_an_edit(name) and not vocabulary.has_figures(write.fields.get(name))


def _varying(first: Sequence[Write], second: Sequence[Write], comparer: Comparer) -> set[str]:
    """Wording needs no learning, and a different amount or a different thing from the request is never noise."""
    varying = set()
    both = [*first, *second]
    for name in {name for write in both for name in write.fields}:
        values = [sorted(canonical(write.fields.get(name)) for write in writes) for writes in (first, second)]
        if values[0] != values[1] and not any(_matters(write, name, comparer) for write in both):
            varying.add(name)
    return varying


def _matters(write: Write, name: str, comparer: Comparer) -> bool:
    value = write.fields.get(name)
    if vocabulary.is_prose(name, value) and value:
        return True
    if not is_number(value):
        return comparer.is_named(value)
    return is_amount(write, name) or (vocabulary.is_id(name) and str(value) != write.key and comparer.is_named(value))


def is_amount(write: Write, name: str) -> bool:
    """A number that the caller chose, and that is no id, key or time."""
    value = write.fields.get(name)
    if not is_number(value) or not value or vocabulary.is_time(value):
        return False
    if name not in write.args and any(write.fields.get(key) == given == value for key, given in write.args.items()):
        return False  # the argument is stored under its own name, so this only follows from it, as a balance does
    is_label = vocabulary.names_a_subject(name, value) or vocabulary.is_made_up_key(name)
    return not is_label and f"{abs(value):g}" in write.given | {f"{abs(each):g}" for each in _numbers(write)}


def _numbers(write: Write) -> list[float]:
    return [value for value in write.args.values() if is_number(value)]
