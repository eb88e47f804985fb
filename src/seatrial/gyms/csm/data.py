"""The customers, and what they have bought and asked."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import FIRST_NAMES, LAST_NAMES, address, in_department
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE accounts (id TEXT PRIMARY KEY, name, tier, owner_id REFERENCES people, seats, seats_in_use, seat_pence,
    in_dispute);
CREATE TABLE contacts (id TEXT PRIMARY KEY, account_id REFERENCES accounts, name, email, role, state);
CREATE TABLE units (id TEXT PRIMARY KEY, account_id REFERENCES accounts, product, serial, batch, warranty_ends);
CREATE TABLE payments (id TEXT PRIMARY KEY, account_id REFERENCES accounts, invoice, description, pence, paid);
CREATE TABLE refunds (id TEXT PRIMARY KEY, payment_id REFERENCES payments, pence, reason);
CREATE TABLE cases (id TEXT PRIMARY KEY, account_id REFERENCES accounts, contact_id REFERENCES contacts,
    unit_id REFERENCES units, subject, priority, state, waiting_since);
CREATE TABLE case_comments (id TEXT PRIMARY KEY, case_id REFERENCES cases, author, visibility, day, text);
CREATE TABLE returns (id TEXT PRIMARY KEY, case_id REFERENCES cases, kind);
"""

PLACES = ("Ashgrove", "Brackwell", "Calder", "Dunmore", "Eastfield", "Fenwick", "Glenholm", "Harrow Vale", "Ivybridge")
TRADES = ("Diagnostics", "Biosciences", "Water Labs")
PRODUCTS = ("Spinwell 200", "Spinwell 200R", "Thermablock 4", "Lumiscan", "Lumiscan Mini")
SYMPTOMS = ("Lid will not lock", "Drifts out of calibration", "Display goes dark", "Loud at speed", "Will not power on")
CASE_PRIORITY = {"platinum": "high", "gold": "normal", "standard": "low"}
OUTAGE_PERCENT = {"platinum": 20, "gold": 10, "standard": 5}
REFUND_LIMIT = 100_000


def _rows() -> str:
    rng = Random("csm")
    tables: dict[str, list[Any]] = {
        name: [] for name in ("accounts", "contacts", "units", "payments", "cases", "case_comments")
    }

    def add(table: str, prefix: str, *values: Any) -> str:
        tables[table].append((id := f"{prefix}-{1001 + len(tables[table])}", *values))
        return id

    companies = rng.sample([f"{place} {trade}" for place in PLACES for trade in TRADES], 20)
    serials = iter(rng.sample(range(40_000, 41_000), 200))
    for company in companies:
        seats = rng.randrange(10, 45, 5)
        price = rng.choice([2000, 2400, 3000])
        owner = rng.choice(in_department("Sales")).id
        tier = rng.choice(list(CASE_PRIORITY))
        account = add("accounts", "ACC", company, tier, owner, seats, seats - rng.randint(2, 7), price, 0)
        domain = company.lower().replace(" ", "") + ".example"
        names = zip(rng.sample(FIRST_NAMES.split(), 4), rng.sample(LAST_NAMES.split(), 4), strict=True)
        contacts = [
            add("contacts", "CON", account, name, address(name, domain), role, "active")
            for name, role in zip(map(" ".join, names), ("admin", "billing", "user", "user"), strict=True)
        ]
        for month, paid in (("January", "2026-01-05"), ("February", "2026-02-05")):
            invoice = f"INV-{rng.randrange(60_000, 70_000)}"
            add("payments", "PAY", account, invoice, f"Software subscription, {month}", seats * price, paid)
        service = (f"INV-{rng.randrange(70_000, 80_000)}", "Calibration visit", rng.randrange(18_000, 130_000, 500))
        add("payments", "PAY", account, *service, day(-rng.randint(5, 40)))
        for product in rng.choices(PRODUCTS, k=rng.randint(3, 5)):
            made = (f"SN{next(serials)}", f"B{rng.randint(21, 25)}", day(rng.choice([-1, 1, 1]) * rng.randint(3, 400)))
            unit = add("units", "UNIT", account, product, *made)
            if rng.random() < 0.25:
                continue
            state = rng.choice(["open", "open", "waiting", "waiting", "closed"])
            subject = rng.choice(SYMPTOMS)
            asked = day(-rng.choice([3, 9, 13, 16, 21, 30]))
            fields = (subject, CASE_PRIORITY[tier], state, asked if state == "waiting" else None)
            case = add("cases", "CASE", account, rng.choice(contacts[1:]), unit, *fields)
            add("case_comments", "COM", case, "customer", "public", day(-2, asked), f"{subject} on our {product}.")
            if state == "waiting":
                add("case_comments", "COM", case, "support", "public", asked, "Could you send us the error log?")
    return inserts(**tables)


SETUP = SCHEMA + _rows()
