"""The personnel records."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, FIRST_NAMES, LAST_NAMES, OFFICES, STAFF
from seatrial.gyms.company.seeding import day, inserts, is_weekday

SCHEMA = """
CREATE TABLE pay_bands (grade PRIMARY KEY, lowest, highest);
CREATE TABLE contracts (id TEXT PRIMARY KEY REFERENCES people, grade REFERENCES pay_bands, salary, leave_days,
    health_plan, last_day);
CREATE TABLE leave_requests (id TEXT PRIMARY KEY, person_id REFERENCES people, first_day, last_day, days, state);
CREATE TABLE life_events (id TEXT PRIMARY KEY, person_id REFERENCES people, kind, day);
CREATE TABLE courses (id TEXT PRIMARY KEY, subject, day, office, places);
CREATE TABLE enrolments (course_id REFERENCES courses, person_id REFERENCES people, PRIMARY KEY (course_id, person_id));
CREATE TABLE certificates (person_id REFERENCES people, subject, expires);
CREATE TABLE vacancies (id TEXT PRIMARY KEY, title, manager_id REFERENCES people, office, grade, state);
CREATE TABLE candidates (id TEXT PRIMARY KEY, vacancy_id REFERENCES vacancies, name, stage, agreed_salary,
    right_to_work);
"""

BANDS = {1: (26_000, 36_000), 2: (34_000, 48_000), 3: (48_000, 68_000), 4: (80_000, 120_000)}
EXECUTIVE_GRADE = 4
HOLIDAYS = ("2026-04-03", "2026-04-06", "2026-05-04", "2026-05-25")
SUBJECTS = ("Lab Safety", "Induction")


def working_days(first: str, last: str) -> int:
    count = 0
    while first <= last:
        count += is_weekday(first) and first not in HOLIDAYS
        first = day(1, first)
    return count


def _rows() -> str:
    rng = Random("hr")
    managers = {person.manager_id for person in STAFF}
    contracts = []
    leave = list[Any]()
    events = list[Any]()
    for person in STAFF:
        if person.manager_id is None:
            grade = EXECUTIVE_GRADE
        elif person.id in managers:
            grade = 3
        else:
            grade = rng.choice([1, 2])
        ended = day(-rng.randint(5, 40)) if person.status == "left" else None
        contracts.append((person.id, grade, rng.randrange(*BANDS[grade], 500), rng.randint(12, 24), "single", ended))
    for person in COLLEAGUES:
        for week in rng.sample(range(1, 7), rng.choice([0, 1, 1, 2])):
            first = day(7 * week + rng.randint(0, 1))
            last = day(7 * week + rng.randint(1, 4))
            state = rng.choice(["approved", "approved", "pending", "cancelled"])
            leave.append((f"LV-{1001 + len(leave)}", person.id, first, last, working_days(first, last), state))
        if person.employment == "employee" and rng.random() < 0.4:
            when = day(-rng.choice([4, 11, 19, 27, 34, 60]))
            events.append((f"LE-{101 + len(events)}", person.id, rng.choice(["marriage", "birth", "adoption"]), when))

    sittings = [(subject, office, n) for subject in SUBJECTS for office in OFFICES for n in range(3)]
    courses = [
        (f"CRS-{201 + index}", subject, day(14 * n + rng.randint(1, 4)), office, 0 if index % 6 == 0 else 12)
        for index, (subject, office, n) in enumerate(sittings)
    ]
    vacancies = []
    candidates = list[Any]()
    for index, like in enumerate(rng.sample([each for each in COLLEAGUES if each.id not in managers], 12)):
        vacancies.append((vacancy := f"VAC-{301 + index}", like.title, like.manager_id, like.office, 2, "open"))
        stages = ["offer_accepted", *rng.choices(["interview", "screening", "withdrawn"], k=3)]
        for stage in rng.sample(stages, 4):
            name = f"{rng.choice(FIRST_NAMES.split())} {rng.choice(LAST_NAMES.split())}-{rng.choice(['Hall', 'Wood'])}"
            salary = rng.randrange(*BANDS[2], 500) if stage == "offer_accepted" else None
            candidates.append((f"CAN-{5001 + len(candidates)}", vacancy, name, stage, salary, "verified"))
    return inserts(
        pay_bands=[(grade, *band) for grade, band in BANDS.items()],
        contracts=contracts,
        leave_requests=leave,
        life_events=events,
        courses=courses,
        certificates=[(each.id, "Lab Safety", day(rng.choice([-40, -3, 20, 45, 100, 300]))) for each in STAFF],
        vacancies=vacancies,
        candidates=candidates,
    )


SETUP = SCHEMA + _rows()
