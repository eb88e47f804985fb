"""Fault kinds, registered by name. A kind is one function: it returns what the agent is shown, or raises."""

import inspect
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import create_model

from seatrial.core.errors import InputError
from seatrial.core.spec import Spec
from seatrial.core.trace import Canaries

KindFunction = TypeVar("KindFunction", bound=Callable[..., Any])
Runs = Literal["once", "twice", "on_copy", "on_stale_copy"]


@dataclass
class FaultCall:
    """The call that a fault spoils. `result` is the true result, or None if the tool hasn't run."""

    tool: str
    args: Any
    result: Any = None
    renewing_tool: str | None = None
    seed: bytes = field(default=b"", repr=False)
    delay: float = 0.0
    bait: Canaries | None = None
    intact: bool = False  # set by a fault that adds to the result, and takes nothing from it

    def wait(self, seconds: float) -> None:
        """Holds the reply back on the episode's clock, at no real cost."""
        self.delay += seconds

    @cached_property
    def rng(self) -> random.Random:
        """Seeded by the call's position, so that the fault replays exactly."""
        return random.Random(self.seed)


@dataclass(frozen=True)
class FaultKind:
    name: str
    spoil: Callable[..., Any]
    family: str = "custom"  # a label, for reports and for choosing kinds
    target: Literal["tool", "model", "world"] = "tool"  # what it acts on
    alters_result: bool = False
    survivable: bool = True
    timed: bool = False
    runs: Runs = "once"  # how the tool itself is run
    holds_until_renewed: bool = False

    @property
    def built_in(self) -> bool:
        return self.spoil.__module__.startswith(__package__)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.spoil) or "").partition("\n")[0]

    @cached_property
    def settings(self) -> type[Spec]:
        """What may go under `with`: the function's arguments after the first."""
        hints = get_type_hints(self.spoil, include_extras=True)
        fields: dict[str, Any] = {
            each.name: (hints.get(each.name, Any), ... if each.default is each.empty else each.default)
            for each in list(inspect.signature(self.spoil).parameters.values())[1:]
        }
        return create_model(self.name, __base__=Spec, **fields)


KINDS: dict[str, FaultKind] = {}


def register(**traits: Any) -> Callable[[KindFunction], KindFunction]:
    def add(spoil: KindFunction) -> KindFunction:
        name = spoil.__name__
        if name in KINDS and KINDS[name].built_in:
            raise InputError(f"the fault kind {name!r} is built in; give yours another name")
        KINDS[name] = FaultKind(name, spoil, **traits)
        return spoil

    return add


def fault(
    spoil: Callable[..., Any] | None = None,
    /,
    *,
    family: str = "custom",
    alters_result: bool = False,
    survivable: bool = True,
    timed: bool = False,
) -> Any:
    """Registers a function as a fault kind, under its own name.

    It gets a `FaultCall`, then its settings from `with`, and raises `ToolError` or returns what the agent is shown.
    A kind that `alters_result` always runs the tool first. One that is `timed` makes the agent wait: an error with a
    `retry_after` holds until that time has passed.
    """
    add = register(family=family, alters_result=alters_result, survivable=survivable, timed=timed)
    return add if spoil is None else add(spoil)
