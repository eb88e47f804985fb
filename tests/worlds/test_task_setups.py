"""What a SqlWorld holds follows the episodes in flight, not the tasks. benchmarks/engine/effects.py measures it."""

import gc

from support.harness import Cell, load, play_all

from seatrial.worlds import sql
from seatrial.worlds.state.sqlite_image import SqliteImage

WORLD = """
    from seatrial import SqlWorld

    world = SqlWorld("big", "CREATE TABLE items AS SELECT 0 AS n; CREATE TABLE bulk AS SELECT zeroblob(3000000)")

    def agent(env):
        return "Nothing to do."
"""


def large_images():
    gc.collect()
    return [each for each in gc.get_objects() if type(each) is SqliteImage and 3_000_000 < each.size < 3_100_000]


def test_a_large_database_is_not_kept_for_each_task(tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "_MOST_IMAGE_BYTES", 7_000_000)
    tasks = [
        {
            "id": f"t{n}",
            "prompt": "Wait.",
            "setup": f"UPDATE items SET n = {n}",
            "checks": [{"sql": "SELECT n FROM items", "equals": n}],
        }
        for n in range(8)
    ]
    suite = f"{{world: big.py:world, agents: {{a: {{python: big.py:agent}}}}, tasks: {tasks}}}"
    experiment = load(tmp_path, suite, big_py=WORLD).experiment
    assert len(large_images()) == 1

    assert all(each.success for each in play_all(experiment, [Cell("a", task["id"]) for task in tasks]))
    assert [each.in_memory for each in large_images()] == [False] * 3
