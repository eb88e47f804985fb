"""Figures and cautions that a newcomer can read."""

import pytest
from support.made_up import episodes, report

from seatrial.grading.rules import FINDINGS
from seatrial.metrics.display import interval
from seatrial.report.views.cautions import cautions


@pytest.mark.parametrize(
    ("ends", "shown"),
    [
        ([0, 39], "[0.0% or more]"),
        ([0.368, 2.718], "[36.8% or more]"),
        ([0.9, 1.1], "[90.0%, 110.0%]"),
        ([1.2, 2.5], "[120.0%, 250.0%]"),
    ],
)
def test_a_retention_with_no_useful_upper_end_shows_its_lower(ends, shown):
    assert interval(ends, "ratio") == shown


@pytest.mark.parametrize(
    ("unchecked", "line"),
    [
        (sorted(FINDINGS.keys() - {"duplicate_write"}), "No finding but duplicate_write could be looked for"),
        (["false_success", "loop"], "false_success, loop couldn't be looked for"),
        (["*"], "No finding could be looked for"),
    ],
)
def test_what_could_not_be_looked_for_takes_one_line(unchecked, line):
    said = cautions(report(episodes("10", unchecked=unchecked)))
    assert [each for each in said if "looked for" in each] == [f"{line} in 2 episodes."]
