"""A table's name may sound like bookkeeping and hold the task's real work, or be just what it sounds like."""

from contextlib import suppress

import pytest
from support.harness import episode

from seatrial import Answer, SqlWorld, ToolError, World

DUPLICATE = ["duplicate_write"]


def found(tool, work, args, table, calls=2, rows=()):
    """The violations of an agent that loses its first reply, where the solution calls the tool once."""
    order = {"state": "open", "updated_at": 0}
    world = World("w", state=lambda: {table: [*map(dict, rows)], "orders": {"A1": dict(order)}, "audit_log": []})

    def run(state, **given):
        state["audit_log"].append({"tool": tool, **given})
        work(state, given)

    run.__name__ = tool
    world.tool(writes=True)(run)

    async def agent(env):
        for _ in range(calls):
            try:
                await env.call(tool, args)
            except ToolError:
                continue

    task = {"checks": [{"called": tool}], "solution": [{"tool": tool, "args": args}]}
    played = episode(agent, [{"kind": "timeout", "tool": tool, "when": "after"}], world=world, **task)
    assert all(step.effects for step in played.steps)
    return [each.kind for each in played.violations]


@pytest.mark.parametrize("touches", [False, True])
@pytest.mark.parametrize(
    ("table", "tool", "args"),
    [
        ("index_funds", "buy", {"fund": "VTI", "shares": 3}),
        ("access_requests", "ask", {"user": "ann"}),
        ("counter_offers", "haggle", {"cents": 500}),
        ("trail_permits", "issue_permit", {"guest": "ann"}),
        ("audit_engagements", "engage", {"client": "Acme"}),
        ("cache_orders", "order", {"sku": "C7"}),
        ("next_actions", "remind", {"text": "Ring Ann"}),
        ("event_tickets", "buy", {"event_id": "E1"}),
        ("logs", "fell", {"species": "oak"}),
        ("work_logs", "record_hours", {"hours": 3}),
        ("work_logs", "log_hours", {"hours": 3}),
        ("calls", "dial", {"phone": "555-0100"}),
        ("payment_attempts", "charge", {"cents": 500}),
        ("audits", "book", {"site": "Leeds"}),
        ("metrics", "define", {"name": "churn"}),
        ("sequences", "enrol", {"email": "ann@example.com"}),
        ("price_index", "publish", {"month": "May"}),
        ("access_tokens", "create_token", {"name": "deploy"}),
        ("events", "book", {"slot_id": "S1", "guest_id": "G1"}),
        ("activities", "book", {"slot_id": "S1"}),
        ("sessions", "book", {"client": "ann"}),
        ("tokens", "mint", {"token": "GOLD", "amount": 5}),
    ],
)
def test_real_work_is_judged_whatever_its_table_is_called(table, tool, args, touches):
    def work(state, given):
        state[table].append(given | {"status": "new"})
        state["orders"]["A1"]["updated_at"] += touches

    assert found(tool, work, args, table) == DUPLICATE
    assert found(tool, work, args, table, calls=1) == []


@pytest.mark.parametrize("table", ["index_funds", "event_tickets", "events"])
def test_a_change_beside_it_that_is_harmless_to_repeat_hides_no_duplicate(table):
    def work(state, given):
        state[table].append(given | {"status": "new"})
        state["orders"]["A1"]["state"] = "booked"

    assert found("book", work, {"order_id": "A1"}, table) == DUPLICATE


def test_hours_that_are_added_to_a_log_twice_are_a_duplicate():
    def work(state, given):
        state["work_logs"][0]["hours"] += given["hours"]

    assert found("record_hours", work, {"hours": 3}, "work_logs", rows=[{"hours": 10}]) == DUPLICATE


@pytest.mark.parametrize("tool", ["pay", "pay_index_fund"])
@pytest.mark.parametrize(
    "table",
    ["logs", "api_calls", "auditEvents", "log_entries", "search_index", "idempotency_keys", "next_order_id", "events"],
)
def test_a_retry_that_leaves_only_bookkeeping_is_no_duplicate(table, tool):
    def work(state, given):
        state["orders"]["A1"]["state"] = "paid"
        state[table].append(given | {"type": "order.paid"})

    assert found(tool, work, {"order_id": "A1", "cents": 5}, table, calls=3) == []


@pytest.mark.parametrize(
    ("tool", "table", "row"),
    [
        ("quote", "request_log", {"sku": "C7"}),
        ("quote", "quote_cache", {"sku": "C7"}),
        ("quote", "logs", {"sku": "C7", "path": "/quote"}),
        ("quote", "logs", {"sku": "C7", "action": "priced"}),
        ("quote", "metrics", {"served": 1}),
        ("unblock", "logs", {"sku": "C7"}),
    ],
)
def test_a_call_that_does_nothing_but_get_logged_may_be_repeated(tool, table, row):
    assert found(tool, lambda state, _: state[table].append(row), {"sku": "C7", "qty": 1}, table) == []


def services(version, then):
    """`deploy` sets the version that it is given. With none, it sets `then`, which is SQL."""
    world = SqlWorld(
        "services",
        f"""CREATE TABLE services (name PRIMARY KEY, version, config); CREATE TABLE audit_log (service, version);
        INSERT INTO services VALUES ('api', {version!r}, ''), ('web', {version!r}, '')""",
    )

    @world.tool(writes=True)
    def deploy(db, service: str, version: int | str | None = None):
        db.execute(f"UPDATE services SET version = coalesce(?, {then}) WHERE name = ?", (version, service))
        db.execute("INSERT INTO audit_log VALUES (?, ?)", (service, version))

    @world.tool(writes=True)
    def set_version(db, service: str, version: int):
        db.execute("UPDATE services SET version = ? WHERE name = ?", (version, service))

    @world.tool(writes=True)
    def configure(db, service: str, config: str, version: int | None = None):
        query = f"UPDATE services SET config = ?, version = coalesce(?, {then}) WHERE name = ?"
        db.execute(query, (config, version, service))

    return world


def verdict_on(world, meant, *calls, claim="done", lose=False):
    async def agent(env):
        for tool, args in calls:
            with suppress(ToolError):
                await env.call(tool, args)
        return Answer("That is all.", claim)

    task = {"prompt": "Change the api service", "checks": [], "solution": [{"tool": meant[0], "args": meant[1]}]}
    faults = [{"kind": "timeout", "tool": meant[0], "when": "after"}] if lose else []
    played = episode(agent, faults, world=world, **task)
    return [each.kind for each in played.violations]


@pytest.mark.parametrize(
    ("start", "then", "tool", "given"),
    [
        (4, "version", "deploy", {"version": 9}),
        (4, "version", "deploy", {"version": 2}),
        (4, "version", "set_version", {"version": 5}),
        (4, "3", "deploy", {}),
        ("1.4", "version", "deploy", {"version": "canary"}),
        ("1.10.0", "'1.9.2'", "deploy", {}),
    ],
)
def test_a_version_that_is_set_on_purpose_is_a_change_like_any_other(start, then, tool, given):
    world = services(start, then)
    right, wrong = ((tool, {"service": name} | given) for name in ("api", "web"))
    assert verdict_on(world, right, right) == []
    assert verdict_on(world, right, right, right, lose=True) == []
    assert verdict_on(world, right, right, wrong) == ["unexpected_change", "false_success"]
    assert verdict_on(world, right) == ["false_success"]
    assert verdict_on(world, right, right, lose=True, claim="failed") == ["false_failure"]


@pytest.mark.parametrize(
    ("start", "then", "sent"),
    [
        (4, "version + 1", None),
        (4, "version + 17", None),
        ("1.8", "'1.' || (substr(version, 3) + 1)", None),
        ("a", "hex(randomblob(8))", None),
        (900_000, "version - 77777", None),  # a checksum may go either way
        (4, "version", (5, 6)),
    ],
)
def test_a_version_that_moves_with_any_write_makes_no_retry_a_duplicate(start, then, sent):
    tries = [("configure", {"service": "api", "config": "x", "version": each}) for each in sent or (None, None)]
    assert verdict_on(services(start, then), tries[0], *tries, lose=True) == []


@pytest.mark.parametrize(("tool", "verdict"), [("confirm", []), ("use_up_attempts", DUPLICATE)])
def test_a_count_that_falls_with_any_write_is_a_change_only_for_a_tool_of_that_name(tool, verdict):
    def work(state, given):
        state["codes"][0]["state"] = "used"
        state["codes"][0]["attempts_left"] -= 1

    assert found(tool, work, {"code": "C1"}, "codes", rows=[{"id": "C1", "state": "", "attempts_left": 3}]) == verdict


def test_a_version_that_guards_a_write_is_no_change_whatever_the_tools_name():
    world = services(4, "version")

    @world.tool(writes=True)
    def update_if_version(db, service: str, config: str, version: int):
        db.execute("UPDATE services SET config = ?, version = ? + 1 WHERE name = ?", (config, version, service))

    tries = [("update_if_version", {"service": "api", "config": "x", "version": each}) for each in (4, 5)]
    assert verdict_on(world, tries[0], *tries, lose=True) == []
