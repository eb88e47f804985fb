import re
from random import Random

import pytest
from support.harness import ROOT, write

from seatrial import InputError, Scenarios, World
from seatrial.engine.proof import prove_all
from seatrial.gyms.scenarios.sql_text import filled
from seatrial.suite.load import SuiteSource, load_suite

PAGE = (ROOT / "docs/guides/task-sets.md").read_text().partition("## Generating your own tasks")[2]
LIBRARY = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
SUITE = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]


def library(folder, old="", new="", more=""):
    assert old in LIBRARY
    return load_suite(SuiteSource(write(folder, {"library.py": LIBRARY.replace(old, new), "suite.yaml": SUITE + more})))


def test_the_world_in_the_docs_gives_proven_tasks(tmp_path):
    experiment = library(tmp_path).experiment
    assert len(experiment.tasks) == 12
    assert [proof.problems for proof in prove_all(experiment)] == [[]] * 12
    emma = next(task for task in experiment.tasks.values() if task.prompt == '"Emma" is back, 30 days late.')
    assert emma.solution[2].args == {"book_id": {"$from": 1, "path": "1.id"}, "pence": 200}
    assert emma.system.startswith("A late book")


def test_a_task_is_a_function_of_its_recipe_and_mutation_moves_one_parameter(tmp_path):
    suite = library(tmp_path)
    for task in suite.experiment.tasks.values():
        scenarios = suite.generators[task.id]
        recipe = scenarios.recipe(task.id)
        assert scenarios.task(recipe) == task
        mutant = scenarios.recipe(scenarios.mutate(recipe, Random(task.id)).id)
        assert sum(mutant.parameters[name] != value for name, value in recipe.parameters.items()) == 1


def test_the_seed_picks_the_tasks_and_asking_for_more_only_adds(tmp_path):
    def ids(generate):
        return list(library(tmp_path, more=f"generate: {generate}").experiment.tasks)

    assert ids("{per_workflow: 3}") == ids("{per_workflow: 6}")[:3] != ids("{per_workflow: 3, seed: 1}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('s.call("check_in"', 's.call("checkin"', "did you mean 'check_in'"),
        ("book_id=book, pence=pence)", "book_id=book, pense=pence)", "did you mean 'pence'"),
        ('book, state="shelved")', '"B9", state="shelved")', "one row of books with id B9, and there are 0"),
        (".where(id=book)", '.where(id="B9")', "step 1 has no record with id B9"),
        ("title=title)", "titel=title)", "step 1 of its solution, search_books, fails"),
        ("SELECT id FROM books WHERE", "SELECT id FROM boks WHERE", "no such table: boks"),
        ("WHERE state = 'lent'", "WHERE 0", "made no task"),
        ("(s, book, days_late)", "(s, book, days)", "must take a scenario, then: book, days_late"),
        ("    s.ask(", "    str(", "prompt"),
        ("min(20 * days_late, 200)", "1 // 0", "ZeroDivisionError"),
        ('"get_book", "pence")', '"get_boo", "pence")', "did you mean 'get_book'"),
        ('"get_book", "pence")', '"get_book", "pense")', "did you mean 'pence'"),
    ],
)
def test_a_broken_workflow_is_named_with_its_file_and_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        library(tmp_path, old, new)
    assert str(error.value.file).endswith("library.py") and error.value.line


def test_a_changed_row_must_keep_its_other_columns(tmp_path):
    meddling = library(tmp_path, "SET state = 'shelved'", "SET state = 'shelved', title = 'Other'").experiment
    assert all("nothing else changed" in proof.problems[0] for proof in prove_all(meddling))


def test_a_world_of_plain_data_has_workflows_too():
    world = World("counter", state=lambda: {"n": 0})

    @world.tool
    def add(state, amount: int):
        state["n"] += amount
        return state["n"]

    scenarios = Scenarios(world)

    @scenarios.workflow(start=[1, 2])
    def double(s, start):
        s.setup({"n": start})
        s.ask("Double it.")
        s.check(answer=s.call("add", amount=s.state["n"]).value)

    assert sorted(task.checks[0].answer for task in scenarios.tasks()) == ["2", "4"]


def test_generating_never_touches_a_real_backend():
    scenarios = Scenarios(World("live", state=lambda: pytest.fail("it was opened"), isolated=False))

    @scenarios.workflow()
    def peek(s):
        s.ask(str(s.state))

    with pytest.raises(InputError, match="keeps its state outside"):
        scenarios.tasks()


def test_values_stay_values_in_sql():
    assert filled("SELECT '?', ?, ?", ["O'Neill?", None]) == "SELECT '?', 'O''Neill?', NULL"
