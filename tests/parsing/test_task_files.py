"""Tasks from tables and question sets."""

import json

import pytest
from support.harness import ROOT, copy_of_shop, episode
from support.in_process import command
from support.logs import saved

import seatrial
from seatrial import InputError
from seatrial.core.task import Task
from seatrial.suite.tasks.files import read_tasks

CLEAN = (
    'id,prompt,sql,equals,human_minutes,tags.area\na,"Café, please",SELECT 1,19.99,2.5,billing\nb,Two,SELECT 2,007,,\n'
)
AS_SAVED = {
    "excel": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").replace("é\t", "é,").encode("utf-16"),
    "german": "sep=;\nID;Prompt;SQL;Equals;Human Minutes;Tags.Area\n"
    "a;Café, please;SELECT 1;19,99;2,5;billing\nb;Two;SELECT 2;007;;\n;;;;;\n".encode(),
    "titled": f"Tasks, spring\n\n{CLEAN}\n\n".encode(),
    "with notes": CLEAN.replace("area\n", "area,Notes\n").replace("billing", "billing,ask Bo").encode(),
    "data frame": ("," + CLEAN.replace("\na,", "\n0,a,").replace("\nb,", "\n1,b,")).encode(),
}


def tasks(path):
    return [task.written() for task in read_tasks(path).parse(list[Task])]


@pytest.mark.parametrize("how", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, how):
    (tmp_path / "tasks.csv").write_bytes(AS_SAVED[how])
    first = {"id": "a", "prompt": "Café, please", "human_minutes": 2.5, "tags": {"area": "billing"}}
    assert tasks(tmp_path / "tasks.csv") == [
        first | {"checks": [{"sql": "SELECT 1", "equals": 19.99}]},
        {"id": "b", "prompt": "Two", "checks": [{"sql": "SELECT 2", "equals": "007"}]},
    ]


def test_cells_may_hold_lists(tmp_path):
    table = 'id,prompt,checks,called,tools\na,Go,"[{answer: no}]",pay,pay; flag\n'
    (task,) = tasks(saved(tmp_path / "tasks.csv", table))
    assert (task["checks"], task["tools"]) == ([{"answer": "no"}, {"called": "pay"}], ["pay", "flag"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,prompt,anwser\na,b,c", "1: unknown column 'anwser'; did you mean 'answer'?"),
        ("id,prompt,answer\na,one, two,c", "2: this row has 4 cells and the header has 3"),
        ('id,prompt,answer\na,"one\ntwo",c\nb,"open,c', "4: a quote is never closed"),
        ("id;prompt;sql;equals\na;b;c;1.234", "2: equals: '1.234' could be 1234 or 1.234"),
        ("id,prompt,answer\na,b,#REF!", "2: answer: #REF! is what a spreadsheet shows"),
        ("id,prompt,answer\na,b,c\nd,e,", "3: a task needs at least one check"),
        ("id,prompt,Prompt\na,b,c", "1: two columns are called 'prompt'"),
    ],
)
def test_an_unclear_table_gets_its_line_and_cause(tmp_path, table, message):
    with pytest.raises(InputError) as raised:
        tasks(saved(tmp_path / "tasks.csv", table))
    assert f"tasks.csv:{message}" in str(raised.value)


def test_json_lines_may_be_one_list(tmp_path):
    task = {"id": "a", "prompt": "b", "checks": [{"answer": "c"}]}
    assert tasks(saved(tmp_path / "tasks.jsonl", json.dumps([task]))) == [task]


@pytest.mark.parametrize(
    ("expected", "answer", "holds"),
    [
        ("1234", "I added them.\nFINAL ANSWER: $1,234.00", True),
        ("17", "FINAL ANSWER: 3\n**Final answer:** 17%", True),
        ("17", "17 apples", False),
        ("1.5", "15", False),
        ("sea gull", "Seagull.", True),
        ("gull", "the gull", False),
        ("b, 2.0; St. Ives", "B;2,st.ives", True),
        ("a, b", "b, a", False),
        ("a, b", "a, b, c", False),
        ("a, St. Ives", "a, St Ives", False),
    ],
)
def test_answers_match_by_gaias_rules(expected, answer, holds):
    assert episode(lambda env: answer, checks=[{"answer": {"gaia": expected}}]).success is holds


def question(number, answer, **rest):
    return {"task_id": f"q{number}", "Question": "How many?", "Final answer": answer, "Level": number} | rest


def test_a_question_set_runs_to_a_report(tmp_path):
    run = seatrial.run(ROOT / "examples" / "questions" / "suite.yaml", tmp_path / "run", trials=1)
    assert [(each.tags["level"], each.success) for each in run.episodes()] == [("2", False), ("1", True)]
    assert run.report()["results"][0]["metrics"]["success_rate"] == 0.5


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (question(2, "?"), "answers are secret"),
        (question(2, ""), "needs text for `Final answer`"),
        (question(2, "a", file_name="gone.pdf"), "isn't beside the question set"),
        (question(2, "a", file_name="../other.txt"), "must be inside"),
    ],
)
def test_a_bad_question_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"set.jsonl:2: .*{message}"):
        read_tasks(saved(tmp_path / "set.jsonl", [question(1, "a"), row]))


def test_a_prompt_that_a_hash_cuts_short_is_named_before_anything_runs(tmp_path):
    suite = copy_of_shop(tmp_path)
    suite.write_text(suite.read_text().replace("trials: 20", "trials: 5  # more later"))
    tasks = suite.with_name("tasks.yaml")
    tasks.write_text(tasks.read_text().replace("then close, order A1", "then close, order #12"))
    done = command("check", suite)
    assert (done.code, done.err.count("as a comment")) == (0, 1)
    assert "tasks.yaml:2: this text ends at 'Refund in full, then close, order', because YAML reads '#12'" in done.err
