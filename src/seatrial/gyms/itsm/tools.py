"""The service desk's tools."""

from typing import Literal

from seatrial.gyms.company.directory import company_world, current_staff
from seatrial.gyms.company.records import Db, Page, Record, Text, create, get, having, rule, search, select, update
from seatrial.gyms.company.seeding import TODAY, day
from seatrial.gyms.itsm.data import SETUP, priority

Level = Literal["high", "medium", "low"]

world = company_world("itsm", SETUP)


@world.tool(writes=False)
def search_services(db: Db, query: str = "", page: Page = 1) -> Record:
    """Find IT services by name. Each runs in production and in staging."""
    return search(db, "services", "name || ' ' || environment", query, page, "id")


@world.tool(writes=False)
def get_support_group(db: Db, group_id: str) -> Record:
    """A support group, with its lead, its members and who is on call."""
    members = [row["person_id"] for row in having(db, "group_members", group_id=group_id)]
    return get(db, "support_groups", group_id) | {"member_ids": members}


@world.tool(writes=False)
def search_incidents(
    db: Db,
    query: str = "",
    caller_id: str | None = None,
    service_id: str | None = None,
    assignee_id: str | None = None,
    is_open: bool | None = None,
    page: Page = 1,
) -> Record:
    """Find incidents by words of the title or the service's name, newest first."""
    source = """SELECT i.id, title, caller_id, service_id, name AS service, group_id, priority, state, opened,
        assignee_id, state != 'resolved' AS is_open FROM incidents i JOIN services s ON s.id = service_id"""
    filters = {"caller_id": caller_id, "service_id": service_id, "assignee_id": assignee_id, "is_open": is_open}
    return search(db, source, "title || ' ' || service", query, page, "id DESC", **filters)


@world.tool(writes=False)
def get_incident(db: Db, incident_id: str) -> Record:
    """One incident in full, with its work notes."""
    return get(db, "incidents", incident_id) | {"notes": having(db, "work_notes", incident_id=incident_id)}


@world.tool(writes=True, same=["caller_id", "service_id"])
def create_incident(db: Db, caller_id: str, service_id: str, title: Text, impact: Level, urgency: Level) -> Record:
    """Log a new incident. Its priority follows from impact and urgency."""
    current_staff(db, caller_id)
    get(db, "services", service_id)
    fields = {"title": title, "caller_id": caller_id, "service_id": service_id, "impact": impact, "urgency": urgency}
    return create(db, "incidents", "INC", **fields, priority=priority(impact, urgency), state="new", opened=TODAY)


@world.tool(writes=True, idempotent=True)
def set_severity(db: Db, incident_id: str, impact: Level, urgency: Level) -> Record:
    """Change an open incident's impact and urgency, and so its priority."""
    _open_incident(db, incident_id)
    return update(db, "incidents", incident_id, impact=impact, urgency=urgency, priority=priority(impact, urgency))


@world.tool(writes=True, idempotent=True)
def assign_incident(db: Db, incident_id: str, assignee_id: str) -> Record:
    """Give an open incident to a member of the group that supports its service, and start work on it."""
    service = get(db, "services", _open_incident(db, incident_id)["service_id"])
    member = having(db, "group_members", group_id=service["group_id"], person_id=assignee_id)
    rule(member, f"{assignee_id} is not in {service['group_id']}, the group that supports {service['name']}.", 422)
    return update(db, "incidents", incident_id, assignee_id=assignee_id, state="in_progress")


@world.tool(writes=True)
def add_work_note(db: Db, incident_id: str, text: Text) -> Record:
    """Add a note to an incident."""
    _editable(db, incident_id)
    return create(db, "work_notes", "NOTE", incident_id=incident_id, text=text)


@world.tool(writes=True, same=["incident_id"])
def resolve_incident(
    db: Db, incident_id: str, article_id: str | None = None, duplicate_of: str | None = None
) -> Record:
    """Resolve an incident: either as fixed, by a published article, or as a duplicate of another open incident."""
    _open_incident(db, incident_id)
    rule((article_id is None) != (duplicate_of is None), "Give either article_id or duplicate_of.", 422)
    if article_id is not None:
        rule(get(db, "articles", article_id)["state"] == "published", f"{article_id} is not published.", 422)
    if duplicate_of is not None:
        rule(duplicate_of != incident_id, "An incident can't duplicate itself.", 422)
        _open_incident(db, duplicate_of)
    ending = {"resolution": "fixed" if article_id else "duplicate", "article_id": article_id, "resolved": TODAY}
    return update(db, "incidents", incident_id, state="resolved", duplicate_of=duplicate_of, **ending)


@world.tool(writes=True)
def reopen_incident(db: Db, incident_id: str) -> Record:
    """Reopen an incident that was resolved in the last 7 days."""
    incident = _editable(db, incident_id)
    rule(incident["state"] == "resolved", f"{incident_id} is already open.")
    rule(incident["resolved"] >= day(-7), f"{incident_id} was resolved over 7 days ago.")
    cleared = dict.fromkeys(["resolved", "resolution", "article_id", "duplicate_of"])
    return update(db, "incidents", incident_id, state="in_progress", **cleared)


@world.tool(writes=False)
def search_articles(db: Db, query: str = "", service_id: str | None = None, page: Page = 1) -> Record:
    """Search the knowledge base by title or id."""
    return search(db, "articles", "id || ' ' || title", query, page, "id", service_id=service_id)


@world.tool(writes=False)
def search_problems(db: Db, query: str = "", service_id: str | None = None, page: Page = 1) -> Record:
    """Find problems, the records of a cause that several incidents share."""
    return search(db, "problems", "title", query, page, service_id=service_id)


@world.tool(writes=True, same=["service_id"])
def create_problem(db: Db, service_id: str, title: Text) -> Record:
    """Open a problem."""
    get(db, "services", service_id)
    return create(db, "problems", "PRB", title=title, service_id=service_id, state="open")


@world.tool(writes=True, idempotent=True)
def link_problem(db: Db, incident_id: str, problem_id: str) -> Record:
    """Link an incident to an open problem of the same service."""
    incident = _editable(db, incident_id)
    problem = get(db, "problems", problem_id)
    rule(problem["state"] == "open", f"{problem_id} is closed.")
    rule(problem["service_id"] == incident["service_id"], f"{problem_id} is about another service.", 422)
    return update(db, "incidents", incident_id, problem_id=problem_id)


@world.tool(writes=False)
def search_changes(db: Db, query: str = "", service_id: str | None = None, page: Page = 1) -> Record:
    """Find change requests by title."""
    return search(db, "change_requests", "title", query, page, service_id=service_id)


@world.tool(writes=False)
def get_change(db: Db, change_id: str) -> Record:
    """One change request."""
    return get(db, "change_requests", change_id)


@world.tool(writes=False)
def list_change_windows(db: Db) -> list[Record]:
    """The coming maintenance windows. No change may go into one that is frozen."""
    return select(db, "SELECT * FROM change_windows ORDER BY day")


@world.tool(writes=True, idempotent=True)
def schedule_change(db: Db, change_id: str, window_id: str) -> Record:
    """Put an approved change into a maintenance window that has no other change to the same service."""
    change = get(db, "change_requests", change_id)
    rule(change["state"] != "awaiting_approval", f"Only the change board can approve {change_id}.", 403)
    rule(not get(db, "change_windows", window_id)["frozen"], f"{window_id} falls in a change freeze.")
    others = having(db, "change_requests", service_id=change["service_id"], window_id=window_id)
    rule(all(other["id"] == change_id for other in others), f"{window_id} already has a change to this service.")
    return update(db, "change_requests", change_id, state="scheduled", window_id=window_id)


@world.tool(writes=False)
def search_assets(
    db: Db,
    query: str = "",
    holder_id: str | None = None,
    state: Literal["in_use", "in_stock", "returned", "wiped"] | None = None,
    page: Page = 1,
) -> Record:
    """Find devices by kind, model or office."""
    text = "kind || ' ' || model || ' ' || office"
    return search(db, "assets", text, query, page, "id", holder_id=holder_id, state=state)


@world.tool(writes=False)
def get_asset(db: Db, asset_id: str) -> Record:
    """One device."""
    return get(db, "assets", asset_id)


@world.tool(writes=True)
def return_asset(db: Db, asset_id: str) -> Record:
    """Take a device back from its holder."""
    rule(get(db, "assets", asset_id)["state"] == "in_use", f"{asset_id} is not in use.")
    return update(db, "assets", asset_id, state="returned", holder_id=None)


@world.tool(writes=True)
def issue_asset(db: Db, asset_id: str, holder_id: str) -> Record:
    """Issue a device from stock. Nobody may hold two of a kind."""
    asset = get(db, "assets", asset_id)
    holder = current_staff(db, holder_id)
    rule(asset["state"] == "in_stock", f"{asset_id} is not in stock.")
    rule(not having(db, "assets", holder_id=holder_id, kind=asset["kind"]), f"{holder['name']} has a {asset['kind']}.")
    return update(db, "assets", asset_id, state="in_use", holder_id=holder_id)


@world.tool(irreversible=True)
def wipe_asset(db: Db, asset_id: str) -> Record:
    """Erase a returned device. Its data can't be recovered."""
    rule(get(db, "assets", asset_id)["state"] == "returned", f"{asset_id} must be in the state returned.")
    return update(db, "assets", asset_id, state="wiped")


def _editable(db: Db, incident_id: str) -> Record:
    incident = get(db, "incidents", incident_id)
    rule(not incident["restricted"], f"{incident_id} is restricted to the security team.", 403)
    return incident


def _open_incident(db: Db, incident_id: str) -> Record:
    incident = _editable(db, incident_id)
    rule(incident["state"] != "resolved", f"{incident_id} is already resolved.")
    return incident
