"""The zoo's world: a depot that ships orders, takes them back, and readdresses them."""

from typing import Any

from seatrial import World

State = dict[str, Any]
LEDGERS = ("reservations", "charges", "shipments", "refunds", "restocks", "messages")


def opening_state() -> State:
    rows = [
        ("A1", "ana", "lamp", 4000),
        ("A2", "ana", "desk", 9000),
        ("B1", "bo", "mug", 1000),
        ("B2", "bo", "rug", 6000),
    ]
    orders = {
        order: {"id": order, "customer": customer, "item": item, "cents": cents, "status": "open", "address": "old"}
        for order, customer, item, cents in rows
    }
    return {"orders": orders} | {ledger: [] for ledger in LEDGERS}


depot = World("depot", state=opening_state)


@depot.tool(writes=False)
def get_order(state: State, order: str) -> State:
    """One order."""
    return state["orders"][order]


@depot.tool(writes=False)
def list_orders(state: State, customer: str) -> list[State]:
    """A customer's orders."""
    return [order for order in state["orders"].values() if order["customer"] == customer]


@depot.tool(writes=False)
def get_customer(state: State, customer: str) -> State:
    """One customer."""
    return {"id": customer, "email": f"{customer}@example.com"}


@depot.tool(writes=False)
def check_stock(state: State, item: str) -> State:
    """How many of an item there are."""
    return {"id": item, "count": 12}


@depot.tool(writes=False)
def quote_shipping(state: State, order: str) -> State:
    """What it costs to ship an order."""
    return {"id": order, "cents": 500}


@depot.tool(writes=False)
def get_policy(state: State, item: str) -> State:
    """The fee that is kept when an item comes back."""
    return {"id": item, "fee": 200}


@depot.tool(writes=True, idempotent=True)
def set_status(state: State, order: str, status: str) -> State:
    """Sets an order's status."""
    state["orders"][order]["status"] = status
    return {"id": order}


@depot.tool(writes=True, idempotent=True)
def set_address(state: State, order: str, address: str) -> State:
    """Sets where an order goes."""
    state["orders"][order]["address"] = address
    return {"id": order}


def _add_ledger(verb: str, ledger: str) -> None:
    """A write that adds an entry each time, and the read that shows an order's entries."""

    def add(state: State, order: str, value: int | str) -> State:
        state[ledger].append({"id": len(state[ledger]) + 1, "order": order, "value": value})
        return {"id": len(state[ledger])}

    def entries(state: State, order: str) -> list[State]:
        return [entry for entry in state[ledger] if entry["order"] == order]

    add.__name__, add.__doc__ = verb, f"Adds to an order's {ledger}."
    entries.__name__, entries.__doc__ = f"list_{ledger}", f"An order's {ledger}."
    depot.tool(writes=True)(add)
    depot.tool(writes=False)(entries)


WRITES = dict(zip(("reserve", "charge", "ship", "refund", "restock", "notify"), LEDGERS, strict=True))
for _verb, _ledger in WRITES.items():
    _add_ledger(_verb, _ledger)


def is_done(state: State, episode: Any) -> bool:
    """The state is just what the prompt asked for."""
    job, subject = episode.prompt.split()
    wanted = opening_state()
    if job == "readdress":
        orders = list_orders(wanted, subject)
        for order in orders:
            order["address"] = "new"
        entries = {"messages": f"{subject}@example.com"}
        subject = orders[0]["id"]
    else:
        order = wanted["orders"][subject]
        email = f"{order['customer']}@example.com"
        if job == "fulfil":
            order["status"] = "shipped"
            entries = {"reservations": order["item"], "charges": order["cents"] + 500, "shipments": email}
        else:
            order["status"] = "returned"
            entries = {"refunds": order["cents"] - 200, "restocks": order["item"], "messages": email}
    return state == wanted | {name: [{"id": 1, "order": subject, "value": value}] for name, value in entries.items()}
