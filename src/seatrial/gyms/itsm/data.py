"""The service desk's records."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, OFFICES, STAFF, in_department
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE support_groups (id TEXT PRIMARY KEY, name, lead_id REFERENCES people, on_call_id REFERENCES people);
CREATE TABLE group_members (group_id REFERENCES support_groups, person_id REFERENCES people);
CREATE TABLE services (id TEXT PRIMARY KEY, name, environment, group_id REFERENCES support_groups);
CREATE TABLE articles (id TEXT PRIMARY KEY, title, service_id REFERENCES services, state, fix);
CREATE TABLE problems (id TEXT PRIMARY KEY, title, service_id REFERENCES services, state);
CREATE TABLE incidents (id TEXT PRIMARY KEY, title, caller_id REFERENCES people, service_id REFERENCES services,
    impact, urgency, priority, state, opened, assignee_id REFERENCES people, restricted DEFAULT 0, resolved,
    resolution, article_id REFERENCES articles, duplicate_of REFERENCES incidents, problem_id REFERENCES problems);
CREATE TABLE work_notes (id TEXT PRIMARY KEY, incident_id REFERENCES incidents, text);
CREATE TABLE change_windows (id TEXT PRIMARY KEY, day, frozen);
CREATE TABLE change_requests (id TEXT PRIMARY KEY, title, service_id REFERENCES services,
    requester_id REFERENCES people, state, window_id REFERENCES change_windows);
CREATE TABLE assets (id TEXT PRIMARY KEY, kind, model, office, state, holder_id REFERENCES people, legal_hold);
"""

GROUPS = ("Network", "Workplace Apps", "Business Systems")
# Each service's group, and its known faults with their fixes.
SERVICES = {
    "VPN": (0, {"Tunnel drops every few minutes": "Switch the client to TCP", "Certificate rejected": "Enrol again"}),
    "Office Wi-Fi": (0, {"No address after joining": "Renew the lease", "Sign-in page loops": "Forget the network"}),
    "Webmail": (1, {"Attachments will not open": "Clear the site data", "Search finds nothing": "Rebuild the index"}),
    "Print Service": (1, {"Jobs stuck in the queue": "Restart the spooler", "Badge not read": "Pair the badge again"}),
    "Video Rooms": (1, {"No sound from the far end": "Reset the audio bar", "Screen share lags": "Use the cable"}),
    "Payroll Portal": (2, {"Payslip shows blank": "Allow pop-ups", "Locked out after reset": "Sync the account"}),
    "Stock Ledger": (2, {"Export times out": "Export by month", "Scanner counts twice": "Update the scanner"}),
    "Quote Builder": (2, {"Prices are out of date": "Reload the price list", "PDF has no logo": "Reset the template"}),
}
LAPTOPS = ("Corvid 13", "Corvid 15", "Corvid 15 Pro")
LEVELS = ("high", "medium", "low")
OPEN = "state IN ('new', 'in_progress')"


def priority(impact: str, urgency: str) -> str:
    return f"P{min(1 + LEVELS.index(impact) + LEVELS.index(urgency), 4)}"


def _rows() -> str:
    rng = Random("itsm")
    it = [person.id for person in in_department("IT")]
    members = {f"GRP-{101 + index}": it[1 + index :: 3] for index in range(len(GROUPS))}
    groups = [(id, name, team[0], team[1]) for (id, team), name in zip(members.items(), GROUPS, strict=True)]
    services: list[Any] = []
    articles: list[Any] = []
    faults = []
    changes = list[Any]()
    windows = [(f"WIN-{101 + n}", day(3 + 7 * (n // 2) + 2 * (n % 2)), n in (0, 5, 6, 7)) for n in range(12)]
    for name, (group, known) in SERVICES.items():
        for environment in rng.sample(["production", "staging"], 2):
            service = f"SVC-{101 + len(services)}"
            services.append((service, name, environment, groups[group][0]))
            for work in ("Upgrade", "Rotate the certificates of", "Move the database of"):
                state = rng.choice(["approved", "approved", "awaiting_approval", "scheduled"])
                window = rng.choice(windows[1:5])[0] if state == "scheduled" else None
                changes.append((f"CHG-{3001 + len(changes)}", f"{work} {name}", service, rng.choice(it), state, window))
            for title, fix in known.items() if environment == "production" else ():
                faults.append((title, service, groups[group][0]))
                texts = [("retired", "Reinstall the client"), ("published", fix), ("draft", "To be confirmed")]
                for state, text in rng.sample(texts, 3):
                    articles.append((f"KB-{2001 + len(articles)}", title, service, state, text))

    reports = [(fault, caller) for fault in faults for caller in rng.sample(COLLEAGUES, rng.randint(5, 8))]
    rng.shuffle(reports)
    incidents = []
    notes = list[Any]()
    for index, ((title, service, group_id), caller) in enumerate(reports):
        id = f"INC-{4001 + index}"
        age = (len(reports) - index) // 4 + 1
        impact = rng.choice(LEVELS[1:])
        urgency = rng.choice(LEVELS)
        state = rng.choice(["resolved"] * (4 if age > 10 else 1) + ["new", "in_progress", "in_progress"])
        assignee = None if state == "new" else rng.choice(members[group_id])
        ending = (day(rng.randint(0, 1) - age), "fixed") if state == "resolved" else (None, None)
        severity = (impact, urgency, priority(impact, urgency))
        incidents.append(
            (id, title, caller.id, service, *severity, state, day(-age), assignee, 0, *ending, *[None] * 3)
        )
        if state == "in_progress":
            text = rng.choice(["Asked the caller for a screenshot.", "Could not reproduce yet.", "Logs collected."])
            notes.append((f"NOTE-{1001 + len(notes)}", id, text))

    devices: list[Any] = [("laptop", rng.choice(LAPTOPS), each.office, "in_use", each.id) for each in STAFF]
    devices += [("phone", "Wren 8", each.office, "in_use", each.id) for each in STAFF if rng.random() < 0.3]
    devices += [("laptop", model, at, state, None) for model in LAPTOPS for at in OFFICES for state in _SPARES]
    rng.shuffle(devices)
    return inserts(
        support_groups=groups,
        group_members=[(group_id, person) for group_id, team in members.items() for person in team],
        services=services,
        articles=articles,
        problems=[(f"PRB-{501 + n}", title, service, "closed") for n, (title, service, _) in enumerate(faults[::3])],
        incidents=incidents,
        work_notes=notes,
        change_windows=windows,
        change_requests=changes,
        assets=[(f"AST-{7001 + index}", *device, 0) for index, device in enumerate(devices)],
    )


_SPARES = ("in_stock", "in_stock", "returned")
SETUP = SCHEMA + _rows()
