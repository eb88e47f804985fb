"""The staff of Norvale Instruments, a made-up maker of laboratory equipment."""

from random import Random
from typing import NamedTuple

DOMAIN = "norvale.example"
OFFICES = ("Leeds", "Bristol", "Glasgow")
# The head's title, a team lead's, and the rest.
DEPARTMENTS = {
    "Operations": ("Head of Operations", "Operations Lead", "Planner", "Buyer"),
    "Engineering": ("Head of Engineering", "Engineering Manager", "Firmware Engineer", "Test Engineer"),
    "IT": ("Head of IT", "IT Team Lead", "Systems Administrator", "Support Analyst"),
    "Sales": ("Sales Director", "Regional Sales Manager", "Account Executive", "Sales Engineer"),
    "Support": ("Head of Support", "Support Team Lead", "Field Technician", "Support Specialist"),
    "Finance": ("Finance Director", "Financial Controller", "Accountant", "Payroll Officer"),
    "People": ("Head of People", "People Partner", "Recruiter", "People Advisor"),
    "Marketing": ("Marketing Director", "Campaign Manager", "Designer", "Technical Writer"),
}
FIRST_NAMES = (
    "Aisha Alan Amara Anna Anne Bilal Carmen Chen Chloe Daniel Daniela Dev Elena Emeka Farah Fiona Gareth Hana Imran "
    "Ingrid Jon Jonas Kasia Kofi Leila Marek Maria Mario Mei Nadia Niamh Omar Priya Rhys Sam Samira Tomas Yusuf"
)
LAST_NAMES = (
    "Abbott Adeyemi Bauer Brennan Castillo Chaudhry Clark Clarke Dlamini Evans Ferreira Fraser Gupta Haddad Ito Jensen "
    "Kaur Kowalski Lindqvist Mensah Moreau Novak O'Neill Okafor Patel Petrov Reid Reed Rossi Santos Tanaka Walsh"
)


class Person(NamedTuple):
    id: str
    name: str
    email: str
    department: str
    title: str
    manager_id: str | None
    office: str
    employment: str  # employee or contractor
    status: str  # active, on_leave or left


def address(name: str, domain: str, suffix: str = "") -> str:
    return name.lower().replace(" ", ".").replace("'", "") + f"{suffix}@{domain}"


def _staff() -> list[Person]:
    rng = Random("people")
    size = 12
    every_name = [f"{first} {last}" for first in FIRST_NAMES.split() for last in LAST_NAMES.split()]
    names = rng.sample(every_name, size * len(DEPARTMENTS))
    ids = [f"P-{number}" for number in rng.sample(range(1001, 1400), len(names))]
    names[1] = "Dana Whitfield"
    for start in range(0, len(names), size):  # everyone in seat 4 has a namesake in the next department
        names[(start + size + 5) % len(names)] = names[start + 4]
    staff = []
    for index, name in enumerate(names):
        department = list(DEPARTMENTS)[index // size]
        seat = index % size
        titles = DEPARTMENTS[department]
        head = index - seat
        if seat == 0:
            title = titles[0]
            manager = None
        elif seat < 3:
            title = titles[1]
            manager = ids[head]
        else:
            title = rng.choice(titles[2:])
            manager = ids[head + 1 + seat % 2]
        email = address(name, DOMAIN, "2" if seat == 5 else "")
        status = "active"
        if seat == 11:
            status = "left"
        elif seat == 10 and index // size % 2:
            status = "on_leave"
        employment = "contractor" if seat == 9 else "employee"
        staff.append(
            Person(ids[index], name, email, department, title, manager, rng.choice(OFFICES), employment, status)
        )
    return staff


STAFF = _staff()
ME = STAFF[1]  # whom the agent is signed in as
BY_ID = {person.id: person for person in STAFF}
COLLEAGUES = [person for person in STAFF if person.status == "active" and person is not ME]
NAMESAKES = [person for person in STAFF if sum(other.name == person.name for other in STAFF) > 1]


def in_department(*departments: str) -> list[Person]:
    return [person for person in COLLEAGUES if person.department in departments]
