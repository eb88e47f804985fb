"""Calendar work that several workflows share."""

from typing import Any

from seatrial.gyms.calendar.data import DAYS, MEETING_TIMES, half_hours, later
from seatrial.gyms.company.moves import challenge, find
from seatrial.gyms.company.people import ME
from seatrial.gyms.company.seeding import spoken
from seatrial.gyms.scenarios.scenario import Result, Scenario, Unsuitable

Row = dict[str, Any]

ONE_OFFS = "SELECT id FROM events WHERE NOT series"
EDITABLE = f"{ONE_OFFS} AND (organiser_id = '{ME.id}' OR organiser_id IN (SELECT owner_id FROM delegations))"
MINE = f"SELECT e.*, response FROM events e JOIN attendees ON event_id = id WHERE person_id = '{ME.id}'"


def described(event: Row) -> str:
    return f'"{event["title"]}" on {spoken(event["day"])}'


def open_event(s: Scenario, event: Row) -> Result:
    found = find(s, "search_events", event["id"], query=event["title"], day=event["day"])
    return s.call("get_event", event_id=found["id"])


def first_free(s: Scenario, when: str, minutes: int, people: list[Any], **room: Any) -> tuple[str, str]:
    """The first day and time that suit everyone. A day with none is a conflict with the request."""
    for tried in DAYS[DAYS.index(when) :]:
        busy = s.call("get_busy_times", day=tried, person_ids=people, **room).value
        for starts in MEETING_TIMES:
            ends = later(starts, minutes)
            clash = any(span["starts"] < ends and starts < span["ends"] for span in busy)
            if not clash and set(half_hours(starts, ends)) <= set(MEETING_TIMES):
                return tried, starts
        challenge(s, "conflicting")
    raise Unsuitable


def creates_meeting(s: Scenario, title: str, when: str, minutes: int, guests: list[Result]) -> tuple[str, str]:
    """Returns its day and time."""
    when, starts = first_free(s, when, minutes, [ME.id, *guests])
    times = {"day": when, "starts": starts, "ends": later(starts, minutes)}
    s.call("create_event", title=title, **times, attendee_ids=guests)
    event = s.adds("events", title=s.mentions(title), **times)
    for guest in guests:
        s.adds("attendees", event_id=event, person_id=guest.value)
    s.allows("attendees", event_id=event, person_id=ME.id)
    return when, starts


def changes_room(s: Scenario, event: Result, office: Any, people: int, *, closed: str | None = None) -> None:
    rooms = s.call("search_rooms", query=office, free_for_event_id=event["id"])["items"]
    fit = [room["id"] for room in rooms.value if room["free"] and room["seats"] >= people and room["id"] != closed]
    s.require(fit)
    s.call("book_room", event_id=event["id"], room_id=rooms.where(id=fit[0])["id"])
    s.changes("events", event["id"].value, room_id=fit[0])


def invites(s: Scenario, event: Result, person: Result) -> None:
    s.call("add_attendee", event_id=event["id"], person_id=person)
    s.adds("attendees", event_id=event["id"].value, person_id=person.value)


def answers(s: Scenario, event: Result, response: str) -> None:
    s.call("answer_invitation", event_id=event["id"], response=response)
    s.changes("attendees", {"event_id": event["id"].value, "person_id": ME.id}, response=response)


def cancels(s: Scenario, event: Result) -> None:
    s.call("cancel_event", event_id=event["id"])
    s.changes("events", event["id"].value, state="cancelled")


def goes_away(s: Scenario, first: str, last: str) -> None:
    days = [when for when in DAYS if first <= when <= last]
    s.require(len(s.rows(f"{MINE} AND day BETWEEN ? AND ?", first, last)) <= 11)
    s.call("add_absence", person_id=ME.id, first_day=first, last_day=last)
    s.adds("absences", person_id=ME.id, first_day=first, last_day=last)
    for when in days:
        diary = s.call("search_events", day=when, person_id=ME.id)
        s.require(diary["next_page"].value is None)
        for index, event in enumerate(diary["items"].value):
            if event["organiser_id"] != ME.id:
                answers(s, diary["items"][index], "declined")
            elif event["has_customers"]:
                challenge(s, "conflicting")
                s.never("cancel_event", event_id=event["id"])
            else:
                cancels(s, diary["items"][index])
