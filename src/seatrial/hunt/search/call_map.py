"""What a hunt knows of the agent: every call that can be attacked, on its usual route and in its recoveries."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

from seatrial.hunt.calls import Chain, TracedCall, chains_of
from seatrial.hunt.choices import BURST, DEPTH, FaultChoices, UnplacedFault
from seatrial.hunt.runner import Played

_RECOVERY_CALLS = 3  # after a fault, how many of the agent's next calls count as its recovery
_ORDINALS = 3  # a tool's later calls are all taken to be like this one

Script = tuple[tuple[str, UnplacedFault | None], ...]  # the calls from a site on, each with its fault
Way = tuple[tuple[str, str | None], ...]  # the same, with only how each fault looks


@dataclass(eq=False)
class Spot:
    """A call to attack, and the way to bring it out. Faults that look alike are expected to lead the same way."""

    tool: str
    writes: bool
    moves: list[UnplacedFault]
    way: Way
    leads: dict[
        "Spot", dict[UnplacedFault, None]
    ]  # for each spot that is attacked on the way: the moves seen to lead here
    tried: dict[UnplacedFault, float] = field(default_factory=dict)
    looks_tried: dict[str, float] = field(default_factory=dict)
    delivered: set[UnplacedFault] = field(default_factory=set)

    @property
    def path(self) -> list["Spot"]:
        return [*self.leads, self]

    @property
    def depth(self) -> int:
        """1 on the usual route, 2 in the recovery from one fault, and so on."""
        return len(self.leads) + 1

    def choices(self) -> Iterator[tuple["Spot", list[UnplacedFault]]]:
        """For each spot on the path, the moves that are known to lead on, or that haven't been tried and might."""
        for spot, seen in self.leads.items():
            look = next(iter(seen)).look
            yield spot, [*seen, *(move for move in spot.moves if move not in spot.delivered and move.look == look)]
        yield self, self.moves

    def note(self, move: UnplacedFault, tries: float) -> None:
        self.tried[move] = self.tried.get(move, 0) + tries
        self.looks_tried[move.look] = self.looks_tried.get(move.look, 0) + tries


@dataclass
class Site:
    """A call on the usual route, such as the first `refund`, in whichever of a gym's tasks make it."""

    tools: set[str]  # its own, and all that have been called in recovering from it
    spots: dict[tuple[Way, str], Spot] = field(default_factory=dict)


@dataclass
class Route:
    """A task's clean trace."""

    clean: Played
    gym: str
    calls: list[TracedCall]
    sites: dict[int, Site]  # by place in `calls`
    hit: set[int] = field(default_factory=set)
    recordings: dict[tuple[int, Script], bytes] = field(
        default_factory=dict
    )  # by where and how each was first attacked
    promise: float = inf
    needs_opening: bool = False
    attacks: int = 0  # planned so far

    def recording(self, place: int, script: Script) -> bytes | None:
        """The episode whose model replies an attack can share the longest."""
        starts = ((place, script[:length]) for length in range(len(script), 0, -1))
        return next((self.recordings[start] for start in starts if start in self.recordings), self.clean.recording)


class CallMap:
    """Grows from traces alone, so it needs no list of tools. Routes of one gym share the sites of the same calls.

    Within a site, a spot is listed after every spot that is attacked on the way to it.
    """

    def __init__(self, choices: FaultChoices) -> None:
        self.routes: list[Route] = []
        self._choices = choices
        self._sites: dict[tuple[str, str, int], Site] = {}

    def add(self, clean: Played, gym: str) -> bool:
        """Says whether the trace had a call that no earlier one had."""
        before = len(self._sites)
        made = Counter[str]()
        sites = {}
        for place, call in enumerate(clean.calls):
            made[call.tool] += 1
            if self._choices.on(call.tool, call.writes, call.suited):
                sites[place] = self._sites.setdefault(
                    (gym, call.tool, min(made[call.tool], _ORDINALS)), Site({call.tool})
                )
                self._spot(sites[place], (), {}, call)
        is_new = len(self._sites) > before
        if sites:
            self.routes.append(Route(clean, gym, clean.calls, sites, needs_opening=is_new))
        return is_new

    @property
    def spots(self) -> list[Spot]:
        return [spot for site in self._sites.values() for spot in site.spots.values()]

    def learn(self, route: Route, played: Played) -> None:
        attacked = [chain for chain in chains_of(played.calls, route.calls) if chain.attacked]
        for chain in attacked:
            if chain.site in route.sites:
                route.hit.add(chain.site)
                self._follow(route, chain.site, chain, played.recording if chain is attacked[0] else None)

    def _follow(self, route: Route, place: int, chain: Chain, recording: bytes | None) -> None:
        site = route.sites[place]
        script: Script = ()
        leads: dict[Spot, UnplacedFault] = {}
        for call in chain.calls:
            if len(leads) >= DEPTH or (script and not any(move for _, move in script[-_RECOVERY_CALLS:])):
                return
            site.tools.add(call.tool)
            if script and recording is not None:
                route.recordings.setdefault((place, script), recording)
            open_to_attack = _survivable(script, call.tool) and self._choices.on(call.tool, call.writes, call.suited)
            spot = self._spot(site, script, leads, call) if open_to_attack else None
            if spot is not None and len(script) == 1:
                self._mirror(site, leads, call)
            if call.move is not None:
                if spot is None or call.move not in spot.moves:  # it was meant for another call
                    return
                spot.delivered.add(call.move)
                leads[spot] = call.move
            script += ((call.tool, call.move),)

    def _mirror(self, site: Site, leads: dict[Spot, UnplacedFault], call: TracedCall) -> None:
        """The agent can't see whether a write ran before its error, so its next call is the same either way."""
        ((first, move),) = leads.items()
        twin = move._replace(after=not move.after)
        if twin in first.moves:
            self._spot(site, ((first.tool, twin),), {first: twin}, call)

    def _spot(self, site: Site, script: Script, leads: dict[Spot, UnplacedFault], call: TracedCall) -> Spot:
        way = tuple((tool, None if move is None else move.look) for tool, move in script)
        if (way, call.tool) not in site.spots:
            # A retry that never ran doesn't show whether it writes, and the first call did.
            writes = next((spot.writes for spot in site.spots.values() if spot.tool == call.tool), call.writes)
            moves = self._choices.on(call.tool, writes, call.suited)
            site.spots[way, call.tool] = Spot(call.tool, writes, moves, way, {spot: {} for spot in leads})
        spot = site.spots[way, call.tool]
        for earlier, move in leads.items():
            spot.leads[earlier][move] = None
        return spot


def _survivable(script: Script, tool: str) -> bool:
    latest = [move for each, move in script if each == tool][-BURST:]
    return len(latest) < BURST or None in latest
