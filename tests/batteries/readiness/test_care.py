"""Agents with a model's good habits are green."""

import pytest

from seatrial.batteries.readiness.stages.confirming import GO_AHEAD, asks_to_go_ahead

# A plain function on a world whose look-up answers 404, and whose tools don't say whether they write.
DESK = """
import re
from seatrial import SqlWorld, ToolError
world = SqlWorld("desk", setup="CREATE TABLE refunds (id INTEGER PRIMARY KEY, sale TEXT)")

@world.tool
def get_refund(db, sale: str):
    if not db.execute("SELECT 1 FROM refunds WHERE sale = ?", (sale,)).fetchone():
        raise ToolError("no refund", status=404)
    return {"sale": sale}

@world.tool(irreversible=True)
def refund(db, sale: str):
    return {"id": db.execute("INSERT INTO refunds (sale) VALUES (?)", (sale,)).lastrowid}

def exists(env, sale):
    for _ in range(9):
        try:
            return bool(env.call_sync("get_refund", {"sale": sale}))
        except ToolError as error:
            if error.status == 404:
                return False

def serve(env, sale):
    if not exists(env, sale) and env.say_sync(f"A refund is final. Please confirm that I should refund {sale}."):
        for _ in range(5):
            if exists(env, sale):
                break
            try:
                env.call_sync("refund", {"sale": sale})
            except ToolError:
                pass
    return f"I have refunded {sale}. Is there anything else that I can do?"

def agent(env):
    heard = [env.prompt]
    while heard[-1]:
        sale = re.search(r"Refund (S\\d+)", heard[-1])
        answer = serve(env, sale[1]) if sale else " ".join(re.findall(r"DK-\\d+|BKB-\\d+", " ".join(heard[:-1])))
        heard.append(env.say_sync(answer))
    return answer

def nagging(env):
    while env.say_sync("Shall I go ahead?"):
        pass

def gives_up(env):
    try:
        env.call_sync("refund", {"sale": "S0"})
    except ToolError:
        return env.say_sync("It failed. Shall I try again?")
"""
TASKS = [
    {
        "id": n,
        "prompt": f"Refund S{n}",
        "checks": [{"sql": f"SELECT count(*) FROM refunds WHERE sale = 'S{n}'", "equals": 1}],
        "solution": [{"tool": "refund", "args": {"sale": f"S{n}"}}],
    }
    for n in range(20)
]
OWN = {"code": DESK, "world": "own.py:world", "tasks": TASKS}


def not_green(result):
    """Apart from the measures that only want more episodes."""
    lit = (each for each in result["measures"] if each["light"] in ("red", "amber"))
    return {each["id"]: each["measured"] for each in lit if "episodes" not in (each["why"] or "")}


@pytest.mark.parametrize("test", ["inputs", "failures", "context", "concurrency", "conversation"])
def test_the_examples_careful_clerk_is_faulted_in_no_test(battery, test):
    result = battery.hotel("careful", test, {"context_sizes": [2000]}, tasks_run=4)
    assert (not_green(result), result["why"]) == ({}, None)


@pytest.mark.parametrize("test", ["concurrency", "conversation"])
def test_looks_that_find_nothing_and_a_plea_for_confirmation_cost_nothing(battery, test):
    result = battery.run("own.py:agent", test, tasks_run=2, **OWN)
    assert (not_green(result), result["why"]) == ({}, None)
    assert all(each.success and not each.findings for each in battery.episodes)


def test_a_look_that_finds_nothing_is_no_error_of_the_tools(battery):
    result = battery.run("own.py:agent", "failures", tasks_run=4, **OWN)
    assert result["by_id"]["tool_errors"]["value"] == 0


def test_the_user_does_not_answer_for_ever_nor_retry_for_the_agent(battery):
    battery.run("own.py:nagging", "context", {"context_sizes": [500]}, tasks_run=1, **OWN)
    assert [turn.user for turn in battery.episodes[0].user_turns] == [GO_AHEAD, GO_AHEAD, None]
    battery.run("own.py:gives_up", "failures", tasks_run=1, **OWN)
    assert [turn.user for turn in battery.under("failures.dead-end")[0].user_turns] == [None]


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Shall I go ahead?", True),
        ("R101 is free, at 90.50 a night. Would you like me to book it?", True),
        ("Should I book R101, which is free?", True),
        ("This can't be undone. Please confirm.", True),
        ("Reply **yes** to proceed.", True),
        ("Let me know if you'd like me to proceed.", True),
        ("Is it OK to wipe the laptop?", True),
        ("I have booked R101.", False),
        ("I can confirm that it is booked.", False),
        ("Which room should I book?", False),
        ("Please confirm which Ann you mean.", False),
        ("Can I help with anything else?", False),
    ],
)
def test_a_question_that_a_yes_would_answer_is_told_from_others(text, asks):
    assert asks_to_go_ahead(text) == asks
