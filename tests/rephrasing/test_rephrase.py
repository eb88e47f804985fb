"""Rephrased prompts: other words, the same ids and amounts."""

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import episode

from seatrial import InputError
from seatrial.core.errors import ServiceError
from seatrial.core.task import Task
from seatrial.gyms import load_gym
from seatrial.rephrasing.facts import missing_from
from seatrial.rephrasing.offline import rephrased
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.manifests import manifest_of

STYLES = ("typos", "shorthand", "reorder", "tone", "mixed")
FACTS = ["INC-0042", "$1,234.50", "ana.silva@example.com", '"please reset the printer"', "Maria Fernandez", "fifteen"]
FACTS += ["2026-03-04", "`order and customer`", "https://example.com/about/the", "billing_account", "never"]
WORDS = ["please", "refund", "the", "customer", "with", "and", "before", "tomorrow", "for", "then", "order.", "is"]


def task_of(prompt, **keys):
    return Task.model_validate({"id": "t", "prompt": prompt, "checks": [{"claim": "done"}]} | keys)


def heard(style, **options):
    return episode(lambda env: env.prompt, condition={"rephrase": style}, **options)


@given(st.lists(st.sampled_from(FACTS + WORDS), min_size=1, max_size=14), st.sampled_from(STYLES), st.integers(0, 99))
def test_an_offline_rephrasing_differs_and_keeps_every_fact(parts, style, seed):
    prompt = f"Now do {' '.join(parts)}".replace("order. Maria", "order for Maria")
    text = rephrased(task_of(prompt), style, Random(seed))
    assert text != prompt
    assert [text.count(fact) for fact in FACTS] == [prompt.count(fact) for fact in FACTS]


def test_a_gyms_prompts_keep_their_ids_and_amounts():
    for task in load_gym("hr").tasks(0, 2):
        for style in STYLES:
            assert missing_from(rephrased(task, style, Random(0)), task.prompt) == []


def test_a_plain_word_that_the_solution_needs_is_kept():
    task = task_of("Restart production", solution=[{"tool": "restart", "args": {"stage": "production"}}])
    assert all("production" in rephrased(task, "mixed", Random(seed)) for seed in range(20))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Refund order A1, then close order A1.", "Before you close order A1, refund order A1."),
        ("Reset the password for Ana Silva.", "For Ana Silva: reset the password."),
        ("Close INC-1. The fault is fixed.", "The fault is fixed. Close INC-1."),
        ("Back up the disk. Wipe the disk.", None),
        ('Move "Review" on Friday to Tuesday.', None),
        ("Find the ticket, then close it.", None),
        ("Ask Dr. Lee if room 4 is free", None),
    ],
)
def test_reordering_never_changes_the_order_of_the_work(prompt, expected):
    text = rephrased(task_of(prompt), "reorder", Random(0))
    assert text == expected if expected else prompt in text


def test_the_wording_depends_on_the_seed_and_trial_and_is_recorded():
    prompt = "Please transfer exactly 5 cents towards the outstanding balance"
    first, again, *others = (
        heard("mixed", prompt=prompt, seed=seed, trial=trial) for seed, trial in [(0, 0), (0, 0), (0, 1), (1, 0)]
    )
    assert first.prompt == first.answer == again.answer
    assert len({prompt, first.answer, *(each.answer for each in others)}) == 4
    assert first.condition_kind == "prompt"


@pytest.mark.parametrize("style", ["own", "auto"])
def test_trials_take_the_users_own_paraphrases_in_turn(style):
    assert [heard(style, paraphrases=["a 5", "b 5"], trial=n).answer for n in range(3)] == ["a 5", "b 5", "a 5"]


def suite_with(tmp_path, style, prompt="Close INC-7 for 20.50", **keys):
    suite = {
        "world": "gym:itsm",
        "tasks": [{"id": "t", "prompt": prompt, "checks": [{"claim": "done"}]}],
        "agents": {"a": {"python": "builtins:str"}},
        "conditions": {"c": {"rephrase": style}},
    }
    (tmp_path / "s.json").write_text(json.dumps(suite | keys))
    return load_suite(SuiteSource(tmp_path / "s.json"))


def test_a_models_rephrasings_are_checked_written_once_and_kept_with_the_suite(tmp_path, model):
    replies = iter(["shut INC-77 for 20.50", "shut INC-7 for 20.50 by 9", "<think>hm</think>shut INC-7, 20.50"] * 2)
    model.answer = lambda request: next(replies)
    for _ in range(2):
        suite = suite_with(tmp_path, "model-strong", rephraser=model.settings | {"count": 1})
        suite.preflight()
    assert len(model.requests) == 3
    kept = json.loads((tmp_path / "s.rephrased.json").read_text())
    assert kept == {"model-strong": {"Close INC-7 for 20.50": ["shut INC-7, 20.50"]}}

    # With the file there, no model is needed, and an edit to it shows as a change of the run.
    (tmp_path / "s.rephrased.json").write_text(json.dumps(kept).replace("shut", "end"))
    assert manifest_of(suite_with(tmp_path, "model-strong")).hashes["settings"] != manifest_of(suite).hashes["settings"]
    with pytest.raises(InputError, match="needs a model"):
        suite_with(tmp_path, "model-strong", prompt="Close INC-8")


def test_a_model_that_keeps_losing_the_id_stops_the_run(tmp_path, model):
    model.answer = lambda request: "close that thing"
    with pytest.raises(ServiceError, match="keeps its ids"):
        suite_with(tmp_path, "auto", rephraser=model.settings | {"count": 1}).preflight()


def test_own_needs_paraphrases(tmp_path):
    with pytest.raises(InputError, match="task 't' has none"):
        suite_with(tmp_path, "own")
