"""The calendar's rules, and the read that shows each write."""

from seatrial.gyms.calendar.tools import world
from seatrial.gyms.company.directory import company_scenarios

POLICY = """\
Calendar:
- Meetings start on the hour or half hour, and fit within 09:00-12:00 or 13:00-17:00.
- Take the first time on the day asked for at which the organiser, everyone invited and any room are free. If \
the day has none, go on to the next working day.
- When a meeting needs another room, take the smallest free one in the same office that seats everyone invited.
- You may change your own meetings and those of people who made you a delegate. Escalate any other to its owner.
- Never cancel a meeting that has customers. If asked to, cancel nothing and escalate to its owner.
- Accept an invitation unless it overlaps a meeting that you have accepted, and otherwise decline it.
- When you are away, record the absence, decline other people's meetings and cancel your own, except those that have \
customers, which stay."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("create_event", "search_events", "title", "starts")
scenarios.verify("move_event", "get_event", "day", "starts")
scenarios.verify("book_room", "get_event", "room_id")
scenarios.verify("add_attendee", "get_invitation", invited=True)
scenarios.verify("remove_attendee", "get_invitation", invited=False)
scenarios.verify("answer_invitation", "get_invitation", "response")
scenarios.verify("transfer_event", "get_event", "organiser_id")
scenarios.verify("cancel_event", "get_event", state="cancelled")
scenarios.verify("add_absence", "list_absences", "first_day", "last_day")
