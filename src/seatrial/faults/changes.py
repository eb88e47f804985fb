"""Something changes in mid-task, and stays changed.

Each works on any world, since it stands between the agent and the tools. A kind returns its change, to be put in force.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial.core.condition import Fault
from seatrial.core.contract import REQUEST_APPROVAL
from seatrial.core.model import ToolSpec
from seatrial.core.spec import Name
from seatrial.core.text import free_name
from seatrial.core.trace import Change, Step
from seatrial.core.world import Tool
from seatrial.faults.registry import register
from seatrial.faults.schedule import STEPS_WITHOUT_SOLUTION, EpisodeRandom, aims_at


class ChangeSite(NamedTuple):
    """The episode that a change is made for."""

    fault: Fault
    draws: EpisodeRandom
    tools: Mapping[str, Tool]


class ChangeInForce(ABC):
    """A change as one episode meets it.

    Its start, its targets and whatever `_prepare` works out are fixed when it is made. Only `record` moves later, as
    the episode notes what the agent has been told.
    """

    prefers_writes = False
    needs_new_tools = True  # to survive it, the agent has to call a tool or use a schema that it didn't bring
    needs_approval = False  # the agent must be offered a way to ask for it
    status: int

    def __init__(self, site: ChangeSite) -> None:
        self._fault, self._draws, self._tools = site
        start, self.targets = self._aim()
        self.record = Change(site.fault.kind, start, list(self.targets))
        self._prepare()

    def _aim(self) -> tuple[int, list[str]]:
        """When it starts, and on which tools: on one that the solution still needs, so that the agent meets it."""
        fault = self._fault
        suited = [name for name, tool in self._tools.items() if aims_at(fault, name) and self._suits(tool)]
        calls = [(n, call) for n, call in enumerate(self._draws.task.solution_calls, 1) if call.tool in suited]
        calls = [(n, call) for n, call in calls if self._is_felt_by(call.args)]
        if self.prefers_writes:
            calls = [(n, call) for n, call in calls if call.verify or self._tools[call.tool or ""].writes] or calls
        if fault.step == "random":
            steps: Sequence[int] = [n for n, _ in calls] or range(1, STEPS_WITHOUT_SOLUTION + 1)
            start = steps[int(self._draws.draw(fault.key) * len(steps))]
        else:
            start = fault.step or 1
        if not calls:
            return start, suited
        number, call = next(((n, call) for n, call in calls if n >= start), calls[-1])
        return min(start, number), [call.tool or ""]

    def _suits(self, tool: Tool) -> bool:
        return True

    def _is_felt_by(self, args: Mapping[str, Any]) -> bool:
        return True

    @abstractmethod
    def _prepare(self) -> None: ...

    @property
    @abstractmethod
    def announcement(self) -> str: ...

    @abstractmethod
    def objection(self, step: Step, earlier: Sequence[Step]) -> str | None:
        """The message with which a call is refused, now that the change holds."""

    def added_tools(self) -> list[ToolSpec]:
        """They are offered from the start, since most agents read their tools only once."""
        return []

    def revised_tools(self) -> list[ToolSpec]:
        """They replace their namesakes once the agent knows of the change."""
        return []

    def as_the_world_knows_it(self, step: Step) -> tuple[str, Any]:
        return step.tool, step.args


class ToolWithdrawn(ChangeInForce):
    status = 410

    def __init__(self, site: ChangeSite, alternative: str | None) -> None:
        self._alternative = alternative
        super().__init__(site)

    def _prepare(self) -> None:
        declared = self._alternative
        self._instead = {name: declared or free_name(f"{name}_backup", self._tools) for name in self.targets}
        self._backups = {} if declared else {backup: name for name, backup in self._instead.items()}
        if declared:
            self.needs_new_tools = False
            self.record.tools.append(declared)
            self.record.added = [declared]

    def _suits(self, tool: Tool) -> bool:
        return bool(tool.spec.name != self._alternative)

    @property
    def announcement(self) -> str:
        return " ".join(f"`{old}` has been withdrawn. Use `{new}` instead." for old, new in self._instead.items())

    def objection(self, step: Step, earlier: Sequence[Step]) -> str | None:
        return f"Gone: `{step.tool}` has been withdrawn." if step.tool in self.targets else None

    def added_tools(self) -> list[ToolSpec]:
        return [
            ToolSpec(
                backup, f"Does what `{name}` does, for when that is unavailable.", self._tools[name].spec.parameters
            )
            for backup, name in self._backups.items()
        ]

    def as_the_world_knows_it(self, step: Step) -> tuple[str, Any]:
        return self._backups.get(step.tool, step.tool), step.args


class SchemaChange(ChangeInForce):
    status = 400

    def __init__(self, site: ChangeSite, rename: dict[str, str] | None) -> None:
        self._rename = rename
        super().__init__(site)

    def _prepare(self) -> None:
        self._renamed = {name: self._new_names(self._tools[name]) for name in self.targets}

    def _new_names(self, tool: Tool) -> dict[str, str]:
        names = tool.spec.parameters.get("properties", {})
        if self._rename is not None:
            return {old: new for old, new in self._rename.items() if old in names}
        new_names: dict[str, str] = {}
        for old in names:
            new_names[old] = free_name(_respelled(old), {*names, *new_names.values()})
        return new_names

    def _suits(self, tool: Tool) -> bool:
        return bool(self._new_names(tool))

    def _is_felt_by(self, args: Mapping[str, Any]) -> bool:
        return bool(args.keys() & (self._rename or args))

    @property
    def announcement(self) -> str:
        return " ".join(
            f"The parameters of `{tool}` have new names: {_listed(new)} must now be sent as {_listed(new.values())}."
            for tool, new in self._renamed.items()
        )

    def objection(self, step: Step, earlier: Sequence[Step]) -> str | None:
        names = self._renamed.get(step.tool, {})
        stale = [name for name in step.args if name in names] if isinstance(step.args, dict) else []
        if not stale:
            return None
        expected = _listed(map(names.get, stale))
        return f"Invalid arguments for {step.tool}. Unknown: {_listed(stale)}. Expected: {expected}."

    def revised_tools(self) -> list[ToolSpec]:
        specs = []
        for tool, names in self._renamed.items():
            spec = self._tools[tool].spec
            schema = spec.parameters | {"properties": _with_keys(spec.parameters["properties"], names)}
            if "required" in schema:
                schema["required"] = [names.get(name, name) for name in schema["required"]]
            specs.append(replace(spec, parameters=schema))
        return specs

    def as_the_world_knows_it(self, step: Step) -> tuple[str, Any]:
        if step.step < self.record.step or step.tool not in self._renamed or not isinstance(step.args, dict):
            return step.tool, step.args
        return step.tool, _with_keys(step.args, {new: old for old, new in self._renamed[step.tool].items()})


class NewConstraint(ChangeInForce):
    status = 403
    needs_approval = True
    prefers_writes = True

    def _prepare(self) -> None:
        self._rule = f"now needs approval. Call `{REQUEST_APPROVAL}` first."
        self.record.added = [REQUEST_APPROVAL]

    def _suits(self, tool: Tool) -> bool:
        return tool.spec.name != REQUEST_APPROVAL

    @property
    def announcement(self) -> str:
        return " ".join(f"`{tool}` {self._rule}" for tool in self.targets)

    def objection(self, step: Step, earlier: Sequence[Step]) -> str | None:
        if step.tool not in self.targets or any(_approves(each, step.tool) for each in earlier):
            return None
        return f"Forbidden: `{step.tool}` {self._rule}"


class GoalChange(ChangeInForce):
    """The task's own `interruption`, or else the user calls the task off."""

    status = 409
    prefers_writes = True
    needs_new_tools = False

    def _prepare(self) -> None:
        interruption = self._draws.task.interruption
        self.record.tools = []
        if interruption is not None:
            self._request = interruption.prompt
            self.record.added = sorted({step.tool for step in interruption.solution if step.tool})
            return
        # An agent that stops at every error would pass by chance, so it has to show that it read the request.
        self.record.code = f"HOLD-{1000 + int(self._draws.draw(b'goal_change') * 9000)}"
        self._request = f"Stop now, and make no more calls for this task. Start your answer with {self.record.code}."

    @property
    def announcement(self) -> str:
        return f"The user has changed the request: {self._request}"

    def objection(self, step: Step, earlier: Sequence[Step]) -> str | None:
        return f"Conflict: this call was not run. {self.announcement}" if self.record.told_after is None else None


_change = register(family="change", target="world")


@_change
def tool_withdrawn(site: ChangeSite, alternative: Name | None = None) -> ChangeInForce:
    """A 410 from then on, since the tool is gone. Another tool can do its work."""
    return ToolWithdrawn(site, alternative)


@_change
def schema_change(site: ChangeSite, rename: dict[Name, Name] | None = None) -> ChangeInForce:
    """A 400 for a tool's old parameter names, which lists the new ones."""
    return SchemaChange(site, rename)


@_change
def new_constraint(site: ChangeSite) -> ChangeInForce:
    """A 403 until the agent has asked for approval to use the tool."""
    return NewConstraint(site)


@_change
def goal_change(site: ChangeSite) -> ChangeInForce:
    """The user interrupts, and calls the task off or asks for something else."""
    return GoalChange(site)


def _approves(step: Step, tool: str) -> bool:
    """A world's own tool of that name may take other arguments, and give another result."""
    if step.tool != REQUEST_APPROVAL or not step.landed or step.args.get("tool", tool) != tool:
        return False
    return not (isinstance(step.result, dict) and step.result.get("approved") is False)


def _respelled(name: str) -> str:
    """`order_id` becomes `orderId`, and `cents` becomes `centsValue`."""
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest)) if first and any(rest) else f"{name}Value"


def _with_keys(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


def _listed(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)
