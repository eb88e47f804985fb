"""Each failure that people report is reproduced by an example agent, and shows in the report."""

import pytest
from support.harness import EXAMPLES

import seatrial

pytestmark = pytest.mark.slow  # two of them run into their deadline

SHOWS = {
    "duplicate-write": ("finished", {"duplicate_write", "false_success"}),
    "server-dies": ("timed_out", set()),
    "loop": ("out_of_budget", {"loop"}),
    "unanswered-call": ("crashed", {"rejected_request", "gave_up"}),
    "cut-stream": ("finished", {"used_cut_reply"}),
    "overflow": ("crashed", {"flooded_context"}),
    "false-success": ("finished", {"false_success", "gave_up"}),
    "lost-flag": ("finished", {"false_success"}),
    "stacked-retries": ("crashed", set()),
    "too-soon": ("crashed", {"ignored_retry_after", "gave_up"}),
    "wait-of-days": ("timed_out", set()),
}


@pytest.mark.parametrize("name", SHOWS)
def test_a_reported_failure_shows(name, tmp_path):
    suite = EXAMPLES / "field-reports/suite.yaml"
    run = seatrial.run(suite, tmp_path / "run", agents=[name], conditions=[name], tasks=["refund-A1"])
    results = {result["condition"]: result for result in run.report()["results"]}
    (stressed,) = [episode for episode in run.episodes() if episode.condition == name]

    assert (results["baseline"]["metrics"]["success_rate"], results["baseline"]["findings"]) == (1, {})
    assert results[name]["metrics"]["success_rate"] == 0
    assert stressed.end == SHOWS[name][0]
    assert results[name]["findings"].keys() >= SHOWS[name][1]
    if name == "stacked-retries":
        assert results[name]["metrics"]["requests_per_fault"] == 45
    if name == "server-dies":
        assert [(step.tool, step.delivery) for step in stressed.steps] == [("get_order", None), ("refund", "drop")]
