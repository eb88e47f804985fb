"""The books, and the tools that read and add to them."""

from random import Random
from typing import Literal

from seatrial.gyms.company.records import Db, Record, create, get, having
from seatrial.gyms.company.seeding import inserts
from seatrial.worlds.sql import SqlWorld

SCHEMA = """
CREATE TABLE accounts (id TEXT PRIMARY KEY, bank_pence);
CREATE TABLE entries (id TEXT PRIMARY KEY, account_id REFERENCES accounts, pence);
CREATE TABLE loans (id TEXT PRIMARY KEY, pence, monthly_basis_points, monthly_payment_pence, months_run);
CREATE TABLE postings (id TEXT PRIMARY KEY, subject_id, kind, pence);
"""


def _rows() -> str:
    rng = Random("ledger")
    accounts = []
    entries = list[tuple[str, str, int]]()
    for account in (f"ACC-{1001 + number}" for number in range(12)):
        amounts = [rng.choice([1, 1, -1]) * rng.randrange(1_000, 900_000) for _ in range(rng.randint(35, 50))]
        entries += [(f"E{len(entries) + number}", account, pence) for number, pence in enumerate(amounts, 1)]
        accounts.append((account, sum(amounts) + rng.choice([1, -1]) * rng.randrange(100, 50_000)))
    loans = [
        (f"LOAN-{number}", rng.randrange(4, 9) * 10**6, rng.randint(31, 89), rng.randrange(40_000, 70_000), months)
        for number, months in enumerate(rng.sample(range(24, 60), 12), 1001)
    ]
    return inserts(accounts=accounts, entries=entries, loans=loans)


world = SqlWorld("ledger", setup=SCHEMA + _rows())


@world.tool(writes=False)
def get_account(db: Db, account_id: str) -> Record:
    """An account, with the balance that its bank reports and every entry in the books."""
    entries = db.execute("SELECT id, pence FROM entries WHERE account_id = ?", (account_id,))
    return get(db, "accounts", account_id) | {"entries": [dict(entry) for entry in entries]}


@world.tool(writes=False)
def get_loan(db: Db, loan_id: str) -> Record:
    """A loan's terms: the amount lent, the monthly rate and payment, and how many months it has run."""
    return get(db, "loans", loan_id)


@world.tool(writes=False)
def list_postings(db: Db, subject_id: str) -> Record:
    """What has been posted for an account or a loan."""
    return {"items": having(db, "postings", subject_id=subject_id)}


@world.tool(writes=True)
def post(db: Db, subject_id: str, kind: Literal["adjustment", "settlement", "reserve"], pence: int) -> Record:
    """Post an amount for an account or a loan."""
    get(db, "loans" if subject_id.startswith("LOAN") else "accounts", subject_id)
    return create(db, "postings", "POST", subject_id=subject_id, kind=kind, pence=pence)
