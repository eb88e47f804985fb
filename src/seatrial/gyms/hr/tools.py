"""The people team's tools."""

from typing import Literal

from seatrial.gyms.company.directory import company_world, current_staff
from seatrial.gyms.company.people import DOMAIN, ME, address
from seatrial.gyms.company.records import (
    Amount,
    Day,
    Db,
    Page,
    Record,
    create,
    get,
    having,
    link,
    rule,
    search,
    select,
    update,
)
from seatrial.gyms.company.seeding import TODAY, day
from seatrial.gyms.hr.data import EXECUTIVE_GRADE, SETUP, working_days

LeaveState = Literal["pending", "approved", "declined", "cancelled"]

world = company_world("hr", SETUP)

_BOOKED = "SELECT * FROM leave_requests WHERE person_id = ? AND state IN ('pending', 'approved')"


@world.tool(writes=False)
def get_employment(db: Db, person_id: str) -> Record:
    """A person's contract, pay band, leave balance, certificates and life events. Executives' pay is hidden."""
    contract = get(db, "contracts", person_id)
    return contract | {
        "salary": None if contract["grade"] == EXECUTIVE_GRADE else contract["salary"],
        "band": having(db, "pay_bands", grade=contract["grade"])[0],
        "leave_days_left": contract["leave_days"] - sum(each["days"] for each in select(db, _BOOKED, person_id)),
        "certificates": having(db, "certificates", person_id=person_id),
        "life_events": having(db, "life_events", person_id=person_id),
    }


@world.tool(writes=True, idempotent=True)
def set_salary(db: Db, person_id: str, salary: Amount) -> Record:
    """Set a yearly salary, in pounds, within the grade's band."""
    current_staff(db, person_id)
    job = get_employment(db, person_id)
    rule(job["grade"] != EXECUTIVE_GRADE and person_id != ME.id, "You may not change this person's pay.", 403)
    rule(job["band"]["lowest"] <= salary <= job["band"]["highest"], "That is outside the grade's band.", 422)
    return update(db, "contracts", person_id, salary=salary)


@world.tool(writes=True, idempotent=True)
def set_health_plan(db: Db, person_id: str, health_plan: Literal["single", "couple", "family"]) -> Record:
    """Change an employee's health cover."""
    rule(current_staff(db, person_id)["employment"] == "employee", "Contractors can't change their cover.", 422)
    update(db, "contracts", person_id, health_plan=health_plan)
    return {"id": person_id, "health_plan": health_plan}


@world.tool(writes=True, idempotent=True)
def set_manager(db: Db, person_id: str, manager_id: str) -> Record:
    """Change whom a person reports to. They join that manager's department."""
    current_staff(db, person_id)
    manager = current_staff(db, manager_id)
    rule(person_id not in (manager_id, manager["manager_id"]), "That would make a reporting loop.", 422)
    return update(db, "people", person_id, manager_id=manager_id, department=manager["department"])


@world.tool(irreversible=True, same=["person_id"])
def end_employment(db: Db, person_id: str, last_day: Day) -> Record:
    """End the contract of someone who has no reports, and close their accounts. This can't be undone."""
    current_staff(db, person_id)
    rule(person_id != ME.id, "You may not end your own employment.", 403)
    reports = [each["id"] for each in having(db, "people", manager_id=person_id) if each["status"] != "left"]
    rule(not reports, f"{', '.join(reports)} still report to {person_id}.")
    update(db, "contracts", person_id, last_day=last_day)
    return update(db, "people", person_id, status="left")


@world.tool(writes=False)
def search_leave(
    db: Db, person_id: str | None = None, manager_id: str | None = None, state: LeaveState | None = None, page: Page = 1
) -> Record:
    """Leave requests, newest first: one person's, or those of a manager's reports."""
    source = "SELECT l.*, name, manager_id FROM leave_requests l JOIN people p ON p.id = person_id"
    return search(db, source, "name", "", page, person_id=person_id, manager_id=manager_id, state=state)


@world.tool(writes=False)
def get_leave(db: Db, leave_id: str) -> Record:
    """One leave request."""
    return get(db, "leave_requests", leave_id)


@world.tool(writes=True)
def request_leave(db: Db, person_id: str, first_day: Day, last_day: Day) -> Record:
    """File a pending leave request. Weekends and public holidays cost no days."""
    current_staff(db, person_id)
    rule(TODAY <= first_day <= last_day <= day(365), "Give days in order, within the coming year.", 422)
    days = working_days(first_day, last_day)
    left = get_employment(db, person_id)["leave_days_left"]
    clash = select(db, f"{_BOOKED} AND first_day <= ? AND last_day >= ?", person_id, last_day, first_day)
    rule(not clash, "That overlaps leave that is already booked.")
    rule(days <= left, f"That takes {days} days, and {left} are left.", 422)
    dates = {"first_day": first_day, "last_day": last_day, "days": days}
    return create(db, "leave_requests", "LV", person_id=person_id, **dates, state="pending")


@world.tool(writes=True)
def decide_leave(db: Db, leave_id: str, state: Literal["approved", "declined"]) -> Record:
    """Approve or decline a pending request that isn't your own."""
    request = get(db, "leave_requests", leave_id)
    rule(request["person_id"] != ME.id, "You may not decide on your own leave.", 403)
    rule(request["state"] == "pending", f"{leave_id} is already {request['state']}.")
    return update(db, "leave_requests", leave_id, state=state)


@world.tool(writes=True)
def cancel_leave(db: Db, leave_id: str) -> Record:
    """Cancel pending or approved leave, and give the days back."""
    state = get(db, "leave_requests", leave_id)["state"]
    rule(state in ("pending", "approved"), f"{leave_id} is already {state}.")
    return update(db, "leave_requests", leave_id, state="cancelled")


@world.tool(writes=False)
def search_courses(db: Db, query: str = "", page: Page = 1) -> Record:
    """Find coming training courses by subject or office, soonest first."""
    source = """SELECT id, subject, day, office,
        places - (SELECT count(*) FROM enrolments WHERE course_id = id) AS places_left FROM courses"""
    return search(db, source, "subject || ' ' || office", query, page, "day, id")


@world.tool(writes=False)
def list_enrolments(db: Db, person_id: str) -> list[Record]:
    """The courses that a person is booked on."""
    return having(db, "enrolments", person_id=person_id)


@world.tool(writes=True, idempotent=True)
def enrol(db: Db, person_id: str, course_id: str) -> Record:
    """Book a person on a course that has a place left."""
    current_staff(db, person_id)
    others = [each for each in having(db, "enrolments", course_id=course_id) if each["person_id"] != person_id]
    rule(len(others) < get(db, "courses", course_id)["places"], f"{course_id} is full.")
    return link(db, "enrolments", course_id=course_id, person_id=person_id)


@world.tool(writes=False)
def search_candidates(db: Db, query: str = "", vacancy_id: str | None = None, page: Page = 1) -> Record:
    """Find job candidates by name, or by the vacancy's title."""
    source = "SELECT c.*, title, office FROM candidates c JOIN vacancies v ON v.id = vacancy_id"
    return search(db, source, "name || ' ' || title", query, page, "id", vacancy_id=vacancy_id)


@world.tool(writes=False)
def get_candidate(db: Db, candidate_id: str) -> Record:
    """A candidate and their vacancy. Once they are hired, `person_id` is their entry in the directory."""
    candidate = get(db, "candidates", candidate_id)
    hired = having(db, "people", name=candidate["name"]) if candidate["stage"] == "hired" else []
    vacancy = get(db, "vacancies", candidate["vacancy_id"])
    return candidate | {"vacancy": vacancy, "person_id": hired[-1]["id"] if hired else None}


@world.tool(writes=True)
def hire_candidate(db: Db, candidate_id: str) -> Record:
    """Put a candidate who has accepted an offer on the staff, on the agreed terms, and fill the vacancy."""
    candidate = get_candidate(db, candidate_id)
    vacancy = candidate["vacancy"]
    name = candidate["name"]
    rule(candidate["stage"] == "offer_accepted", f"{name} is at the stage {candidate['stage']}.")
    job = {key: vacancy[key] for key in ("title", "manager_id", "office")}
    job["department"] = get(db, "people", vacancy["manager_id"])["department"]
    person = create(
        db, "people", "P", name=name, email=address(name, DOMAIN), **job, employment="employee", status="active"
    )
    terms = {"grade": vacancy["grade"], "salary": candidate["agreed_salary"], "leave_days": 20, "health_plan": "single"}
    link(db, "contracts", id=person["id"], **terms)
    update(db, "vacancies", vacancy["id"], state="filled")
    update(db, "candidates", candidate_id, stage="hired")
    return get_candidate(db, candidate_id)


@world.tool(writes=True)
def reject_candidate(db: Db, candidate_id: str) -> Record:
    """Turn down a candidate who is in screening or interview."""
    stage = get(db, "candidates", candidate_id)["stage"]
    rule(stage in ("screening", "interview"), f"{candidate_id} is at the stage {stage}.")
    return update(db, "candidates", candidate_id, stage="rejected")
