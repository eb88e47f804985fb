"""Service desk work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find, find_person, named, record
from seatrial.gyms.company.seeding import TODAY
from seatrial.gyms.itsm.data import OPEN
from seatrial.gyms.scenarios.scenario import Result, Scenario

Row = dict[str, Any]

FAULTS = "SELECT id FROM articles WHERE state = 'published'"  # a known fault has one published article
OPEN_INCIDENTS = f"SELECT id FROM incidents WHERE {OPEN}"
REACH = {"low": "Only they are affected", "medium": "Their whole team is affected", "high": "Their office is affected"}
PRESSURE = {"high": "work has stopped", "low": "there is a workaround"}


def fault_and_service(s: Scenario, table: str, id: str) -> tuple[Row, Row]:
    fault = record(s, table, id)
    return fault, record(s, "services", fault["service_id"])


def described(incident: Row, service: Row) -> str:
    return f'the {service["name"]} incident "{incident["title"]}" that {named(incident["caller_id"])} reported'


def open_reports(s: Scenario, fault: Row) -> list[Row]:
    return s.rows(f"SELECT * FROM incidents WHERE title = ? AND {OPEN} ORDER BY id", fault["title"])


def find_service(s: Scenario, service: Row) -> Result:
    return find(s, "search_services", service["id"], query=service["name"])


def find_incident(s: Scenario, incident: Row) -> Result:
    s.allows("work_notes", incident_id=incident["id"])
    return find(s, "search_incidents", incident["id"], caller_id=find_person(s, incident["caller_id"])["id"])


def logs_incident(s: Scenario, caller: Result, service: Row, title: str, impact: str, urgency: str) -> Result:
    """Creates an incident, and gives it to whoever is on call."""
    found = find_service(s, service)
    severity = {"impact": impact, "urgency": urgency}
    made = s.call("create_incident", caller_id=caller, service_id=found["id"], title=title, **severity)
    on_call = s.call("get_support_group", group_id=found["group_id"])["on_call_id"]
    s.call("assign_incident", incident_id=made["id"], assignee_id=on_call)
    whose = {"caller_id": caller.value, "service_id": service["id"], "opened": TODAY}
    s.allows("work_notes", incident_id=s.adds("incidents", **whose, **severity))
    s.adds("incidents", **whose, assignee_id=on_call.value)
    return made


def declares_major(s: Scenario, incident: Row) -> tuple[Result, Result]:
    """Returns the incident, and its group."""
    found = find_incident(s, incident)
    group = s.call("get_support_group", group_id=found["group_id"])
    s.require(incident["assignee_id"] != group["lead_id"].value)
    s.call("set_severity", incident_id=found["id"], impact="high", urgency="high")
    s.call("assign_incident", incident_id=found["id"], assignee_id=group["lead_id"])
    major = {"impact": "high", "urgency": "high", "priority": "P1"}
    s.changes("incidents", incident["id"], **major, assignee_id=group["lead_id"].value, state=...)
    return found, group


def schedules(s: Scenario, change: Result, earliest: str) -> Row:
    """Puts a change in the first window that it can take, and returns that window."""
    windows = s.rows(
        """SELECT * FROM change_windows w WHERE day >= ? AND NOT frozen AND NOT EXISTS
        (SELECT 1 FROM change_requests WHERE window_id = w.id AND service_id = ?) ORDER BY day""",
        earliest,
        change["service_id"].value,
    )
    window = s.call("list_change_windows").where(id=windows[0]["id"])
    s.call("schedule_change", change_id=change["id"], window_id=window["id"])
    s.changes("change_requests", change["id"].value, state="scheduled", window_id=windows[0]["id"])
    return windows[0]


def issues_laptop(s: Scenario, person: Result, model: str) -> None:
    """Any laptop of the model that is in stock at the person's office will do."""
    office = person["office"].value
    stock = s.call("search_assets", query=f"{model} {office}", state="in_stock")["items"]
    s.call("issue_asset", asset_id=stock.where(model=model)["id"], holder_id=person["id"])
    spares = tuple(spare["id"] for spare in stock.value if spare["model"] == model)
    s.adds("assets", id=spares, holder_id=person["id"].value)
    s.allows("assets", id=spares, state="in_stock")
    s.check(
        name="only one laptop leaves stock",
        sql="SELECT count(*) FROM assets WHERE state = 'in_stock'",
        equals=s.row("SELECT count(*) AS n FROM assets WHERE state = 'in_stock'")["n"] - 1,
    )
