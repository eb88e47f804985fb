"""A comparison's columns add up."""

import pytest
from support.made_up import REFUSED, episode, steps, stored

from seatrial.gates.compare import compare


def test_after_minus_before_is_the_change_when_tasks_make_unequal_numbers_of_calls(tmp_path):
    long = episode("long", steps=steps(*["look"] * 9))
    before = stored(tmp_path / "old", [long, episode("short", steps=steps(("look", REFUSED)))])
    after = stored(tmp_path / "new", [long, episode("short", steps=steps("look"))])
    shift = compare(before, after).pairings[0].shifts["tool_call_success"]
    assert (shift.before.value, shift.after.value, shift.change.value) == pytest.approx((0.5, 1, 0.5))
