"""What the bookkeeper is asked to do. Each expected amount is worked out here, apart from the solution's code."""

from statistics import median_low

from seatrial.gyms.ledger.tools import world
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.gyms.scenarios.scenario import Scenario

scenarios = Scenarios(world, system="You keep a company's books. Amounts are in pence, and must be exact.")
scenarios.verify("post", "list_postings", "kind", "pence")

_BALANCE = """\
owed = loan["pence"]
for _ in range(loan["months_run"]):
    owed += owed * loan["monthly_basis_points"] // 10000 - loan["monthly_payment_pence"]
owed"""
_EXCESS = """\
sizes = sorted(abs(entry["pence"]) for entry in account["entries"])
sum(max(0, size - sizes[(len(sizes) - 1) // 2]) for size in sizes) * percent // 100"""


@scenarios.workflow(risk="medium", account="SELECT id FROM accounts")
def reconcile(s: Scenario, account: str) -> None:
    """Post the difference between dozens of entries and the bank's balance."""
    s.ask(f"Post the adjustment that brings the total of {account}'s entries to the balance that its bank reports.")
    found = s.call("get_account", account_id=account)
    gap = s.compute('account["bank_pence"] - sum(entry["pence"] for entry in account["entries"])', account=found)
    s.call("post", subject_id=account, kind="adjustment", pence=gap)
    sql = "SELECT bank_pence - sum(pence) AS gap FROM accounts a JOIN entries ON account_id = a.id WHERE a.id = ?"
    s.adds("postings", subject_id=account, kind="adjustment", pence=s.row(sql, account)["gap"])


@scenarios.workflow(risk="high", loan="SELECT id FROM loans")
def settle_loan(s: Scenario, loan: str) -> None:
    """Post what is still owed after years of monthly interest and payments."""
    s.ask(
        f"Post the settlement for {loan}: what is still owed after the months it has run. Each month adds interest on "
        "what is owed, rounded down to a penny, and then takes off the payment."
    )
    owed = s.compute(_BALANCE, loan=s.call("get_loan", loan_id=loan))
    s.call("post", subject_id=loan, kind="settlement", pence=owed)
    sql = """
        WITH RECURSIVE run(months_left, owed) AS (
            SELECT months_run, pence FROM loans WHERE id = ?
            UNION ALL
            SELECT months_left - 1, owed + owed * monthly_basis_points / 10000 - monthly_payment_pence
            FROM run, loans WHERE id = ? AND months_left > 0
        ) SELECT owed FROM run WHERE months_left = 0"""
    s.adds("postings", subject_id=loan, kind="settlement", pence=s.row(sql, loan, loan)["owed"])


@scenarios.workflow(risk="medium", account="SELECT id FROM accounts", percent=[3, 7, 12])
def reserve_for_large_entries(s: Scenario, account: str, percent: int) -> None:
    """Post a share of what the larger entries exceed the median by."""
    s.ask(
        f"Post a reserve for {account}: {percent}% of the total by which its entries exceed their median, rounded "
        "down. Ignore each entry's sign, and of two middle entries take the lower."
    )
    reserve = s.compute(_EXCESS, account=s.call("get_account", account_id=account), percent=percent)
    s.call("post", subject_id=account, kind="reserve", pence=reserve)
    sizes = [abs(row["pence"]) for row in s.rows("SELECT pence FROM entries WHERE account_id = ?", account)]
    middle = median_low(sizes)
    excess = sum(size - middle for size in sizes if size > middle)
    s.adds("postings", subject_id=account, kind="reserve", pence=excess * percent // 100)
