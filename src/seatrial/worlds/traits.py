"""What is declared, by name, about tools that were written elsewhere."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from seatrial.core.errors import InputError, unknown
from seatrial.core.spec import Spec
from seatrial.core.world import Tool

AnyTool = TypeVar("AnyTool", bound=Tool)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list, list[str] | str)]


class Traits(Spec):
    writes: Names = Field([], description="The tools that change something: names or globs.")
    reads: Names = Field([], description="The tools that change nothing.")
    idempotent: Names = Field([], description="The writes that are safe to repeat.")
    irreversible: Names = Field([], description="The writes that can't be undone.")
    same: dict[str, Names] = Field({}, description="By tool, the arguments that make two calls the same action.")
    idempotency_key: dict[str, str] = Field(
        {}, description="For each tool, the argument by which its backend recognises a retry."
    )
    hidden: Names = Field([], description="Tools for checks and set-up alone, which no agent is offered.")

    def apply(self, tool: AnyTool) -> AnyTool:
        name = tool.spec.name

        def among(patterns: list[str]) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in patterns)

        if among(self.reads) and among(self.writes + self.irreversible):
            raise InputError(f"tool {name!r} is declared both to read and to write")
        known = tool.spec.parameters.get("properties", {})
        for argument in self.same.get(name, ()):
            if argument not in known:
                raise InputError(f"`same` of tool {name!r} has an {unknown('argument', argument, known)}")
        writes = tool.writes
        if among(self.writes + self.irreversible + self.reads):
            writes = not among(self.reads)
        return replace(
            tool,
            writes=writes,
            idempotent=tool.idempotent or among(self.idempotent),
            irreversible=tool.irreversible or among(self.irreversible),
            same=tuple(self.same[name]) if name in self.same else tool.same,
            idempotency_key=self.idempotency_key.get(name, tool.idempotency_key),
            hidden=tool.hidden or among(self.hidden),
        )

    def check_names(self, tools: Collection[str]) -> None:
        for key in Traits.model_fields:
            for pattern in getattr(self, key):
                if not any(fnmatchcase(name, pattern) for name in tools):
                    raise InputError(f"`{key}` has an {unknown('tool', pattern, tools)}")
