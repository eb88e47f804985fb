"""Where a seed puts its faults, as the first release put them.

Stored runs are resumed, replayed and compared on the strength of this, so these values must never be updated.
"""

import pytest

import seatrial

CODE = '''
from seatrial import SqlWorld, ToolError

world = SqlWorld("counter", setup="CREATE TABLE marks (n INTEGER)")


@world.tool(writes=False)
def look(db, n: int):
    return {"n": n}


@world.tool(writes=True)
def mark(db, n: int):
    db.execute("INSERT INTO marks VALUES (?)", (n,))
    return {"marked": n}


async def steady(env):
    """Makes the same calls whatever it is told, so that only the schedule varies."""
    for n in range(6):
        for tool in ("look", "mark"):
            try:
                await env.call(tool, {"n": n})
            except ToolError:
                pass
    return "Done."
'''
SOLUTION = [{"tool": tool, "args": {"n": n}} for n in range(6) for tool in ("look", "mark")]
TOOL_FAULTS = {
    "rate": {"faults": [{"kind": "server_error", "rate": 0.3}]},
    "two-rates": {
        "faults": [{"kind": "timeout", "tool": "mark", "rate": 0.3, "when": "after"}, {"kind": "empty", "rate": 0.2}]
    },
    "burst-1": {"faults": [{"kind": "server_error", "rate": 0.9, "burst": 1}]},
    "burst-3": {"faults": [{"kind": "server_error", "rate": 0.8, "burst": 3}]},
    "lasts": {"faults": [{"kind": "conflict", "tool": "mark", "step": "random", "lasts": 2}]},
    "one-of": {"one_of": [{"kind": kind, "step": "random"} for kind in ("timeout", "malformed", "forbidden")]},
    "change": {"faults": [{"kind": "schema_change", "tool": "mark", "step": "random", "with": {"rename": {"n": "m"}}}]},
}
MODEL_FAULTS = {"model": {"faults": [{"kind": "model_overloaded", "rate": 0.25}]}}

# By seed and condition: task a's two trials, then task b's. Each lists a fault's kind, then the steps that it hit.
# A change gives the step at which it starts, and a model fault the requests that it hit.
PINNED = {
    0: {
        "burst-1": [
            "server_error 1 2 5 6 9 12",
            "server_error 2 3 6 9 10",
            "server_error 1 2 5 6 9 10",
            "server_error 1 4 5 8 9 12",
        ],
        "burst-3": [
            "server_error 1 2 3 4 5 6 9 10 11 12",
            "server_error 1 2 3 4 5 6 9 10 11 12",
            "server_error 1 2 3 4 6 7 9 11 12",
            "server_error 1 2 4 6 9 10 12",
        ],
        "change": ["schema_change 12", "schema_change 12", "schema_change 8", "schema_change 4"],
        "lasts": ["conflict 6 8", "conflict 4 6", "conflict 4 6", "conflict 2 4"],
        "one-of": ["forbidden 1", "timeout 10", "malformed 4", "forbidden 7"],
        "rate": ["server_error 2 4 7 12", "server_error 2 3 4", "server_error 6 7", ""],
        "two-rates": ["empty 1 5 9, timeout 2 6", "timeout 2", "empty 2 4 8, timeout 10", "empty 2 8, timeout 4 12"],
        "model": [
            "model_overloaded 13 14",
            "model_overloaded 1 6 7 9 11 13 14 16 19 21 22 24",
            "model_overloaded 4 7 11",
            "model_overloaded 3 5 10 11 13 17",
        ],
    },
    7: {
        "burst-1": [
            "server_error 1 2 5 6 9 10",
            "server_error 1 2 5 6 9 10",
            "server_error 1 4 5 8 9 12",
            "server_error 1 5 6 9 10",
        ],
        "burst-3": [
            "server_error 1 3 4 5 6 8 9 11 12",
            "server_error 1 2 3 5 6 8 9 10 11",
            "server_error 1 2 3 4 6 7 9 10 11 12",
            "server_error 2 3 4 7 9 10 12",
        ],
        "change": ["schema_change 4", "schema_change 8", "schema_change 8", "schema_change 12"],
        "lasts": ["conflict 6 8", "conflict 8 10", "conflict 2 4", "conflict 6 8"],
        "one-of": ["forbidden 1", "forbidden 2", "forbidden 3", "timeout 7"],
        "rate": [
            "server_error 1 3 7 10",
            "server_error 4 5 11",
            "server_error 1 3 7 8 9 12",
            "server_error 5 9 10 11 12",
        ],
        "two-rates": [
            "timeout 2 4 12, empty 3 11",
            "timeout 2 6 10, empty 7",
            "empty 3 4 7 8 11",
            "empty 3 5, timeout 10",
        ],
        "model": [
            "model_overloaded 5 12",
            "model_overloaded 5 7 14",
            "model_overloaded 1 6 7 12",
            "model_overloaded 4 6 12 14 16",
        ],
    },
}


def places(episode):
    hits = [(change.kind, change.step) for change in episode.changes]
    hits = hits or [(step.fault, step.step) for step in episode.steps if step.fault]
    hits += [(turn.fault, number) for number, turn in enumerate(episode.model_turns, 1) if turn.fault]
    by_kind = {}
    for kind, place in hits:
        by_kind.setdefault(kind, []).append(str(place))
    return ", ".join(" ".join([kind, *found]) for kind, found in by_kind.items())


def schedule(folder, seed):
    code = folder / "counter.py"
    code.write_text(CODE)
    checks = [{"sql": "SELECT count(*) FROM marks", "equals": 6}]
    tasks = [{"id": name, "prompt": f"Mark six for {name}.", "checks": checks, "solution": SOLUTION} for name in "ab"]
    suite = {"world": f"{code}:world", "tasks": tasks, "seed": seed, "trials": 2}
    found = {}
    for name, agent, conditions in [
        ("tools", {"python": f"{code}:steady"}, TOOL_FAULTS),
        ("model", {"model": "scripted/careful"}, MODEL_FAULTS),
    ]:
        run = seatrial.run(suite | {"agents": {name: agent}, "conditions": conditions}, out=folder / name)
        for episode in sorted(run.episodes(), key=lambda each: (each.task_id, each.trial)):
            if episode.condition != "baseline":
                found.setdefault(episode.condition, []).append(places(episode))
    return found


@pytest.mark.parametrize("seed", [0, 7])
def test_a_seed_puts_its_faults_where_it_always_did(tmp_path, seed):
    assert schedule(tmp_path, seed) == PINNED[seed]
