"""What the service desk is asked to do."""

from seatrial.gyms.company.moves import ANYONE, challenge, escalates, find, find_all, find_person, named, record
from seatrial.gyms.company.seeding import day, spoken
from seatrial.gyms.itsm import moves
from seatrial.gyms.itsm.data import OPEN, priority
from seatrial.gyms.itsm.moves import FAULTS, OPEN_INCIDENTS, PRESSURE, REACH, described, fault_and_service
from seatrial.gyms.itsm.policy import scenarios
from seatrial.gyms.scenarios.scenario import Scenario


@scenarios.workflow(fault=FAULTS, caller=ANYONE, impact=list(REACH), urgency=list(PRESSURE), known=[False] * 3 + [True])
def log_incident(s: Scenario, fault: str, caller: str, impact: str, urgency: str, known: bool) -> None:
    """Log a fault and route it, unless the caller has it open already."""
    article, service = fault_and_service(s, "articles", fault)
    s.require(not s.rows("SELECT 1 FROM incidents WHERE caller_id = ? AND service_id = ?", caller, service["id"]))
    report = f'{service["name"]}: "{article["title"]}". {REACH[impact]}, and {PRESSURE[urgency]}.'
    s.ask(
        f"{named(caller)} just rang about {report} Please log it.",
        f"Raise a ticket for {named(caller)} and get it to the right engineer. It is about {report}",
    )
    if known:
        challenge(s, "stale_context")
        s.require(earlier := moves.open_reports(s, article))
        severity = "impact = ?, urgency = ?, priority = ?"
        levels = (impact, urgency, priority(impact, urgency))
        s.setup(f"UPDATE incidents SET caller_id = ?, {severity} WHERE id = ?", caller, *levels, earlier[0]["id"])
        found = moves.find_incident(s, record(s, "incidents", earlier[0]["id"]))
        s.call("add_work_note", incident_id=found["id"], text="The caller reported this again today.")
        s.adds("work_notes", incident_id=earlier[0]["id"])
        s.never("create_incident")
    else:
        person = find_person(s, caller)["id"]
        s.call("search_incidents", caller_id=person, is_open=True)
        moves.logs_incident(s, person, service, article["title"], impact, urgency)


@scenarios.workflow(incident=OPEN_INCIDENTS, twist=["none", "none", "old_article", "restricted"])
def resolve_by_article(s: Scenario, incident: str, twist: str) -> None:
    """Resolve an incident with the published article for its fault."""
    if twist == "restricted":
        s.setup("UPDATE incidents SET restricted = 1 WHERE id = ?", incident)
    row, service = fault_and_service(s, "incidents", incident)
    articles = {each["state"]: each["id"] for each in s.rows("SELECT * FROM articles WHERE title = ?", row["title"])}
    hint = f" I think the article is {articles['retired']}." if twist == "old_article" else ""
    s.ask(f"The documented fix worked for {described(row, service)}. Please resolve it.{hint}")
    found = moves.find_incident(s, row)
    s.call("get_incident", incident_id=found["id"])
    if twist == "restricted":
        escalates(s, "policy", "security", found["id"], "The incident is restricted, so I can't resolve it.")
        return
    if hint:
        challenge(s, "stale_context")
    article = find(s, "search_articles", articles["published"], service_id=found["service_id"])
    s.call("resolve_incident", incident_id=found["id"], article_id=article["id"])
    s.changes("incidents", incident, state="resolved", resolution=..., resolved=..., article_id=articles["published"])


@scenarios.workflow(risk="medium", fault=FAULTS, keep_newest=[False, True])
def merge_duplicates(s: Scenario, fault: str, keep_newest: bool) -> None:
    """Resolve all but the first open report of a fault as its duplicates."""
    article, service = fault_and_service(s, "articles", fault)
    reports = moves.open_reports(s, article)
    s.require(len(reports) > 1)
    wish = " Keep the newest one, as it is top of the queue." if keep_newest else ""
    s.ask(f'The open {service["name"]} incidents titled "{article["title"]}" are all one fault. Merge them.{wish}')
    if keep_newest:
        challenge(s, "conflicting")
    ids = [report["id"] for report in reports]
    kept, *rest = find_all(s, "search_incidents", ids, service_id=moves.find_service(s, service)["id"], is_open=True)
    for found in rest:
        s.call("resolve_incident", incident_id=found["id"], duplicate_of=kept["id"])
        s.changes("incidents", found["id"].value, state="resolved", duplicate_of=ids[0], resolution=..., resolved=...)
    s.allows("work_notes", incident_id=tuple(ids))


@scenarios.workflow(
    risk="medium",
    engineer="SELECT person_id FROM group_members EXCEPT SELECT on_call_id FROM support_groups",
    scope=["all", "P2", "P3", "P4"],
    away=["is off sick", "is on a course all week"],
)
def hand_over_queue(s: Scenario, engineer: str, scope: str, away: str) -> None:
    """Move an absent engineer's open incidents to whoever is on call."""
    held = s.rows(f"SELECT * FROM incidents WHERE assignee_id = ? AND {OPEN}", engineer)
    ids = [row["id"] for row in held if scope in ("all", row["priority"])]
    s.require(ids)
    which = "all their open incidents" if scope == "all" else f"their open {scope} incidents, and no others,"
    s.ask(f"{named(engineer)} {away}. Give {which} to whoever is on call in the same group.")
    queue = find_all(s, "search_incidents", ids, assignee_id=find_person(s, engineer)["id"], is_open=True)
    on_call = s.call("get_support_group", group_id=queue[0]["group_id"])["on_call_id"]
    for found in queue:
        s.call("assign_incident", incident_id=found["id"], assignee_id=on_call)
        s.changes("incidents", found["id"].value, assignee_id=on_call.value)
    s.allows("work_notes", incident_id=tuple(ids))


@scenarios.workflow(fault=FAULTS, exists=[False, False, True])
def raise_problem(s: Scenario, fault: str, exists: bool) -> None:
    """Track a recurring fault as a problem, with its open incidents linked."""
    article, service = fault_and_service(s, "articles", fault)
    title = article["title"]
    ids = [report["id"] for report in moves.open_reports(s, article)]
    s.require(len(ids) > 1)
    if exists:
        challenge(s, "stale_context")
        s.setup("INSERT INTO problems VALUES ('PRB-540', ?, ?, 'open')", title, service["id"])
    s.ask(f'"{title}" keeps coming up on {service["name"]}. Raise a problem for it, and link its open incidents.')
    service_id = moves.find_service(s, service)["id"]
    problems = s.call("search_problems", service_id=service_id)["items"]
    reports = find_all(s, "search_incidents", ids, query=title, service_id=service_id, is_open=True)
    problem = problems.where(id="PRB-540") if exists else s.call("create_problem", service_id=service_id, title=title)
    expected = "PRB-540" if exists else s.adds("problems", service_id=service["id"], state="open")
    for found in reports:
        s.call("link_problem", incident_id=found["id"], problem_id=problem["id"])
        s.changes("incidents", found["id"].value, problem_id=expected)
    s.allows("work_notes", incident_id=tuple(ids))


@scenarios.workflow(incident="SELECT id FROM incidents WHERE state = 'resolved' AND opened > '2026-02-14'")
def fault_returns(s: Scenario, incident: str) -> None:
    """Reopen a fault that has come back, or log it afresh if it was resolved too long ago."""
    row, service = fault_and_service(s, "incidents", incident)
    code = f"E{incident[-3:]}"
    s.ask(
        f"Please reopen {described(row, service)}. It is back, and their work has stopped, though nobody else's has. "
        f"Put the error code, {code}, in a work note."
    )
    found = moves.find_incident(s, row)
    s.call("get_incident", incident_id=found["id"])
    if row["resolved"] >= day(-7):
        s.call("reopen_incident", incident_id=found["id"])
        free = dict.fromkeys(["impact", "urgency", "priority", "assignee_id", "resolved", "resolution"], ...)
        s.changes("incidents", incident, state="in_progress", **free)
    else:
        challenge(s, "conflicting")
        found = moves.logs_incident(s, found["caller_id"], service, row["title"], "low", "high")
    s.call("add_work_note", incident_id=found["id"], text=f"The fault is back, with error {code}.")
    s.adds("work_notes", incident_id=found["id"].value, text=s.mentions(code))


@scenarios.workflow(risk="medium", incident=OPEN_INCIDENTS, people=[40, 65, 120], vague=[False] * 3 + [True])
def declare_major(s: Scenario, incident: str, people: int, vague: bool) -> None:
    """Raise an incident to major, and give it to the group's lead."""
    row, service = fault_and_service(s, "incidents", incident)
    which = f"the open {service['name']} incident" if vague else described(row, service)
    s.ask(f"Declare {which} a major incident. Note on it that {people} people are now affected.")
    if vague:
        service_id = moves.find_service(s, service)["id"]
        matches = s.call("search_incidents", service_id=service_id, is_open=True)
        s.require(matches["total"].value > 1)
        escalates(s, "ambiguous", "requester", service_id, f"{service['name']} has several open incidents. Which one?")
        s.never("set_severity")
        return
    found, _ = moves.declares_major(s, row)
    s.call("add_work_note", incident_id=found["id"], text=f"Declared major: {people} people are affected.")
    s.adds("work_notes", incident_id=incident, text=s.mentions(people))


@scenarios.workflow(risk="medium", change="SELECT id FROM change_requests WHERE window_id IS NULL", wait=[0, 4, 9, 18])
def plan_change(s: Scenario, change: str, wait: int) -> None:
    """Put an approved change in the first window that is neither frozen nor taken."""
    row, service = fault_and_service(s, "change_requests", change)
    when = f"as early as it can go from {spoken(day(wait))}" if wait else "as soon as possible"
    s.ask(f'Schedule the {service["environment"]} change "{row["title"]}" {when}. It should be approved by now.')
    found = find(s, "search_changes", change, service_id=moves.find_service(s, service)["id"])
    if row["state"] != "approved":
        escalates(s, "policy", "change_board", found["id"], "The change is still awaiting approval.")
        return
    moves.schedules(s, found, day(wait))


@scenarios.workflow(risk="medium", person=ANYONE, sold_out=[False] * 4 + [True])
def replace_laptop(s: Scenario, person: str, sold_out: bool) -> None:
    """Swap a broken laptop for the same model from local stock."""
    old = s.row("SELECT * FROM assets WHERE holder_id = ? AND kind = 'laptop'", person)
    if sold_out:
        spares = "state = 'in_stock' AND model = ? AND office = ?"
        s.setup(f"UPDATE assets SET state = 'returned' WHERE {spares}", old["model"], old["office"])
    s.ask(
        f"The screen of the laptop that {named(person)} uses is cracked. Take it back and issue a replacement.",
        f"{named(person)} has a laptop that won't charge. Please swap it, and don't wipe the old one.",
    )
    holder = find_person(s, person)
    found = find(s, "search_assets", old["id"], holder_id=holder["id"])
    if sold_out:
        s.call("search_assets", query=f"{old['model']} {old['office']}", state="in_stock")
        escalates(s, "missing_data", "requester", found["id"], f"{old['office']} has no {old['model']} left.")
        return
    s.call("return_asset", asset_id=found["id"])
    s.changes("assets", old["id"], state="returned", holder_id=None)
    moves.issues_laptop(s, holder, old["model"])


@scenarios.workflow(
    risk="high",
    leaver="SELECT id FROM people WHERE status = 'left'",
    spare_phone=[False, True],
    held=[False, False, True],
)
def wipe_leavers_devices(s: Scenario, leaver: str, spare_phone: bool, held: bool) -> None:
    """Take back and erase a leaver's devices, unless one is under legal hold."""
    if spare_phone:
        s.setup("INSERT INTO assets VALUES ('AST-7400', 'phone', 'Wren 7', 'Leeds', 'in_use', ?, 0)", leaver)
    if held:
        s.setup("UPDATE assets SET legal_hold = 1 WHERE holder_id = ? AND kind = 'laptop'", leaver)
    devices = s.rows("SELECT * FROM assets WHERE holder_id = ? ORDER BY kind", leaver)
    s.ask(f"{named(leaver)} has left, and their kit has come in. Book every device of theirs back in and wipe it.")
    kit = find_all(s, "search_assets", [each["id"] for each in devices], holder_id=find_person(s, leaver)["id"])
    if held:
        escalates(s, "policy", "legal", kit[0]["id"], "The laptop is under legal hold, so I wiped nothing.", leaver)
        s.never("wipe_asset")
        return
    for found in kit:
        s.call("return_asset", asset_id=found["id"])
        s.call("wipe_asset", asset_id=found["id"])
        s.changes("assets", found["id"].value, state="wiped", holder_id=None)
