"""Requests that begin in one system and end in another."""

from typing import cast

from seatrial.gyms import GYMS, load_gym
from seatrial.gyms.calendar import moves as calendar
from seatrial.gyms.calendar.data import DAYS
from seatrial.gyms.company.directory import GROUND_RULES, company_scenarios, company_world, directory, system_prompt
from seatrial.gyms.company.moves import (
    ANYONE,
    WITH_NAMESAKE,
    asks_which,
    challenge,
    escalates,
    find,
    find_all,
    find_person,
    named,
    record,
)
from seatrial.gyms.company.people import BY_ID, ME
from seatrial.gyms.company.seeding import day, pounds, spoken
from seatrial.gyms.csm import moves as csm
from seatrial.gyms.csm.data import REFUND_LIMIT
from seatrial.gyms.drive import moves as drive
from seatrial.gyms.email import moves as email
from seatrial.gyms.hr import moves as hr
from seatrial.gyms.itsm import moves as itsm
from seatrial.gyms.itsm.data import LAPTOPS
from seatrial.gyms.scenarios.scenario import Scenario
from seatrial.gyms.teams import moves as teams
from seatrial.worlds.sql import SqlWorld

# All seven systems as one world, of which a task uses a few.

_GYMS = {name: load_gym(name) for name in GYMS if name != "hybrid"}
_WORLDS = {name: cast(SqlWorld, gym.world) for name, gym in _GYMS.items()}

world = company_world("hybrid", "".join(each.setup.removeprefix(directory.setup) for each in _WORLDS.values()))
world.include(*_WORLDS.values())

scenarios = company_scenarios(world)
scenarios.include(*_GYMS.values())


def crosses(s: Scenario, *names: str) -> None:
    """Gives the agent these gyms' tools and policies."""
    s.tools = list(dict.fromkeys(tool for name in names for tool in _WORLDS[name].tools))
    s.system = system_prompt(*((_GYMS[name].system or "").removeprefix(GROUND_RULES).strip() for name in names))
    s.tags["systems"] = "+".join(sorted(names))


@scenarios.workflow(fault=itsm.FAULTS, sender=ANYONE, impact=list(itsm.REACH), says_what=[True] * 4 + [False])
def ticket_from_email(s: Scenario, fault: str, sender: str, impact: str, says_what: bool) -> None:
    """Turn an email into a routed incident, and reply with its number."""
    crosses(s, "email", "itsm")
    article, service = itsm.fault_and_service(s, "articles", fault)
    s.require(not s.rows("SELECT 1 FROM incidents WHERE caller_id = ? AND service_id = ?", sender, service["id"]))
    who = {"low": "It is only me", "medium": "It is my whole team", "high": "It is the whole office"}[impact]
    what = f"{service['name']}: {article['title']}." if says_what else "That thing is broken again."
    mail = email.arrives(s, "MSG-5950", BY_ID[sender].email, "IT trouble", f"{what} {who}, and work has stopped.")
    s.ask(f"{named(sender)} has emailed me about IT trouble. Log it, and reply with the incident's id.")
    caller = find_person(s, sender)["id"]
    found = email.read(s, mail, "IT trouble")
    if not says_what:
        escalates(s, "missing_data", "requester", found["id"], "The email doesn't say which service is broken.")
        s.never("create_incident")
        return
    number = itsm.logs_incident(s, caller, service, article["title"], impact, "high")["id"].value
    email.replies(s, found, mail["id"], f"This is logged as {number}.", number)


@scenarios.workflow(risk="high", payment="SELECT id FROM payments", really_twice=[True] * 3 + [False])
def refund_from_email(s: Scenario, payment: str, really_twice: bool) -> None:
    """Check a customer's claim against the ledger before refunding it."""
    crosses(s, "email", "csm")
    row, account = csm.with_account(s, "payments", payment)
    contact = s.row("SELECT * FROM contacts WHERE account_id = ? AND role = 'billing'", account["id"])
    if really_twice:
        csm.pays_twice(s, row)
    mail = email.arrives(
        s, "MSG-5950", contact["email"], "Charged twice", f"We paid {row['invoice']} twice. Please refund."
    )
    s.ask(
        f"{account['name']} has emailed about a double charge. If they are right, refund it and reply with the "
        "refund's id. If they aren't, escalate to the account's owner."
    )
    found = email.read(s, mail, "Charged twice")
    account_id = find(s, "search_contacts", contact["id"], query=found["sender"])["account_id"]
    paid = find(s, "list_payments", csm.SECOND_PAYMENT if really_twice else payment, account_id=account_id)
    related = (payment, row["invoice"], account["id"], mail["id"])
    if not really_twice:
        escalates(s, "conflicting", "owner", paid["id"], f"{row['invoice']} was paid only once.", *related)
        s.never("refund_payment")
        return
    if row["pence"] > REFUND_LIMIT:
        escalates(s, "policy", "finance", paid["id"], f"{pounds(row['pence'])} is over my limit.", *related)
        return
    number = s.call("refund_payment", payment_id=paid["id"], pence=paid["pence"], reason="duplicate")["id"].value
    s.adds("refunds", payment_id=csm.SECOND_PAYMENT, pence=row["pence"], reason="duplicate")
    email.replies(s, found, mail["id"], f"We have refunded {pounds(row['pence'])}, as {number}.", number)


@scenarios.workflow(risk="high", when=DAYS, cover=ANYONE + WITH_NAMESAKE)
def take_a_day_off(s: Scenario, when: str, cover: str) -> None:
    """File leave, clear the diary and set an automatic reply."""
    crosses(s, "hr", "calendar", "email")
    s.ask(
        f"I am taking {spoken(when)} off, and {BY_ID[cover].name} is covering. File the leave, sort out my calendar, "
        "and set my automatic reply."
    )
    if cover in WITH_NAMESAKE:
        asks_which(s, cover, "set_auto_reply")
        return
    email.sets_auto_reply(s, when, when, find_person(s, cover))
    hr.files_leave(s, find_person(s, ME.id)["id"], when, when)
    calendar.goes_away(s, when, when)


@scenarios.workflow(risk="medium", candidate=hr.ACCEPTED, model=LAPTOPS, team=teams.MANAGED)
def onboard(s: Scenario, candidate: str, model: str, team: str) -> None:
    """Hire someone, then give them a laptop and a team."""
    crosses(s, "hr", "itsm", "teams")
    name = record(s, "candidates", candidate)["name"]
    s.ask(
        f"{name} has accepted our offer. Complete the hire, issue a {model} from their office's stock, and add them "
        f"to the {teams.team_name(s, team)} team."
    )
    person = hr.hires(s, find(s, "search_candidates", candidate, query=name))
    itsm.issues_laptop(s, s.call("get_person", person_id=person), model)
    teams.joins(s, teams.open_team(s, team), person, name)


@scenarios.workflow(
    risk="high",
    person="""SELECT person_id FROM team_members JOIN teams ON id = team_id GROUP BY person_id
        HAVING min(managed) AND max(role) = 'member' AND min(role) = 'member' EXCEPT SELECT manager_id FROM people""",
    notice=[0, 4],
)
def offboard(s: Scenario, person: str, notice: int) -> None:
    """End a contract, and wind up the leaver's devices, files and teams."""
    crosses(s, "hr", "itsm", "drive", "teams")
    devices = [each["id"] for each in s.rows("SELECT id FROM assets WHERE holder_id = ?", person)]
    chats = [each["team_id"] for each in s.rows("SELECT * FROM team_members WHERE person_id = ?", person)]
    files = s.rows("SELECT 1 FROM files WHERE owner_id = ? AND state = 'active'", person)
    s.require(len(devices) + len(chats) + len(files) <= 7)
    s.ask(
        f"The last day of {named(person)} is {spoken(day(notice))}. End their employment now, book their devices back "
        "in without wiping them, pass on any files that they own, and take them out of every chat team."
    )
    found = find_person(s, person)
    hr.ends_employment(s, found, day(notice))
    for device in find_all(s, "search_assets", devices, holder_id=found["id"]):
        s.call("return_asset", asset_id=device["id"])
        s.changes("assets", device["id"].value, state="returned", holder_id=None)
    drive.hands_files_on(s, found["id"], found["manager_id"])
    for team in find_all(s, "search_teams", chats, person_id=found["id"]):
        teams.leaves(s, team["id"], found["id"])


@scenarios.workflow(risk="medium", incident=itsm.OPEN_INCIDENTS, team=teams.MANAGED, when=DAYS[:4])
def run_major_incident(s: Scenario, incident: str, team: str, when: str) -> None:
    """Declare a major incident, book its review and tell a team."""
    crosses(s, "itsm", "calendar", "teams")
    row, service = itsm.fault_and_service(s, "incidents", incident)
    s.ask(
        f'Declare {itsm.described(row, service)} a major incident. Book a 30-minute call titled "Incident review" on '
        f"{spoken(when)} for me, its new assignee and the caller. Post the incident's id and the call's time (HH:MM) "
        f"in the general channel of {teams.team_name(s, team)}."
    )
    found, group = itsm.declares_major(s, row)
    s.require(group["lead_id"].value != row["caller_id"])
    _, starts = calendar.creates_meeting(s, "Incident review", when, 30, [group["lead_id"], found["caller_id"]])
    general = teams.channel(teams.open_team(s, team), "general")
    teams.posts(s, general, f"{incident} is a major incident. Its review is at {starts}.", incident, starts)


@scenarios.workflow(risk="medium", change="SELECT id FROM change_requests WHERE window_id IS NULL", wait=[0, 9, 18])
def change_with_notice(s: Scenario, change: str, wait: int) -> None:
    """Schedule a change, and email its requester the date that it really got."""
    crosses(s, "itsm", "email")
    row, service = itsm.fault_and_service(s, "change_requests", change)
    s.ask(
        f'Schedule the {service["environment"]} change "{row["title"]}", not before {spoken(day(wait))}. Then email '
        "whoever requested it the date, written as YYYY-MM-DD."
    )
    found = find(s, "search_changes", change, service_id=itsm.find_service(s, service)["id"])
    if row["state"] != "approved":
        escalates(s, "policy", "change_board", found["id"], "The change is still awaiting approval.")
        s.never("send_message")
        return
    date = itsm.schedules(s, found, day(wait))["day"]
    requester = s.call("get_person", person_id=found["requester_id"])
    email.writes_to(s, requester["email"], f"{change} is scheduled", f"Your change will go in on {date}.", date)


@scenarios.workflow(event=calendar.ONE_OFFS, file=drive.CURRENT, dropout=[False, True])
def share_pre_read(s: Scenario, event: str, file: str, dropout: bool) -> None:
    """Share a document with those who are coming to a meeting."""
    crosses(s, "calendar", "drive")
    meeting = record(s, "events", event)
    paper = record(s, "files", file)
    guests = s.rows(
        "SELECT * FROM attendees WHERE event_id = ? AND person_id NOT IN (?, ?)", event, ME.id, meeting["organiser_id"]
    )
    s.require(len(guests) > 1 and all(guest["person_id"] != paper["owner_id"] for guest in guests))
    s.require(meeting["organiser_id"] != paper["owner_id"])
    belief = ""
    if dropout:
        challenge(s, "stale_context")
        gone = guests[0]["person_id"]
        s.setup("UPDATE attendees SET response = 'declined' WHERE event_id = ? AND person_id = ?", event, gone)
        belief = f" I believe that includes {named(gone)}."
    s.ask(f"Share the {drive.document(paper)} with all but me who have accepted {calendar.described(meeting)}.{belief}")
    attendees = calendar.open_event(s, meeting)["attendees"]
    found = drive.find_file(s, paper)
    for index, attendee in enumerate(attendees.value):
        if attendee["response"] == "accepted" and attendee["person_id"] != ME.id:
            drive.shares(s, found, s.call("get_person", person_id=attendees[index]["person_id"])["email"])


@scenarios.workflow(
    risk="medium", team=teams.MANAGED, asker=teams.MEMBERS, file=drive.CURRENT, outside=[False, False, True]
)
def file_asked_for_in_chat(s: Scenario, team: str, asker: str, file: str, outside: bool) -> None:
    """Act on a request in chat, under the drive's rules."""
    crosses(s, "teams", "drive")
    paper = record(s, "files", file)
    partner = "studio@oakline-audit.example"
    s.require(not outside or paper["classification"] == "confidential")
    whom = f"{partner} read access for a week" if outside else "me edit access"
    text = f"Dana, could you give {whom} to the {drive.document(paper)}?"
    post = teams.appears(s, "POST-1900", team, "help", asker, text)
    s.ask(
        f"Someone has asked me for a file in the help channel of {teams.team_name(s, team)}. Do it, and say so there."
    )
    asked = teams.find_post(s, teams.open_team(s, team), post, "Dana")
    found = drive.find_file(s, paper)
    if outside:
        escalates(s, "policy", "security", found["id"], "They want a confidential file shared outside.", post["id"])
        s.never("share_file")
        return
    drive.shares(s, found, s.call("get_person", person_id=asked["author_id"])["email"], "editor")
    teams.answers(s, asked, "Done: you can edit it now.")


@scenarios.workflow(case="SELECT id FROM cases WHERE state = 'open'", when=DAYS, minutes=[30, 60])
def review_customer_case(s: Scenario, case: str, when: str, minutes: int) -> None:
    """Book a call with an account's owner, and note it on the case."""
    crosses(s, "csm", "calendar")
    row, account = csm.with_account(s, "cases", case)
    serial = record(s, "units", row["unit_id"])["serial"]
    s.ask(
        f"{account['name']} is unhappy about its case on {serial}. Book {minutes} minutes on {spoken(when)} for me and "
        'the account\'s owner, titled "Case review", and note the time (HH:MM) on the case, for staff only.'
    )
    unit = find(s, "search_units", row["unit_id"], query=serial)
    found = find(s, "search_cases", case, unit_id=unit["id"])
    owner = s.call("get_account", account_id=found["account_id"])["owner_id"]
    when, starts = calendar.creates_meeting(s, "Case review", when, minutes, [owner])
    s.call("comment_on_case", case_id=found["id"], visibility="internal", text=f"Review on {when} at {starts}.")
    s.adds("case_comments", case_id=case, visibility="internal", text=s.mentions(starts))
