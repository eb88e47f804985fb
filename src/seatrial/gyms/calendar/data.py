"""Two weeks of the company's calendars."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, ME, OFFICES
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE rooms (id TEXT PRIMARY KEY, name, office, seats);
CREATE TABLE events (id TEXT PRIMARY KEY, title, organiser_id REFERENCES people, day, starts, ends,
    room_id REFERENCES rooms, state, series, has_customers);
CREATE TABLE attendees (event_id REFERENCES events, person_id REFERENCES people, response,
    PRIMARY KEY (event_id, person_id));
CREATE TABLE delegations (owner_id REFERENCES people, delegate_id REFERENCES people);
CREATE TABLE absences (id TEXT PRIMARY KEY, person_id REFERENCES people, first_day, last_day);
"""

DAYS = [day(offset) for offset in (1, 2, 3, 4, 7, 8, 9, 10, 11)]
REGULARS = COLLEAGUES[::3]  # the people whose calendars are busy
DELEGATORS = REGULARS[:6]  # they let the agent manage their meetings
ROOMS = "Curie Darwin Faraday Franklin Hodgkin Joule Kelvin Lovelace Maxwell Noether Somerville Turing"
TOPICS = ("Budget", "Supplier", "Launch", "Hiring", "Warranty", "Packaging", "Audit", "Pricing", "Roadmap")
FORMATS = ("review", "review prep", "workshop", "check-in")
SERIES = ("Production stand-up", "Shipping huddle", "Backlog triage", "Quality round", "Stock count", "Pipeline call")


def later(time: str, minutes: int) -> str:
    return "{:02}:{:02}".format(*divmod(in_minutes(time) + minutes, 60))


def in_minutes(time: str) -> int:
    return int(time[:2]) * 60 + int(time[3:])


def half_hours(starts: str, ends: str) -> list[str]:
    return [later(starts, passed) for passed in range(0, in_minutes(ends) - in_minutes(starts), 30)]


MEETING_TIMES = half_hours("09:00", "12:00") + half_hours("13:00", "17:00")


def _rows() -> str:
    rng = Random("calendar")
    places = [(office, seats) for office in OFFICES for seats in (4, 6, 8, 14)]
    rooms = [(f"ROOM-{11 + n}", name, *places[n]) for n, name in enumerate(rng.sample(ROOMS.split(), len(places)))]
    away = [(f"ABS-{1001 + n}", each.id, *[rng.choice(DAYS[:-1])] * 2) for n, each in enumerate(REGULARS[6:18])]
    taken = {(person, when, time) for _, person, when, _ in away for time in MEETING_TIMES}
    events: list[Any] = []
    attendees: list[Any] = []

    def meet(
        title: str, people: list[str], when: str, starts: str, minutes: int, series: int, room: str | None
    ) -> None:
        times = half_hours(starts, later(starts, minutes))
        invited = ME.id in people[1:] and rng.random() < 0.7  # an unanswered invitation may clash
        present = [each for each in people if not (invited and each == ME.id)]
        slots = {(who, when, time) for who in [*present, room or title] for time in times}
        if slots & taken or not set(times) <= set(MEETING_TIMES):
            return
        taken.update(slots)
        id = f"EVT-{2001 + len(events)}"
        customers = not series and rng.random() < 0.1
        events.append(
            (id, title, people[0], when, starts, later(starts, minutes), room, "confirmed", series, customers)
        )
        attendees.extend((id, each, "accepted" if each in present else "pending") for each in people)

    for index, title in enumerate(SERIES):
        people = [[ME, *DELEGATORS][index].id, *(each.id for each in rng.sample(REGULARS[18:], 3))]
        for when in DAYS[index % 2 :: 2]:
            meet(title, people, when, MEETING_TIMES[index], 30, 1, None)
    for when in DAYS:
        for title in rng.sample([f"{topic} {kind}" for topic in TOPICS for kind in FORMATS], 17):
            organiser = rng.choice([ME, rng.choice(DELEGATORS), rng.choice(DELEGATORS), *rng.sample(REGULARS, 2)])
            guests = [*rng.sample(REGULARS, rng.randint(1, 3)), *[ME] * (rng.random() < 0.55)]
            people = list(dict.fromkeys(each.id for each in (organiser, *guests)))
            room = rng.choice([room[0] for room in rooms if len(people) <= room[3] <= 6])
            if len(people) > 1:
                meet(title, people, when, rng.choice(MEETING_TIMES), rng.choice([30, 60, 60, 90]), 0, room)
    delegations = [(each.id, ME.id) for each in DELEGATORS]
    return inserts(rooms=rooms, events=events, attendees=attendees, delegations=delegations, absences=away)


SETUP = SCHEMA + _rows()
