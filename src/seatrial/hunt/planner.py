"""Chooses what to try next. One episode attacks many calls, since most attacks find nothing."""

from collections import Counter
from dataclasses import dataclass
from random import Random

from seatrial.core.condition import Fault
from seatrial.hunt.causes import Causes, Hit, hits_in
from seatrial.hunt.lab import Attempt
from seatrial.hunt.moves import DEPTH, Move, placed
from seatrial.hunt.terrain import Lead, Route, Site, Spot, Terrain

MOST_FAULTS = 12  # in one episode
_WORTH = {1: 1.0, 2: 0.5, 3: 0.15}  # of a call, by its depth
_ROUTES_WEIGHED = 6
_REVISITS = 0.1  # the share of episodes that go back to what has failed, to see if it fails in other ways
_MASKED = 0.75  # of a try, what is given back when a failure elsewhere in the episode may have hidden its result


@dataclass(frozen=True)
class Probe:
    """One attack: a lead to bring a call out, and a move against that call."""

    place: int
    site: Site
    spot: Spot
    lead: Lead
    move: Move

    @property
    def script(self) -> Lead:
        return (*self.lead, (self.spot.tool, self.move))

    @property
    def hits(self) -> list[Hit]:
        return hits_in(self.script)

    def disturbs(self, later: "Probe") -> bool:
        """Its extra calls would change the numbers of those that the later probe aims at."""
        return any(tool in self.site.tools or tool == self.spot.tool for tool, _ in later.hits)


@dataclass(frozen=True)
class Sortie:
    route: Route
    probes: list[Probe]  # in the route's order

    @property
    def attempt(self) -> Attempt:
        faults: list[Fault] = []
        for probe in self.probes:
            made = Counter(call.tool for call in self.route.calls[: probe.place])
            for tool, move in probe.script:
                made[tool] += 1
                faults += [placed(move, tool, made[tool])] if move else []
        first, clean = self.probes[0], self.route.clean
        return Attempt(
            clean.attempt.scene, faults, self.route.recordings.get((first.place, first.lead), clean.recording)
        )


class Planner:
    def __init__(self, terrain: Terrain, causes: Causes, rng: Random, most_steps: int) -> None:
        self.most_faults = MOST_FAULTS
        self._terrain = terrain
        self._causes = causes
        self._rng = rng
        self._most_steps = most_steps
        self._used = Counter[tuple[str, Move]]()

    def next(self) -> Sortie:
        route = self._route()
        probes = [] if self._causes.found and self._rng.random() < _REVISITS else self._pack(route)
        probes = probes or [self._revisit(route)]
        route.plays += 1
        for probe in probes:
            probe.spot.leads[probe.lead] += 1
            self._count(probe, 1)
            self._used.update(probe.hits)
        return Sortie(route, probes)

    def masked(self, sortie: Sortie) -> None:
        """Its episode failed, so its other probes are worth another try."""
        if len(sortie.probes) > 1:
            for probe in sortie.probes:
                self._count(probe, -_MASKED)

    def _count(self, probe: Probe, tries: float) -> None:
        probe.spot.visits += tries
        probe.spot.tried[probe.move] = probe.spot.tried.get(probe.move, 0) + tries

    def _route(self) -> Route:
        def worth(route: Route) -> tuple[float, int]:
            best = [
                max(self._worth(route, place, spot) for spot in site.spots.values())
                for place, site in route.sites.items()
            ]
            return max(best) * sum(best) * self._causes.heat("gym", route.gym), -route.plays

        routes = self._terrain.routes
        return max(self._rng.sample(routes, min(len(routes), _ROUTES_WEIGHED)), key=worth)

    def _worth(self, route: Route, place: int, spot: Spot) -> float:
        worth = _WORTH[spot.depth] / (1 + spot.visits) * self._causes.heat("tool", spot.tool)
        if route.calls[place].writes:
            worth *= 2
        if place not in route.hit and route.plays < len(route.sites):  # a call that isn't always made is given up on
            worth *= 2
        return worth / 3 if spot.visits >= len(spot.moves) else worth

    def _pack(self, route: Route) -> list[Probe]:
        spots = [(place, site, spot) for place, site in route.sites.items() for spot in site.spots.values()]
        spots.sort(key=lambda each: -self._worth(route, each[0], each[2]))
        # Recovering takes steps, and running out of them would be the plan's doing.
        room = max(DEPTH, min(self.most_faults, (self._most_steps - len(route.clean.episode.steps)) // 3))
        chosen: list[Probe] = []
        for place, site, spot in spots:
            if spot.depth > room or any(probe.place == place for probe in chosen):
                continue
            probe = self._probe(place, site, spot, chosen)
            if probe is None:
                spot.visits += 0.5  # or a spot with nothing left to find would draw the hunt for ever
            elif not any(each.disturbs(probe) if each.place < place else probe.disturbs(each) for each in chosen):
                chosen = sorted([*chosen, probe], key=lambda each: each.place)
                room -= spot.depth
        return chosen

    def _probe(self, place: int, site: Site, spot: Spot, others: list[Probe]) -> Probe | None:
        """The newest attack on a spot that wouldn't, with the others, repeat a known failure."""
        before = [hit for probe in others if probe.place < place for hit in probe.hits]
        after = [hit for probe in others if probe.place > place for hit in probe.hits]
        foresee = self._causes.foresee
        leads = [lead for lead in spot.leads if not (self._causes.found and foresee(before + hits_in(lead) + after))]
        for move in self._newest_moves(spot) if leads else ():
            probe = Probe(place, site, spot, self._lead(spot, leads, move), move)
            if not foresee(before + probe.hits + after):
                return probe
        return None

    def _newest_moves(self, spot: Spot) -> list[Move]:
        """Untried first. Among those, an effect that the spot hasn't met, starting with a write's lost reply."""
        effects = Counter(move.effect for move, tries in spot.tried.items() if tries >= 1)

        def staleness(move: Move) -> tuple[float, ...]:
            tries = (1 + spot.tried.get(move, 0)) / self._causes.heat("kind", move.kind) ** bool(spot.tried.get(move))
            met = effects[move.effect] > 0
            return (
                tries,
                met,
                not met and not move.after,
                self._used[spot.tool, move] * self._rng.uniform(1, 2),
                self._rng.random(),
            )

        return sorted(spot.moves, key=staleness)

    def _lead(self, spot: Spot, leads: list[Lead], move: Move) -> Lead:
        """Trouble tends to last, so a move's first try follows the same kind of fault."""
        if not spot.tried.get(move):
            leads = [lead for lead in leads if any(each.kind == move.kind for _, each in hits_in(lead))] or leads
        return min(leads, key=lambda lead: spot.leads[lead] + self._rng.random())

    def _revisit(self, route: Route) -> Probe:
        """One probe alone, and by choice one that a known cause keeps out of other episodes."""
        probes = [
            Probe(place, site, spot, self._rng.choice(list(spot.leads)), self._newest_moves(spot)[0])
            for place, site in route.sites.items()
            for spot in site.spots.values()
        ]
        foreseen = [probe for probe in probes if self._causes.foresee(probe.hits)] or probes
        return self._rng.choices(foreseen, [_WORTH[probe.spot.depth] for probe in foreseen])[0]
