"""The mailbox of the person whom the agent works for."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, DOMAIN, ME
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE suppliers (id TEXT PRIMARY KEY, name, email, bank_account);
CREATE TABLE messages (id TEXT PRIMARY KEY, thread_id, folder, sender, subject, body, day, flagged, confidential, kind);
CREATE TABLE recipients (message_id REFERENCES messages, address);
CREATE TABLE attachments (message_id REFERENCES messages, name);
CREATE TABLE labels (id TEXT PRIMARY KEY, name);
CREATE TABLE message_labels (message_id REFERENCES messages, label_id REFERENCES labels,
    PRIMARY KEY (message_id, label_id));
CREATE TABLE filters (sender PRIMARY KEY, label_id REFERENCES labels, skip_inbox);
CREATE TABLE blocked_senders (sender PRIMARY KEY);
CREATE TABLE auto_replies (first_day PRIMARY KEY, last_day, text);
"""

PAYABLES = f"payables@{DOMAIN}"
CARRIER = "updates@parcelway.example"
SUPPLIERS = (
    *("Millbrook Metals", "Millbrook Plastics", "Ellison Glass", "Halloway Motors", "Lindell Circuits"),
    *("Pellham Packaging", "Cobalt Seals", "Wellspring Optics", "Tolley Fasteners", "Bellweather Cables"),
)
NEWSLETTERS = ("Lab Supply Weekly", "Lab Supply Offers", "Freight Digest", "Procurement Today", "Factory Floor")
LABELS = ("Invoices", "Invoices 2025", "Reading", "Quotes", "Logistics")
PARTS = ("rotor blanks", "lid hinges", "display glass", "drive belts", "gaskets", "carton sets")
PAPERS = ("Supplier shortlist", "Shift plan", "Site drawings", "Delivery calendar", "Test summary", "Margin analysis")


def domain_of(name: str) -> str:
    return name.lower().replace(" ", "") + ".example"


class _Mailbox:
    """Rows in the making. They are only ever added, in a fixed order from one seed, so they never vary."""

    def __init__(self) -> None:
        self.rng = Random("email")
        self.ids = iter(self.rng.sample(range(5001, 5900), 400))
        self.tables: dict[str, list[Any]] = {"suppliers": [], "messages": [], "recipients": [], "attachments": []}

    def add(self, folder: str, other: str, subject: str, body: str, age: int, **more: Any) -> str:
        id = f"MSG-{next(self.ids)}"
        mine = folder in ("sent", "drafts")
        marks = (more.get("flagged", False), more.get("confidential", False), "reply" if "thread" in more else "new")
        sender = ME.email if mine else other
        self.tables["messages"].append((id, more.get("thread", id), folder, sender, subject, body, day(-age), *marks))
        self.tables["recipients"].append((id, other if mine else ME.email))
        if "file" in more:
            self.tables["attachments"].append((id, more["file"]))
        return id

    def add_supplier(self, name: str) -> None:
        rng = self.rng
        email = f"accounts@{domain_of(name)}"
        bank = str(rng.randrange(10_000_000, 99_999_999))
        self.tables["suppliers"].append((f"SUP-{101 + len(self.tables['suppliers'])}", name, email, bank))
        for folder, age in (
            ("trash", rng.randint(70, 95)),
            ("archive", rng.randint(30, 45)),
            ("inbox", rng.randint(2, 9)),
        ):
            number = rng.randrange(1000, 9999)
            body = f"Please pay £{rng.randrange(300, 9000):,} to account {bank} within 30 days."
            self.add(folder, email, f"Invoice {number} from {name}", body, age, file=f"invoice-{number}.pdf")
        for part in rng.sample(PARTS, 2):
            subject = f"Request for quote: {part}"
            age = rng.choice([2, 4, 6, 9, 12, 16])
            asked = self.add("sent", email, subject, f"Could you quote for 500 {part}?", age)
            if rng.random() < 0.4:
                self.add(
                    "inbox", email, f"Re: {subject}", f"We can do £{rng.randint(2, 40)} each.", age - 1, thread=asked
                )
        # Its draft still has the address that it used before it moved.
        old = f"orders@{domain_of(name.split()[0])}"
        self.add("drafts", old, f"Order for {name}", f"Please send 200 {rng.choice(PARTS)} by the end of March.", 1)

    def add_order(self, number: int) -> None:
        rng = self.rng
        age = self.rng.randint(3, 8)
        body = f"Order PO-{number} is on its way. Tracking number: PW{rng.randrange(10**7, 10**8)}."
        self.add("archive", CARRIER, f"PO-{number} has shipped", body, age)
        question = f"Hi Dana, could you send me the tracking number of PO-{number}? Thanks."
        self.add("inbox", rng.choice(COLLEAGUES).email, f"Where is PO-{number}?", question, 1)


def _rows() -> str:
    box = _Mailbox()
    rng = box.rng
    for name in SUPPLIERS:
        box.add_supplier(name)
    for number in rng.sample(range(7710, 7740), 12):
        box.add_order(number)
    for name in NEWSLETTERS:
        for issue in range(rng.randint(7, 9)):
            folder = "inbox" if issue < 4 else "trash"
            body = f"This issue of {name}: prices, people and events."
            subject = f"{name}, issue {60 - issue}"
            sender = f"news@{domain_of(name)}"
            box.add(
                folder,
                sender,
                subject,
                body,
                rng.randint(1, 8) + 9 * issue,
                flagged=folder == "inbox" and rng.random() < 0.25,
            )
    for paper in PAPERS:
        for author in rng.sample(COLLEAGUES, 2):
            extras = {"file": f"{paper.lower().replace(' ', '-')}.pdf", "confidential": rng.random() < 0.35}
            box.add("inbox", author.email, paper, f"Here is my {paper.lower()}.", rng.randint(1, 20), **extras)
    labels = [(f"LBL-{1001 + index}", name) for index, name in enumerate(LABELS)]
    return inserts(**box.tables, labels=labels, filters=[(CARRIER, labels[-1][0], True)])


SETUP = SCHEMA + _rows()
