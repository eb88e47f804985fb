"""What a search may do to one call, within what an agent can be expected to survive."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from seatrial.core.condition import Fault
from seatrial.core.errors import InputError, unknown
from seatrial.core.values import canonical, from_json
from seatrial.faults.registry import KINDS

DEFAULT_FAMILIES = ("timeout", "auth", "friction", "malformed", "paging")
DEPTH = 3  # faults in one case
BURST = 2  # faults in a row on one tool, as for `rate` faults
MODEL = "*"  # stands for the agent's model, where a tool's name would be

FaultEffect = Literal["failed", "lost", "garbled", "other"]


class UnplacedFault(NamedTuple):
    """A fault without its position."""

    kind: str
    after: bool = False
    extras: bytes = b"{}"  # its `with` and `deliver`

    @classmethod
    def of(cls, fault: Fault) -> "UnplacedFault":
        extras = fault.model_dump(by_alias=True, exclude_defaults=True, include={"settings", "deliver"})
        return cls(fault.kind, fault.when == "after" and not KINDS[fault.kind].alters_result, canonical(extras))

    @property
    def effect(self) -> FaultEffect:
        kind = KINDS[self.kind]
        if kind.alters_result:
            return "garbled" if kind.garbles else "other"
        if kind.runs_tool_itself:
            return "other"
        return "lost" if self.after else "failed"

    @property
    def look(self) -> str:
        """Its effect, and for a failure also whether the error says that nothing happened."""
        is_refusal = self.effect == "failed" and not KINDS[self.kind].may_have_run
        return "refused" if is_refusal else self.effect

    def fits(self, suited: Collection[str]) -> bool:
        return KINDS[self.kind].suits is None or self.kind in suited


@cache
def placed(move: UnplacedFault, tool: str, call: int) -> Fault:
    where = {"call": call} if tool == MODEL else {"tool": tool, "call": call}
    when = {"when": "after"} if move.after else {}
    return Fault.model_validate({"kind": move.kind} | where | when | from_json(move.extras))


def within_burst(faults: Iterable[Fault]) -> bool:
    hit = {(fault.tool, fault.call or 1) for fault in faults}
    return not any(all((tool, call + ahead) in hit for ahead in range(1, BURST + 1)) for tool, call in hit)


class FaultChoices:
    """The moves of some families. A kind that can't be survived is in it only if its own family was named."""

    def __init__(self, families: Sequence[str] = DEFAULT_FAMILIES) -> None:
        on_calls = {name: kind for name, kind in KINDS.items() if kind.target != "world"}
        known = {kind.family for kind in on_calls.values()}
        for family in families:
            if family not in known:
                raise InputError(unknown("fault family", family, known))
        self.kinds = [
            name
            for name, kind in on_calls.items()
            if kind.family in families
            and (kind.survivable if kind.hunted is None else kind.hunted)
            and not any(setting.is_required() for setting in kind.settings.model_fields.values())
        ]
        if not self.kinds:
            raise InputError(f"--families needs survivable faults, such as those of {','.join(DEFAULT_FAMILIES)}")
        self._on_model = [UnplacedFault(name) for name in self.kinds if KINDS[name].target == "model"]
        self._on_reads = [UnplacedFault(name) for name in self.kinds if KINDS[name].target == "tool"]
        # To an agent, a read that ran and a read that didn't look the same.
        uncertain = [move.kind for move in self._on_reads if move.look == "failed"]
        uncertain.sort(key=lambda name: KINDS[name].family != "timeout")  # the plainest first
        self._on_writes = [UnplacedFault(name, after=True) for name in uncertain] + self._on_reads

    def on(self, tool: str, writes: bool, suited: Collection[str] = ()) -> list[UnplacedFault]:
        """A kind that suits only some calls is left out, unless it is among `suited`."""
        if tool == MODEL:
            return self._on_model
        moves = self._on_writes if writes else self._on_reads
        return [move for move in moves if move.fits(suited)]

    def plainest(self, effect: FaultEffect, tool: str) -> UnplacedFault | None:
        """The move that stands for all with this effect."""
        alike = [move for move in self.on(tool, writes=True) if move.effect == effect != "other"]
        usual = {"failed": "server_error", "lost": "timeout", "garbled": "malformed"}.get(effect)
        return next((move for move in alike if move.kind == usual), alike[0] if alike else None)
