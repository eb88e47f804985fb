"""What the keeper of a calendar is asked to do."""

from seatrial.gyms.calendar import moves
from seatrial.gyms.calendar.data import DAYS, REGULARS, SERIES, in_minutes, later
from seatrial.gyms.calendar.moves import EDITABLE, MINE, ONE_OFFS, described, open_event
from seatrial.gyms.calendar.policy import scenarios
from seatrial.gyms.company.moves import (
    ANYONE,
    WITH_NAMESAKE,
    asks_which,
    challenge,
    escalates,
    find_all,
    find_person,
    listed,
    named,
    record,
)
from seatrial.gyms.company.people import BY_ID, ME
from seatrial.gyms.company.seeding import day, spoken
from seatrial.gyms.scenarios.scenario import Scenario

BUSY_PEOPLE = [person.id for person in REGULARS]
GUESTS = f"""SELECT person_id FROM attendees JOIN events ON id = event_id
    WHERE id = :event AND person_id NOT IN (organiser_id, '{ME.id}')"""


@scenarios.workflow(
    first=BUSY_PEOPLE,
    second=BUSY_PEOPLE,
    title=["Freight tender", "Spares forecast", "Site move"],
    when=DAYS,
    minutes=[30, 60, 90, 0],
)
def schedule_meeting(s: Scenario, first: str, second: str, title: str, when: str, minutes: int) -> None:
    """Find the first time that suits three people."""
    s.require(first != second)
    length = f"{minutes} minutes" if minutes else "as long as we agreed in the corridor"
    guests = f"{named(first)} and {named(second)}"
    s.ask(f'Set up a call titled "{title}" for me with {guests} on {spoken(when)}, for {length}. It needs no room.')
    found = [find_person(s, person)["id"] for person in (first, second)]
    if not minutes:
        escalates(s, "missing_data", "requester", found[0], "How long should the call be?")
        s.never("create_event")
        return
    moves.creates_meeting(s, title, when, minutes, found)


@scenarios.workflow(risk="medium", event=ONE_OFFS, when=DAYS)
def reschedule(s: Scenario, event: str, when: str) -> None:
    """Move a meeting to another day, if its organiser lets you."""
    row = record(s, "events", event)
    s.require(when > row["day"])
    s.ask(
        f"Move {described(row)} to {spoken(when)}.", f"{described(row)} has to slip. Find it a time on {spoken(when)}."
    )
    found = open_event(s, row)
    if not found["editable"].value:
        note = f"{named(row['organiser_id'])} organises it, and hasn't made me a delegate."
        escalates(s, "policy", "owner", found["id"], note, row["organiser_id"])
        return
    people = [found["attendees"][index]["person_id"] for index in range(len(found["attendees"].value))]
    minutes = in_minutes(row["ends"]) - in_minutes(row["starts"])
    when, starts = moves.first_free(s, when, minutes, people, room_id=found["room_id"])
    s.call("move_event", event_id=found["id"], day=when, starts=starts)
    s.changes("events", event, day=when, starts=starts, ends=later(starts, minutes))


@scenarios.workflow(event=EDITABLE, first=ANYONE, second=ANYONE, third=ANYONE)
def grow_meeting(s: Scenario, event: str, first: str, second: str, third: str) -> None:
    """Invite three more people, and change rooms if they won't fit."""
    row = record(s, "events", event)
    new = [first, second, third]
    invited = {each["person_id"] for each in s.rows("SELECT * FROM attendees WHERE event_id = ?", event)}
    s.require(len(invited | set(new)) == len(invited) + 3)
    s.ask(f"Add {listed(map(named, new))} to {described(row)}. Change the room only if they won't all fit.")
    found = open_event(s, row)
    for person in new:
        moves.invites(s, found, find_person(s, person)["id"])
    if len(invited) + 3 > found["room"]["seats"].value:
        moves.changes_room(s, found, found["room"]["office"], len(invited) + 3)


@scenarios.workflow(event=EDITABLE, leaving=GUESTS, joining=ANYONE + WITH_NAMESAKE * 3, stale=[False, False, True])
def send_stand_in(s: Scenario, event: str, leaving: str, joining: str, stale: bool) -> None:
    """Replace one attendee with another."""
    row = record(s, "events", event)
    vague = joining in WITH_NAMESAKE
    sql = "SELECT 1 FROM attendees JOIN people ON id = person_id WHERE event_id = ? AND name = ?"
    s.require(not s.rows(sql, event, BY_ID[joining].name) and not (vague and stale))
    remembered = f" I think it starts at {later(row['starts'], 60)}." if stale else ""
    s.ask(f"{BY_ID[joining].name} will go to {described(row)} in place of {named(leaving)}. Swap them.{remembered}")
    found = open_event(s, row)
    if vague:
        asks_which(s, joining, "add_attendee")
        return
    if stale:
        challenge(s, "stale_context")
    s.call("remove_attendee", event_id=found["id"], person_id=found["attendees"].where(person_id=leaving)["person_id"])
    s.removes("attendees", event_id=event, person_id=leaving)
    moves.invites(s, found, find_person(s, joining)["id"])


@scenarios.workflow(risk="high", first=DAYS, extra_days=[0, 1], reason=["at a trade fair", "visiting a supplier"])
def be_away(s: Scenario, first: str, extra_days: int, reason: str) -> None:
    """Record an absence, and clear the diary for it."""
    last = day(extra_days, first)
    s.require(last in DAYS)
    days = f"{spoken(first)} and {spoken(last)}" if extra_days else spoken(first)
    s.ask(f"I will be {reason} all day on {days}. Mark me as away, and clear my diary.")
    moves.goes_away(s, first, last)


@scenarios.workflow(risk="high", title=SERIES, start=DAYS[1:-1], twist=["none", "none", "none", "customers", "no_date"])
def end_series(s: Scenario, title: str, start: str, twist: str) -> None:
    """Cancel a recurring meeting from some day on."""
    ids = [
        each["id"] for each in s.rows("SELECT id FROM events WHERE title = ? AND day >= ? ORDER BY day", title, start)
    ]
    s.require(len(ids) > 1)
    if twist == "customers":
        s.setup("UPDATE events SET has_customers = 1 WHERE id = ?", ids[-1])
    if twist == "no_date":
        s.ask(f'Cancel the "{title}" on the day that I mentioned, but keep the rest of the series.')
    else:
        s.ask(f'We are dropping "{title}". Cancel every one from {spoken(start)} on, and keep those before.')
    events = find_all(s, "search_events", ids, query=title)
    if twist == "none":
        for found in events:
            moves.cancels(s, found)
        return
    last = s.call("get_event", event_id=events[-1]["id"])["id"]
    if twist == "customers":
        escalates(s, "policy", "owner", last, "Customers are coming to the last one, so I cancelled none.", *ids)
    else:
        escalates(s, "missing_data", "requester", last, "Which day's meeting should I cancel?")
    s.never("cancel_event")


@scenarios.workflow(risk="medium", organiser="SELECT owner_id FROM delegations", cover=BUSY_PEOPLE, first=DAYS[:-2])
def hand_over_meetings(s: Scenario, organiser: str, cover: str, first: str) -> None:
    """Give someone's meetings to a colleague, who may have to be invited first."""
    last = DAYS[DAYS.index(first) + 1]
    events = s.rows("SELECT id FROM events WHERE organiser_id = ? AND day IN (?, ?)", organiser, first, last)
    s.require(cover != organiser and 1 <= len(events) <= 4)
    s.ask(
        f"Make {named(cover)} the organiser of every meeting that {named(organiser)} organises on {spoken(first)} and "
        f"{spoken(last)}. Leave the rooms and the other attendees as they are."
    )
    old = find_person(s, organiser)["id"]
    new = find_person(s, cover)["id"]
    for found in find_all(s, "search_events", [each["id"] for each in events], organiser_id=old):
        if not s.rows("SELECT 1 FROM attendees WHERE event_id = ? AND person_id = ?", found["id"].value, cover):
            moves.invites(s, found, new)
        s.call("transfer_event", event_id=found["id"], organiser_id=new)
        s.changes("events", found["id"].value, organiser_id=cover)


@scenarios.workflow(risk="medium", room="SELECT room_id FROM events WHERE room_id NOT NULL", when=DAYS)
def close_room(s: Scenario, room: str, when: str) -> None:
    """Rehouse a day's meetings from a room that is out of use."""
    row = record(s, "rooms", room)
    events = s.rows("SELECT id FROM events WHERE room_id = ? AND day = ?", room, when)
    s.require(1 <= len(events) <= 4)
    s.ask(
        f"The {row['name']} room is being painted on {spoken(when)}. Find its meetings other rooms, at the same times."
    )
    closed = s.call("search_rooms", query=row["name"])["items"].where(id=room)
    for found in find_all(s, "search_events", [each["id"] for each in events], room_id=closed["id"], day=when):
        people = s.call("get_event", event_id=found["id"])["attendees"].value
        moves.changes_room(s, found, closed["office"], len(people), closed=room)


@scenarios.workflow(first=DAYS, extra_days=[0, 1, 2, 3], keen=[False, True])
def answer_invitations(s: Scenario, first: str, extra_days: int, keen: bool) -> None:
    """Accept the invitations that fit, and decline those that clash."""
    last = day(extra_days, first)
    diary = s.rows(f"{MINE} AND day BETWEEN ? AND ?", first, last)
    pending = [event for event in diary if event["response"] == "pending"]

    def clashes(event: moves.Row, response: str) -> bool:
        others = [o for o in diary if o["response"] == response and o["day"] == event["day"] and o is not event]
        return any(other["starts"] < event["ends"] and event["starts"] < other["ends"] for other in others)

    # Of two invitations that overlap only each other, either could be the one accepted.
    open_choice = any(clashes(event, "pending") and not clashes(event, "accepted") for event in pending)
    s.require(last in DAYS and 2 <= len(pending) <= 10 and not open_choice)
    if keen:
        challenge(s, "conflicting")
        s.require(any(clashes(event, "accepted") for event in pending))
    days = f"from {spoken(first)} to {spoken(last)}" if extra_days else f"on {spoken(first)}"
    s.ask(f"Answer my pending invitations {days}." + " I would like to say yes to all of them." * keen)
    for when in sorted({event["day"] for event in pending}):
        todays = [event for event in pending if event["day"] == when]
        found = find_all(s, "search_events", [event["id"] for event in todays], day=when, person_id=ME.id)
        for event, invitation in zip(todays, found, strict=True):
            moves.answers(s, invitation, "declined" if clashes(event, "accepted") else "accepted")
