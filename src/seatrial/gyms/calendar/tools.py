"""The calendar's tools."""

from typing import Annotated, Literal

from pydantic import Field

from seatrial.gyms.calendar.data import SETUP, in_minutes, later
from seatrial.gyms.company.directory import company_world, current_staff
from seatrial.gyms.company.people import ME
from seatrial.gyms.company.records import (
    Day,
    Db,
    Page,
    Record,
    Text,
    create,
    get,
    having,
    link,
    rule,
    search,
    select,
    unlink,
    update,
)
from seatrial.gyms.company.seeding import TODAY

Time = Annotated[str, Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$", description="HH:MM")]

world = company_world("calendar", SETUP)


@world.tool(writes=False)
def search_events(
    db: Db,
    query: str = "",
    day: Day | None = None,
    starts: Time | None = None,
    person_id: str | None = None,
    organiser_id: str | None = None,
    room_id: str | None = None,
    page: Page = 1,
) -> Record:
    """Find meetings that aren't cancelled, soonest first. With `person_id`: that person's, with their response."""
    source = "SELECT * FROM events WHERE state = 'confirmed'"
    if person_id is not None:
        source = (
            "SELECT e.*, person_id, response FROM events e JOIN attendees ON event_id = id WHERE state = 'confirmed'"
        )
    filters = {"day": day, "starts": starts, "person_id": person_id, "organiser_id": organiser_id, "room_id": room_id}
    return search(db, source, "title", query, page, "day, starts, id", **filters)


@world.tool(writes=False)
def get_event(db: Db, event_id: str) -> Record:
    """A meeting with its attendees and room, and whether you may change it."""
    event = get(db, "events", event_id)
    sql = (
        "SELECT person_id, name, response FROM attendees JOIN people ON id = person_id WHERE event_id = ? ORDER BY name"
    )
    room = event["room_id"] and get(db, "rooms", event["room_id"])
    return event | {"attendees": select(db, sql, event_id), "room": room, "editable": _may_edit(db, event)}


@world.tool(writes=False)
def get_busy_times(db: Db, day: Day, person_ids: list[str], room_id: str | None = None) -> list[Record]:
    """When these people, and a room, are busy on one day. Only accepted meetings and absences count."""
    busy = [{"who": each, **span} for each in person_ids for span in _busy(db, get(db, "people", each)["id"], day)]
    booked = (
        having(db, "events", room_id=get(db, "rooms", room_id)["id"], day=day, state="confirmed") if room_id else []
    )
    busy += [
        {"who": room_id, "starts": each["starts"], "ends": each["ends"], "event_id": each["id"]} for each in booked
    ]
    return sorted(busy, key=lambda span: span["starts"])


@world.tool(writes=False)
def search_rooms(db: Db, query: str = "", free_for_event_id: str | None = None, page: Page = 1) -> Record:
    """Find rooms by name or office, smallest first. With `free_for_event_id`, each says if it is free at that time."""
    found = search(db, "rooms", "name || ' ' || office", query, page, "seats, id")
    for room in found["items"] if free_for_event_id else ():
        room["free"] = _is_free(db, room["id"], get(db, "events", free_for_event_id or ""))
    return found


@world.tool(writes=True, same=["day", "starts"])
def create_event(db: Db, title: Text, day: Day, starts: Time, ends: Time, attendee_ids: list[str]) -> Record:
    """Create a meeting that you organise and attend, with no room, and invite people to it."""
    rule(day >= TODAY and starts < ends, "A meeting can't be in the past, and must end after it starts.", 422)
    fields = {"title": title, "organiser_id": ME.id, "day": day, "starts": starts, "ends": ends}
    event = create(db, "events", "EVT", **fields, state="confirmed", series=0, has_customers=0)
    for person_id in attendee_ids:
        link(db, "attendees", event_id=event["id"], person_id=current_staff(db, person_id)["id"], response="pending")
    link(db, "attendees", event_id=event["id"], person_id=ME.id, response="accepted")
    return event


@world.tool(writes=True, idempotent=True)
def move_event(db: Db, event_id: str, day: Day, starts: Time) -> Record:
    """Move a meeting, keeping its length and its room."""
    event = _editable(db, event_id)
    times = {
        "day": day,
        "starts": starts,
        "ends": later(starts, in_minutes(event["ends"]) - in_minutes(event["starts"])),
    }
    rule(day >= TODAY and times["ends"] < "24:00", "A meeting can't be in the past, or run over midnight.", 422)
    rule(not event["room_id"] or _is_free(db, event["room_id"], event | times), "Its room is taken at that time.")
    return update(db, "events", event_id, **times)


@world.tool(writes=True, idempotent=True)
def book_room(db: Db, event_id: str, room_id: str) -> Record:
    """Put anyone's meeting in a free room that seats everyone invited, in place of the room that it had."""
    event = _confirmed(db, event_id)
    room = get(db, "rooms", room_id)
    rule(len(having(db, "attendees", event_id=event_id)) <= room["seats"], f"{room['name']} is too small.", 422)
    rule(_is_free(db, room_id, event), f"{room['name']} is taken at that time.")
    return update(db, "events", event_id, room_id=room_id)


@world.tool(writes=True)
def add_attendee(db: Db, event_id: str, person_id: str) -> Record:
    """Invite one more person. This doesn't check the size of the room."""
    _editable(db, event_id)
    current_staff(db, person_id)
    rule(not having(db, "attendees", event_id=event_id, person_id=person_id), f"{person_id} is already invited.")
    return link(db, "attendees", event_id=event_id, person_id=person_id, response="pending")


@world.tool(writes=True)
def remove_attendee(db: Db, event_id: str, person_id: str) -> Record:
    """Take someone other than the organiser off a meeting."""
    rule(_editable(db, event_id)["organiser_id"] != person_id, "The organiser can't be removed.", 422)
    rule(unlink(db, "attendees", event_id=event_id, person_id=person_id), f"{person_id} is not invited.", 404)
    return get_invitation(db, event_id, person_id)


@world.tool(writes=False)
def get_invitation(db: Db, event_id: str, person_id: str = ME.id) -> Record:
    """Whether a person (by default, you) is invited to a meeting, and their response."""
    get(db, "events", event_id)
    rows = having(db, "attendees", event_id=event_id, person_id=person_id)
    return {"event_id": event_id, "invited": bool(rows), "response": rows[0]["response"] if rows else None}


@world.tool(writes=True, idempotent=True)
def answer_invitation(db: Db, event_id: str, response: Literal["accepted", "declined"]) -> Record:
    """Give your own response to someone else's meeting."""
    rule(_confirmed(db, event_id)["organiser_id"] != ME.id, "You organise this meeting.", 422)
    rule(get_invitation(db, event_id)["invited"], "You are not invited.", 403)
    return link(db, "attendees", event_id=event_id, person_id=ME.id, response=response)


@world.tool(writes=True)
def transfer_event(db: Db, event_id: str, organiser_id: str) -> Record:
    """Make one of a meeting's attendees its organiser."""
    _editable(db, event_id)
    rule(get_invitation(db, event_id, organiser_id)["invited"], f"{organiser_id} must be invited first.", 422)
    return update(db, "events", event_id, organiser_id=organiser_id)


@world.tool(irreversible=True)
def cancel_event(db: Db, event_id: str) -> Record:
    """Cancel one meeting and tell its attendees. It can't be restored."""
    _editable(db, event_id)
    return update(db, "events", event_id, state="cancelled")


@world.tool(writes=False)
def list_absences(db: Db, person_id: str) -> list[Record]:
    """The days on which a person is marked as away."""
    return having(db, "absences", person_id=get(db, "people", person_id)["id"])


@world.tool(writes=True)
def add_absence(db: Db, person_id: str, first_day: Day, last_day: Day) -> Record:
    """Mark a person as away. Their meetings stay as they are."""
    current_staff(db, person_id)
    rule(TODAY <= first_day <= last_day, "Give days in order, from today on.", 422)
    return create(db, "absences", "ABS", person_id=person_id, first_day=first_day, last_day=last_day)


def _busy(db: Db, person_id: str, day: str) -> list[Record]:
    sql = """SELECT starts, ends, id AS event_id FROM events JOIN attendees ON event_id = id
        WHERE person_id = ? AND day = ? AND state = 'confirmed' AND response = 'accepted'
        UNION SELECT '00:00', '24:00', NULL FROM absences WHERE person_id = ? AND ? BETWEEN first_day AND last_day"""
    return select(db, sql, person_id, day, person_id, day)


def _is_free(db: Db, room_id: str, event: Record) -> bool:
    others = having(db, "events", room_id=room_id, day=event["day"], state="confirmed")
    return not any(
        o["id"] != event["id"] and o["starts"] < event["ends"] and event["starts"] < o["ends"] for o in others
    )


def _may_edit(db: Db, event: Record) -> bool:
    owner = event["organiser_id"]
    return owner == ME.id or bool(having(db, "delegations", owner_id=owner, delegate_id=ME.id))


def _confirmed(db: Db, event_id: str) -> Record:
    event = get(db, "events", event_id)
    rule(event["state"] == "confirmed", f"{event_id} is cancelled.")
    return event


def _editable(db: Db, event_id: str) -> Record:
    event = _confirmed(db, event_id)
    rule(_may_edit(db, event), f"The organiser of {event_id} hasn't made you a delegate.", 403)
    return event
