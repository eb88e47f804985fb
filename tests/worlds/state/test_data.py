from copy import deepcopy
from random import Random

import pytest

from seatrial.core.effects import collection_of, net
from seatrial.worlds.state.data import DataChanges


def changes(start, *versions):
    follower = DataChanges("w", start)
    return [[(each.record, each.op) for each in follower.effects(version)] for version in versions]


def test_a_dicts_entries_are_records_and_loose_values_are_too():
    start = {"orders": {"A1": {"paid": False}, "A/2": {"paid": False}}, "balance": 1}
    after = {"orders": {"A1": {"paid": True}, "B": {}}, "balance": True}
    assert changes(start, after) == [
        [("orders/A1", "update"), ("orders/A/2", "delete"), ("orders/B", "insert"), ("state/balance", "update")]
    ]


def test_a_lists_items_keep_their_keys():
    assert changes(["a", "b", "c"], ["b", "c"], ["b", "c", "c"], ["B", "c", "c"], ["c", "B", "c"]) == [
        [("state/0", "delete")],
        [("state/3", "insert")],
        [("state/1", "update")],
        [],
    ]


def test_items_with_ids_are_known_by_them():
    start = {"rows": [{"id": "x", "n": 1}, {"id": "y", "n": 1}]}
    assert changes(start, {"rows": [{"id": "y", "n": 2}]}) == [[("rows/x", "delete"), ("rows/y", "update")]]


def test_an_edit_beside_a_removal_goes_to_the_item_that_it_resembles():
    start = [{"to": "ann", "read": False}, {"to": "bob", "read": False}]
    assert changes(start, [{"to": "bob", "read": True}]) == [[("state/0", "delete"), ("state/1", "update")]]


def test_containers_further_down_are_collections_of_their_own():
    follower = DataChanges("w", {"db": {"sent": [], "users": {"ann": {"age": 1}}}})
    effects = follower.effects({"db": {"sent": ["hi"], "users": {"ann": {"age": 2}}}})
    assert [(collection_of(each), each.after) for each in effects] == [("db.sent", "hi"), ("db.users", {"age": 2})]


@pytest.mark.parametrize("seed", range(20))
def test_the_net_effects_on_a_list_lead_from_its_start_to_its_end(seed):
    rng = Random(seed)
    items = [{"n": rng.randrange(4)} for _ in range(6)]
    records = {f"state/{place}": deepcopy(item) for place, item in enumerate(items)}
    follower = DataChanges("w", items)
    effects = []
    for _ in range(12):
        place = rng.randrange(len(items) + 1)
        items[place : place + rng.randrange(2)] = [{"n": rng.randrange(4)} for _ in range(rng.randrange(3))]
        effects += follower.effects(items)
    for effect in net(effects):
        assert records.pop(effect.record, None) == effect.before
        if effect.op != "delete":
            records[effect.record] = effect.after
    assert sorted(each["n"] for each in records.values()) == sorted(each["n"] for each in items)


def test_a_condition_on_plain_data_is_sql_on_a_records_key_and_fields():
    follower = DataChanges("w", {"orders": {"A1": {"status": "open"}}, "sent": []})
    follower.effects({"orders": {"A1": {"status": "paid"}}, "sent": ["hi"]})
    assert follower.tables_changed({}) == ["orders", "sent"]
    assert follower.tables_changed({"orders": "key = 'A1'", "sent": "value = 'hi'"}) == []
    assert follower.tables_changed({"orders": "status = 'paid'", "sent": "true"}) == ["orders"]
