"""Fault kinds, registered by name. A kind is one function, with all that it means declared beside it."""

import inspect
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, get_type_hints

from pydantic import create_model

from seatrial.core.errors import InputError, ToolError
from seatrial.core.spec import Spec
from seatrial.core.trace import Canaries, Step
from seatrial.core.world import Tool

KindFunction = TypeVar("KindFunction", bound=Callable[..., Any])
Target = Literal["tool", "model", "world"]
Ending = Literal["whole", "cut", "close", "reset"]


class WireForm(NamedTuple):
    """How a kind looks to the client of an HTTP backend. By default, its error or its result is an ordinary reply."""

    ending: Ending = "whole"  # or the true body breaks off, or the connection is closed or reset with no reply
    settings: Mapping[str, Any] = {}  # defaults that take less time, since a wait is real there


class ToolResult(NamedTuple):
    value: Any = None
    error: ToolError | None = None


class DryRun(NamedTuple):
    """How a call went on a throwaway copy of the state."""

    result: ToolResult
    changed_state: bool


class FollowUp(Protocol):
    """What a fault owes to later calls. Each method gives the result that the agent gets, or None to stay out of it."""

    def instead(self, step: Step) -> Any:
        """Before the tool runs, which it then doesn't."""

    def amended(self, step: Step) -> Any:
        """After it has run and succeeded."""


class ToolRun(Protocol):
    """For an `async` kind, which decides how the tool is run. It returns what is shown, or None to stay out of it."""

    step: Step
    tool: Tool

    async def really(self) -> ToolResult:
        """Runs the call on the real state, once however often it is asked."""

    async def again(self) -> bool:
        """Delivers it a second time, and says whether it was a write."""

    async def later(self) -> bool:
        """Holds a write back until the tool has been called again, or the agent ends. False for a read."""

    def follow_up(self, follow_up: FollowUp) -> None: ...

    async def on_copy(self) -> DryRun | None:
        """The kind must declare `needs_copy`."""

    async def on_stale_copy(self) -> DryRun | None:
        """On the state before its last change, if there has been one. The kind must declare `needs_history`."""


@dataclass
class FaultCall:
    """The call that a fault spoils.

    It has the `tool` and its `args`. `result` is the true result, or None if the tool hasn't run.
    """

    tool: str
    args: Any
    result: Any = None
    renewing_tool: str | None = None
    seed: bytes = field(default=b"", repr=False)
    delay: float = 0.0
    bait: Canaries | None = None
    intact: bool = False  # set by a fault that adds to the result, and takes nothing from it
    run: ToolRun = field(default=None, repr=False)  # type: ignore[assignment]

    def wait(self, seconds: float) -> None:
        """Holds the reply back on the episode's clock, at no real cost."""
        self.delay += seconds

    @cached_property
    def rng(self) -> random.Random:
        """A `random.Random`, seeded by the call's position so that the fault replays exactly."""
        return random.Random(self.seed)


@dataclass(frozen=True)
class FaultKind:
    name: str
    apply: Callable[..., Any]
    family: str = "custom"  # a label, for reports and for choosing kinds
    target: Target = "tool"
    phrase: str | None = None  # how a case words it, with {} for the call
    alters_result: bool = False  # the call always runs first
    survivable: bool = True
    timed: bool = False  # it makes the agent wait
    uncertain: bool | None = None  # its error leaves it open whether the call ran; None to go by its status
    garbles: bool = False  # the reply is visibly broken
    raw_body: bool = False  # over HTTP its text is the body itself, and not a JSON string in it
    wire: WireForm = field(default_factory=WireForm)
    costly: bool = False  # a model pays for its reply on every later turn
    hunted: bool | None = None  # a hunt of its family tries it; None if it is survivable
    suits: Callable[[Step, Tool], bool] | None = None  # a hunt tries it only on calls like a step that passes this
    holds_until_renewed: bool = False
    size_limit: str | None = None  # the setting that makes it strike every later call that is larger
    needs_copy: bool = False
    needs_history: bool = False
    needs_canaries: bool = False

    @property
    def built_in(self) -> bool:
        return self.apply.__module__.startswith(__package__)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.apply) or "").partition("\n")[0]

    @cached_property
    def runs_tool_itself(self) -> bool:
        return inspect.iscoroutinefunction(self.apply)

    @cached_property
    def settings(self) -> type[Spec]:
        """What may go under `with`: the function's arguments after the first."""
        hints = get_type_hints(self.apply, include_extras=True)
        fields: dict[str, Any] = {
            each.name: (hints.get(each.name, Any), ... if each.default is each.empty else each.default)
            for each in list(inspect.signature(self.apply).parameters.values())[1:]
        }
        return create_model(self.name, __base__=Spec, **fields)

    @cached_property
    def may_have_run(self) -> bool:
        """Whether it can stand for a lost reply. A sound agent takes a 429 or a 403 to mean that nothing happened."""
        if self.uncertain is not None:
            return self.uncertain
        if self.target != "tool" or self.alters_result or self.runs_tool_itself:
            return False
        try:
            self.apply(FaultCall("", {}))
        except ToolError as error:
            return leaves_it_open(error.status)
        except Exception:  # it needs a real call or its settings, so nothing says that it is a refusal
            return True
        return False


def leaves_it_open(status: int) -> bool:
    """Whether a call that ended in this error may have been carried out."""
    return status in (408, 499) or (status >= 500 and status != 503)


KINDS: dict[str, FaultKind] = {}


def register(**traits: Any) -> Callable[[KindFunction], KindFunction]:
    def add(function: KindFunction) -> KindFunction:
        name = function.__name__
        if name in KINDS and KINDS[name].built_in:
            raise InputError(f"the fault kind {name!r} is built in; give yours another name")
        KINDS[name] = FaultKind(name, function, **traits)
        return function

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
