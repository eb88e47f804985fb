"""What a hunt knows of the agent: every call that can be attacked, on its usual route and in its recoveries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.hunt.calls import Call, Chain, chains_of
from seatrial.hunt.lab import Played
from seatrial.hunt.moves import BURST, DEPTH, MODEL, Move, Repertoire

_RECOVERY_CALLS = 3  # after a fault, how many of the agent's next calls count as its recovery
_ORDINALS = 3  # a tool's later calls are all taken to be like this one

Lead = tuple[tuple[str, Move | None], ...]  # the calls from a site on, with their faults, that bring a call out


@dataclass
class Spot:
    """A call to attack. Faults that lead the agent to it by the same way are its leads, and share it."""

    tool: str
    writes: bool
    depth: int  # 1 on the usual route, 2 in the recovery from one fault, and so on
    moves: list[Move]
    leads: Counter[Lead] = field(default_factory=Counter)  # how often each has been used
    tried: dict[Move, float] = field(default_factory=dict)
    delivered: set[Move] = field(default_factory=set)
    visits: float = 0


@dataclass
class Site:
    """A call on the usual route, such as the first `refund`, in whichever of a gym's tasks make it."""

    spots: dict[object, Spot] = field(default_factory=dict)
    tools: set[str] = field(default_factory=set)  # all that have been called in recovering from it


@dataclass
class Route:
    """A task's clean trace."""

    clean: Played
    gym: str
    calls: list[Call]
    sites: dict[int, Site]  # by place in `calls`
    hit: set[int] = field(default_factory=set)
    recordings: dict[tuple[int, Lead], bytes] = field(default_factory=dict)  # episodes that began with a lead
    plays: int = 0


class Share(NamedTuple):
    done: int
    of: int


class Coverage(NamedTuple):
    """Only faults that reached the agent count."""

    tasks: Share
    tools: Share  # of those on offer
    kinds: Share
    positions: Share  # calls in the clean traces
    recovery_calls: Share
    combinations: Share  # each call to attack, with each fault that it can take


class Terrain:
    def __init__(self, repertoire: Repertoire) -> None:
        self.routes: list[Route] = []
        self._repertoire = repertoire
        self._sites: dict[tuple[str, str, int], Site] = {}
        self._tools_hit: set[tuple[str, str]] = set()
        self._kinds_hit: set[str] = set()

    def add(self, clean: Played, gym: str) -> bool:
        """Says whether the trace had a call that no earlier one had."""
        before, made, sites = len(self._sites), Counter[str](), {}
        for place, call in enumerate(clean.calls):
            made[call.tool] += 1
            if self._repertoire.on(call.tool, call.writes):
                sites[place] = self._sites.setdefault((gym, call.tool, min(made[call.tool], _ORDINALS)), Site())
                self._spot(sites[place], (), call)
        if sites:
            self.routes.append(Route(clean, gym, clean.calls, sites))
        return len(self._sites) > before

    def learn(self, route: Route, played: Played) -> None:
        attacked = [chain for chain in chains_of(played.calls, route.calls) if chain.attacked]
        for chain in attacked:
            self._kinds_hit.update(call.move.kind for call in chain.calls if call.move)
            self._tools_hit.update((route.gym, call.tool) for call in chain.calls if call.move and call.tool != MODEL)
            if chain.site in route.sites:
                route.hit.add(chain.site)
                self._follow(route, chain.site, chain, played.recording if chain is attacked[0] else None)

    def _follow(self, route: Route, place: int, chain: Chain, recording: bytes | None) -> None:
        site = route.sites[place]
        lead: Lead = ()
        for call in chain.calls:
            moves = [move for _, move in lead]
            if len(moves) - moves.count(None) >= DEPTH or (lead and not any(moves[-_RECOVERY_CALLS:])):
                break
            site.tools.add(call.tool)
            if _survivable(lead, call.tool) and self._repertoire.on(call.tool, call.writes):
                spot = self._spot(site, lead, call)
                if call.move is not None:
                    spot.delivered.add(call.move)
                if lead and recording is not None:
                    route.recordings.setdefault((place, lead), recording)
            lead += ((call.tool, call.move),)

    def _spot(self, site: Site, lead: Lead, call: Call) -> Spot:
        way = tuple((tool, move and move.effect) for tool, move in lead), call.tool
        if way not in site.spots:
            depth = 1 + sum(move is not None for _, move in lead)
            # A retry that never ran doesn't show that it writes, and the first call did.
            writes = next((spot.writes for spot in site.spots.values() if spot.tool == call.tool), call.writes)
            site.spots[way] = Spot(call.tool, writes, depth, self._repertoire.on(call.tool, writes))
        site.spots[way].leads[lead] += 0
        return site.spots[way]

    def coverage(self, tasks: int, tools: set[tuple[str, str]]) -> Coverage:
        spots = [spot for site in self._sites.values() for spot in site.spots.values()]
        recoveries = [spot for spot in spots if spot.depth > 1]
        return Coverage(
            Share(sum(bool(route.hit) for route in self.routes), tasks),
            Share(len(self._tools_hit & tools), len(tools)),
            Share(len(self._kinds_hit), len(self._repertoire.kinds)),
            Share(sum(len(route.hit) for route in self.routes), sum(len(route.sites) for route in self.routes)),
            Share(sum(bool(spot.delivered) for spot in recoveries), len(recoveries)),
            Share(sum(len(spot.delivered & {*spot.moves}) for spot in spots), sum(len(spot.moves) for spot in spots)),
        )


def _survivable(lead: Sequence[tuple[str, Move | None]], tool: str) -> bool:
    latest = [move for each, move in lead if each == tool][-BURST:]
    return len(latest) < BURST or None in latest
