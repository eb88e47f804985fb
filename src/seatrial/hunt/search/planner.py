"""Chooses what to try next. One episode attacks many calls, each in a new way, since most attacks find nothing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from seatrial.core.condition import Fault
from seatrial.faults.registry import KINDS
from seatrial.hunt.choices import DEPTH, FaultChoices, UnplacedFault, placed
from seatrial.hunt.runner import Played, SearchJob
from seatrial.hunt.search.call_map import CallMap, Route, Script, Spot
from seatrial.hunt.search.causes import Causes, Hit
from seatrial.hunt.search.opening import Openings

MOST_FAULTS = 24  # in one episode
_WORTH = {1: 1.0, 2: 0.6, 3: 0.3}  # of a call, by its depth
_REVISITS = 0.1  # the share of episodes that go back to what has failed, to see if it fails in other ways
_MASKED = 0.75  # of a try, what is given back when a failure elsewhere in the episode may have hidden its result
_AFTER_OPENING = 1e6  # a route's promise: more than any that has been measured, and less than a new route's
_DEARER = 100  # how much less a costly move is worth for each time that it has been used


@dataclass(frozen=True)
class Probe:
    """The attack on one call of the route: a move for each spot on the way to `target`, and one for that."""

    place: int
    target: Spot
    moves: list[UnplacedFault]
    worth: float

    @property
    def script(self) -> Script:
        moves = iter(self.moves)
        return tuple(
            (tool, next(moves) if look else None) for tool, look in (*self.target.way, (self.target.tool, "!"))
        )

    @property
    def hits(self) -> list[Hit]:
        return [(spot.tool, move) for spot, move in zip(self.target.path, self.moves, strict=True)]


@dataclass(frozen=True)
class Attack:
    route: Route
    attempt: SearchJob
    is_first: bool  # on its task
    probes: Sequence[Probe] = ()  # in the route's order. An opening has none


def _attempt(route: Route, probes: Sequence[Probe]) -> SearchJob:
    faults: list[Fault] = []
    for probe in probes:
        made = Counter(call.tool for call in route.calls[: probe.place])
        for tool, move in probe.script:
            made[tool] += 1
            faults += [placed(move, tool, made[tool])] if move else []
    return SearchJob(route.clean.attempt.search_task, faults, route.recording(probes[0].place, probes[0].script))


class Planner:
    """Each route with new calls gets an opening, and then the probes that are worth most.

    A probe counts as tried once it is planned, so that attacks that run together differ. An opening's faults count
    once they are delivered, since it doesn't know which calls they will meet.
    """

    def __init__(
        self, call_map: CallMap, causes: Causes, choices: FaultChoices, rng: Random, most_steps: int, has_model: bool
    ) -> None:
        self.most_faults = MOST_FAULTS
        self._call_map = call_map
        self._causes = causes
        self._choices = choices
        self._openings = Openings(choices, rng, causes.foresee)
        self._rng = rng
        self._most_steps = most_steps
        self._has_model = has_model
        self._met = defaultdict[tuple[str, str], set[UnplacedFault]](set)  # by gym and tool
        self._lost: set[tuple[str, str]] = set()  # by gym and tool, the writes that have lost a reply
        self._twice = Counter[str]()
        self._used = Counter[str]()  # by kind

    def next(self) -> Attack:
        """On the route whose last attack had the most that was new."""
        route = max(self._call_map.routes, key=lambda each: each.promise * self._causes.heat("gym", each.gym))
        route.attacks += 1
        opening = self._openings.plan(route.calls, self._room(route)) if route.needs_opening else []
        route.needs_opening = False
        if opening:
            route.promise = _AFTER_OPENING
            return Attack(route, SearchJob(route.clean.attempt.search_task, opening, route.clean.recording), True)
        probes = []
        if not self._causes.avoids_any or self._rng.random() >= _REVISITS:
            probes = self._pack(route)
            route.promise = sum(probe.worth for probe in probes) or min(route.promise, 1) / 2
        probes = probes or [self._revisit(route)]
        attack = Attack(route, _attempt(route, probes), route.attacks == 1, probes)
        self._count(attack, 1)
        return attack

    def on_writes(self, route: Route) -> Attack | None:
        """A lost reply, and nothing else, on each write of the route that has had none. Each is offered once."""
        made = Counter[str]()
        faults = []
        for place, call in enumerate(route.calls):
            made[call.tool] += 1
            move = self._choices.plainest("lost", call.tool) if call.writes and place in route.sites else None
            is_new = (route.gym, call.tool) not in self._lost
            if move is not None and is_new and not self._causes.foresee([(call.tool, move)]):
                self._lost.add((route.gym, call.tool))
                faults.append(placed(move, call.tool, made[call.tool]))
        if not faults:
            return None
        return Attack(route, SearchJob(route.clean.attempt.search_task, faults, route.clean.recording), False)

    def learn(self, attack: Attack, played: Played) -> None:
        """If the episode failed, most of its faults may have had no chance to show anything."""
        self._call_map.learn(attack.route, played)
        self._lost |= {(attack.route.gym, call.tool) for call in played.calls if call.lost_its_reply}
        failed = not played.episode.success or bool(played.symptoms)
        if failed and len(attack.probes) > 1:
            self._count(attack, -_MASKED)
        if attack.probes:
            return
        for site in attack.route.sites.values():
            for spot in site.spots.values():
                for move in spot.delivered - spot.tried.keys():
                    spot.note(move, 1 - _MASKED if failed else 1)
                    self._met[attack.route.gym, spot.tool].add(move)

    def _room(self, route: Route) -> int:
        """For faults. Recovering takes steps, and running out of them would be the plan's doing."""
        return max(DEPTH, min(self.most_faults, (self._most_steps - len(route.clean.episode.steps)) // 3))

    def _count(self, attack: Attack, tries: float) -> None:
        for probe in attack.probes:
            for spot, move in zip(probe.target.path, probe.moves, strict=True):
                spot.note(move, tries)
                self._met[attack.route.gym, spot.tool].add(move)
                self._used[move.kind] += tries > 0

    def _gains(self, gym: str, spot: Spot) -> dict[UnplacedFault, float]:
        """What each move is worth: most where nothing like it has been tried, and its tool has never met it."""
        heat = self._causes.heat
        met = self._met[gym, spot.tool]
        worth = _WORTH[spot.depth] * heat("tool", spot.tool)
        gains = {}
        for move in spot.moves:
            new_here = 1 / (1 + spot.tried.get(move, 0)) ** 2
            new_look = 1 + 8 / (1 + spot.looks_tried.get(move.look, 0)) ** 2
            gains[move] = worth * new_here * new_look * (1 if move in met else 3) * (1.2 if move.after else 1)
            if self._has_model and KINDS[move.kind].costly:
                gains[move] /= 1 + _DEARER * self._used[move.kind]
        return {move: gain * heat("kind", move.kind) for move, gain in gains.items()} if self._causes.found else gains

    def _pack(self, route: Route) -> list[Probe]:
        room = self._room(route)
        gains: dict[Spot, dict[UnplacedFault, float]] = {}
        targets = []
        for place, site in route.sites.items():
            weight = (2 if route.calls[place].writes else 1) * (1 if place in route.hit else 2)
            for spot in site.spots.values():  # each comes after those on its way
                if spot not in gains:
                    gains[spot] = self._gains(route.gym, spot)
                best = sum(max(map(gains[each].__getitem__, moves)) for each, moves in spot.choices())
                targets.append((weight * best * self._rng.uniform(0.9, 1), place, spot))
        chosen: list[Probe] = []
        for _, place, spot in sorted(targets, key=lambda target: -target[0]):
            if spot.depth <= room and _fits(route, place, spot, chosen):
                probe = self._probe(route, place, spot, gains, chosen)
                if probe is not None:
                    chosen = sorted([*chosen, probe], key=lambda each: each.place)
                    room -= spot.depth
        return chosen

    def _probe(
        self, route: Route, place: int, target: Spot, gains: dict[Spot, dict[UnplacedFault, float]], others: list[Probe]
    ) -> Probe | None:
        """The best moves that wouldn't, with the other probes, repeat a known failure."""
        before = [hit for probe in others if probe.place < place for hit in probe.hits]
        after = [hit for probe in others if probe.place > place for hit in probe.hits]
        hits: list[Hit] = []
        worth = 0.0
        for spot, moves in target.choices():
            for move in sorted(moves, key=lambda move: -gains[spot][move] * self._after(hits, spot.tool, move)):
                if not self._causes.foresee([*before, *hits, (spot.tool, move), *after]):
                    break
                spot.note(move, 1)  # or it would look new for ever
            else:
                return None
            self._twice[move.kind] += bool(hits) and hits[-1][1].kind == move.kind
            hits.append((spot.tool, move))
            worth += gains[spot][move]
        return Probe(place, target, [move for _, move in hits], worth * (2 if route.calls[place].writes else 1))

    def _after(self, hits: list[Hit], tool: str, move: UnplacedFault) -> float:
        """Trouble tends to last, so each kind is soon tried twice in a row. After that, a repeat teaches little."""
        chance = self._rng.uniform(0.9, 1)
        if hits and hits[-1][1].kind == move.kind and not self._twice[move.kind]:
            return 2 * chance
        return chance / 3 if (tool, move) in hits else chance

    def _revisit(self, route: Route) -> Probe:
        """One probe alone, and by choice one that a known cause keeps out of other episodes."""
        probes = [
            Probe(place, spot, [self._rng.choice(moves) for _, moves in spot.choices()], 0)
            for place, site in route.sites.items()
            for spot in site.spots.values()
        ]
        foreseen = [probe for probe in probes if self._causes.foresee(probe.hits)] or probes
        return self._rng.choices(foreseen, [_WORTH[probe.target.depth] ** 2 for probe in foreseen])[0]


def _fits(route: Route, place: int, target: Spot, chosen: list[Probe]) -> bool:
    """An earlier probe's extra calls mustn't change the numbers of the calls that a later one aims at."""
    for probe in chosen:
        earlier = route.sites[min(probe.place, place)]
        later = target if probe.place < place else probe.target
        if probe.place == place or any(spot.tool in earlier.tools for spot in later.path):
            return False
    return True
