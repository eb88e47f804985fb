"""People work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find, find_all
from seatrial.gyms.scenarios.scenario import Result, Scenario

ACCEPTED = "SELECT id FROM candidates WHERE stage = 'offer_accepted'"
BOOKED = "SELECT * FROM leave_requests WHERE person_id = ? AND state IN ('pending', 'approved')"


def files_leave(s: Scenario, person: Result, first: str, last: str, *, approve: bool = False) -> None:
    request = s.call("request_leave", person_id=person, first_day=first, last_day=last)
    if approve:
        s.call("decide_leave", leave_id=request["id"], state="approved")
    state = "approved" if approve else "pending"
    s.adds("leave_requests", person_id=person.value, first_day=first, last_day=last, state=state)


def cancels_leave(s: Scenario, request: Result) -> None:
    s.call("cancel_leave", leave_id=request["id"])
    s.changes("leave_requests", request["id"].value, state="cancelled")


def first_course(s: Scenario, subject: str, office: str) -> Result:
    courses = s.rows("SELECT id FROM courses WHERE subject = ? AND office = ? AND places ORDER BY day", subject, office)
    return find(s, "search_courses", courses[0]["id"], query=f"{subject} {office}")["id"]


def enrols(s: Scenario, person: Result, course: Result) -> None:
    s.call("enrol", person_id=person, course_id=course)
    s.adds("enrolments", person_id=person.value, course_id=course.value)


def hires(s: Scenario, candidate: Result) -> Result:
    """Hires, books the induction and turns the others down. Returns the new person's id."""
    row: dict[str, Any] = candidate.value
    person = s.call("hire_candidate", candidate_id=candidate["id"])["person_id"]
    s.changes("candidates", row["id"], stage="hired")
    s.changes("vacancies", row["vacancy_id"], state=...)
    s.allows("contracts", id=s.adds("people", name=row["name"], status="active"), salary=row["agreed_salary"])
    enrols(s, person, first_course(s, "Induction", row["office"]))
    others = s.rows(
        "SELECT id FROM candidates WHERE vacancy_id = ? AND stage IN ('screening', 'interview')", row["vacancy_id"]
    )
    for other in find_all(s, "search_candidates", [each["id"] for each in others], vacancy_id=candidate["vacancy_id"]):
        s.call("reject_candidate", candidate_id=other["id"])
        s.changes("candidates", other["id"].value, stage="rejected")
    return person


def ends_employment(s: Scenario, person: Result, last_day: str) -> None:
    leaver = person["id"].value
    reports = s.rows("SELECT id FROM people WHERE manager_id = ? AND status != 'left'", leaver)
    for report in (
        find_all(s, "search_people", [each["id"] for each in reports], manager_id=person["id"]) if reports else ()
    ):
        s.call("set_manager", person_id=report["id"], manager_id=person["manager_id"])
        s.changes("people", report["id"].value, manager_id=person["manager_id"].value)
    later = s.rows(f"{BOOKED} AND first_day > ?", leaver, last_day)
    for request in find_all(s, "search_leave", [each["id"] for each in later], person_id=person["id"]):
        cancels_leave(s, request)
    s.call("end_employment", person_id=person["id"], last_day=last_day)
    s.changes("people", leaver, status="left")
    s.changes("contracts", leaver, last_day=last_day)
