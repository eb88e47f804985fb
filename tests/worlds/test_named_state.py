"""`state` and `reset` beside a source, and worlds of several sources."""

import sqlite3
import sys
from contextlib import closing
from textwrap import dedent

import pytest
from support.harness import finished, load, play_all, played
from worlds.loopback import Loopback

from seatrial import InputError
from seatrial.report.episode import render_episode
from seatrial.suite.spec.schema import SuiteSpec
from seatrial.worlds.settings import reset_from_text
from seatrial.worlds.state import asked, folder, sqlite_file
from seatrial.worlds.state.settings import state_from_text

APP = """
    import json, sqlite3
    from contextlib import closing
    from pathlib import Path
    from seatrial import SqlWorld, World

    HERE = Path(__file__).parent

    def sql(script):
        with closing(sqlite3.connect(HERE / "app.db")) as db:
            db.executescript(script)

    def outside():
        world = World("app", state=object)

        @world.tool
        def pay(_):
            sql("INSERT INTO payments (cents) VALUES (5)")

        @world.tool
        def note(_):
            (HERE / "work" / "note.txt").write_text("paid")

        @world.tool
        def look(_):
            return "nothing"

        return world

    app, twin = outside(), outside()
    crm = SqlWorld("crm", "CREATE TABLE contacts (name); CREATE TABLE payments (cents)")

    @crm.tool
    def greet(db):
        db.execute("INSERT INTO contacts VALUES ('Ann')")

    mail = World("mail", state=lambda: {"sent": ["old"]})

    @mail.tool
    def send(state):
        state["sent"].append("hi")

    def rows():
        with closing(sqlite3.connect(HERE / "app.db")) as db:
            return {"payments": [{"id": key, "cents": cents} for key, cents in db.execute("SELECT * FROM payments")]}

    def wipe():
        sql("DELETE FROM payments")

    async def agent(env):
        for tool in env.prompt.split():
            sql("INSERT INTO payments (cents) VALUES (7)") if tool == "directly" else await env.call(tool)
        return "ok"

    if __name__ == "__main__":
        print(json.dumps(rows()))
"""
PAID = {"id": 1, "cents": 5}


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "work").mkdir()
    with closing(sqlite3.connect(tmp_path / "app.db")) as db:
        db.execute("CREATE TABLE payments (id INTEGER PRIMARY KEY, cents)")

    def make(world, prompt="pay", checks="{answer: ok}", more=""):
        text = f"""
            world: {world}
            trials: 2
            agents: {{a: {{python: app.py:agent}}}}
            tasks: [{{id: t, prompt: {prompt}, checks: [{checks}], {more}}}]
        """
        return load(tmp_path, text, app_py=APP)

    return make


def records(effects):
    return None if effects is None else [f"{each.source} {each.op} {each.record}" for each in effects]


@pytest.mark.parametrize("state", ["app.db", "'sqlite:///app.db'", "{python: app.py:rows}", "app.py:rows", "command"])
def test_each_kind_of_state_shows_a_write_and_its_reset_makes_episodes_alike(suite, state):
    if state == "command":
        program = "import sqlite3, json; print(json.dumps(dict(payments=[dict(id=a, cents=b) for a, b in "
        program += "sqlite3.connect('app.db').execute('SELECT * FROM payments')])))"
        state = f'{{command: [{sys.executable}, -S, -c, "{program}"]}}'
    experiment = suite(f"{{python: app.py:app, state: {state}, reset: {{python: app.py:wipe}}}}", "look pay").experiment
    world = experiment.worlds["t"]
    assert (world.starts_fresh, world.isolated) == (True, False)
    for episode in play_all(experiment):
        assert [step.wrote for step in finished(episode).steps] == [False, True]
        assert [(each.record, each.after) for each in episode.effects] == [("payments/1", PAID)]


def test_an_address_is_a_state_and_one_that_fails_errors_the_episode(suite, monkeypatch):
    class Counter(Loopback):
        status = 200
        asked = 0

        def handle(self, method, path, headers, body):
            self.asked += 1
            return self.status, [f"{path} {headers['X-Api-Key']}"] * (self.asked > 1)

    monkeypatch.setenv("WORD", "open")
    with Counter() as server:
        state = f"{{log: {{get: '{server.url}/all?a=1', headers: {{X-Api-Key: '${{WORD}}'}}}}}}"
        loaded = suite(f"{{python: app.py:app, state: {state}}}", "look")
        assert [(each.record, each.after) for each in played(loaded).effects] == [("log/0", "/all?a=1 open")]
        server.status = 503
        episode = played(loaded)
    assert episode.end == "errored"
    assert episode.error.startswith(f"the state 'log' can't be read: {server.url}/all?a=1 answered 503")


def test_without_a_reset_each_episode_has_what_it_changed(suite):
    experiment = suite("{python: app.py:app, state: app.db}", "directly pay").experiment
    assert not experiment.worlds["t"].starts_fresh
    _, second = play_all(experiment)
    assert records(second.steps[0].effects) == ["state insert payments/4"]
    assert records(second.effects) == ["state insert payments/3", "state insert payments/4"]


def test_checks_read_a_database_that_is_named(suite):
    checks = "{sql: SELECT sum(cents) FROM payments, equals: 5}, {unchanged_except: {payments: cents = 5}}"
    world = "{python: app.py:app, state: {db: app.db, work: ./work}, reset: {python: app.py:wipe}}"
    assert played(suite(world, "pay", checks)).success
    failed = played(suite(world, "pay directly note", checks))
    assert [check.detail for check in failed.checks] == ["found 12", "other rows changed in payments, work"]
    assert "no such table: paymnts" in played(suite(world, "pay", "{unchanged_except: {paymnts: 'true'}}")).error


def test_a_reset_that_leaves_records_behind_is_a_leak(suite):
    first, second = play_all(suite("{python: app.py:app, state: app.db, reset: {command: 'true'}}").experiment)
    assert (first.success, second.success) == (True, None)
    assert "don't start from the same state: payments/1 is still as an earlier episode left it" in second.error


def test_what_is_left_behind_is_no_leak_to_a_task_that_is_judged_by_its_effects(suite):
    experiment = suite("{python: app.py:app, state: app.db, reset: {command: 'true'}}", checks="").experiment
    assert [each.success for each in play_all(experiment)] == [True, True]


@pytest.mark.parametrize(
    ("table", "second"), [("payment_index", True), ("request_log", True), ("index_funds", None), ("work_logs", None)]
)
def test_only_bookkeeping_may_outlive_the_reset(suite, tmp_path, table, second):
    with closing(sqlite3.connect(tmp_path / "app.db")) as db:
        db.executescript(f"""
            CREATE TABLE {table} (id INTEGER PRIMARY KEY);
            CREATE TRIGGER counted AFTER INSERT ON payments BEGIN INSERT INTO {table} VALUES (NULL); END""")
    experiment = suite("{python: app.py:app, state: app.db, reset: {python: app.py:wipe}}").experiment
    assert [each.success for each in play_all(experiment)] == [True, second]


@pytest.mark.parametrize("state", ["./work", "{python: app.py:rows}"])
def test_a_leak_is_seen_in_any_state(suite, state):
    loaded = suite(f"{{python: app.py:app, state: {state}, reset: {{command: 'true'}}}}", "pay note")
    assert [each.end for each in play_all(loaded.experiment)] == ["finished", "errored"]


def test_sources_keep_their_own_state_and_take_their_own_setup(suite):
    setup = "setup: {people: \"INSERT INTO contacts VALUES ('Bo')\", post: {sent: []}}"
    checks = "{sql: SELECT count(*) FROM contacts, equals: 2}, {unchanged_except: {contacts: 'true', sent: 'true'}}"
    loaded = suite("{sources: {people: app.py:crm, post: app.py:mail}}", "greet send", checks, setup)
    episode = played(loaded)
    assert episode.success
    assert records(episode.effects) == ["people insert contacts/2", "post insert sent/0"]
    assert loaded.experiment.worlds["t"].self_contained(loaded.experiment.tasks["t"])
    assert '+ people: contacts/2  {"name":"Ann"}' in render_episode(episode)


def test_a_step_on_a_source_that_cannot_be_seen_has_null_effects(suite):
    loaded = suite("{sources: {app: app.py:app, crm: app.py:crm}}", "pay greet")
    episode = played(loaded)
    assert [records(step.effects) for step in episode.steps] == [None, ["crm insert contacts/1"]]
    assert "The state behind step 1 couldn't be seen." in render_episode(episode)
    assert played(suite("{sources: {app: app.py:app, crm: app.py:crm}}", "pay")).effects is None


def test_a_state_is_not_taken_to_show_one_of_several_unseen_sources_until_it_does(suite):
    world = "{sources: {a: app.py:app, b: {python: app.py:twin, prefix: b_}}, state: {db: app.db}}"
    episode = played(suite(world, "b_note b_pay"))
    assert [records(step.effects) for step in episode.steps] == [None, ["db insert payments/1"]]


def test_sql_that_runs_on_two_databases_has_to_name_one(suite):
    world = "{sources: {app: {python: app.py:app, state: app.db}, crm: app.py:crm}}"
    check = "{sql: SELECT count(*) FROM payments, equals: 1%s}"
    assert played(suite(world, "pay", check % ", source: app")).success
    assert "it runs on app and crm. Say which is meant with `source`" in played(suite(world, "pay", check % "")).error


@pytest.mark.parametrize(
    ("world", "more", "message"),
    [
        ("{sources: {a: app.py:app, b: app.py:twin}}", "", "'a' and 'b' both have a tool called 'pay'. Give one a"),
        ("{sources: {a: app.py:app, b: app.py:crm}}", "setup: x", "`setup` is a mapping by their names: a, b"),
        ("{sources: {a: app.py:app, b: app.py:crm}}", "setup: {c: x}", "`setup` has an unknown source 'c'"),
        ("{sources: {}}", "", "sources"),
        ("{sources: {a: {tau2: {}}}}", "", "a source is file.py:name, or a mapping with one of: python"),
        ("{python: app.py:app, state: ap.db}", "", "suite.yaml:2: `state` has an unknown file 'ap.db'.*app.db"),
        ("{python: app.py:app, state: 'http://127.0.0.1/x'}", "", "write {get: URL}"),
        ("{python: app.py:app, state: 'postgres://me:secret@127.0.0.1/x'}", "", "takes no password"),
        ("{python: app.py:app, state: '${NOT_SET_ANYWHERE}'}", "", "needs the environment variable NOT_SET"),
        ("{python: app.py:app, state: '${EPISODE_FOLDER}/a.db'}", "", "there are 0 here"),
        ("{python: app.py:app, state: {get: 'http://127.0.0.1', command: ls}}", "", "exactly one of: get, command"),
        ("{python: app.py:app, reset: {tool: wipe}}", "", "unknown key 'tool'"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(suite, world, more, message):
    with pytest.raises(InputError, match=message):
        suite(world, more=more)


@pytest.mark.parametrize(
    ("state", "module", "remedy"),
    [("app.db", sqlite_file, "Use a smaller"), ("work", folder, "Name the folders"), ("app.py:rows", asked, "Have it")],
)
def test_a_state_that_is_too_large_is_refused(suite, tmp_path, monkeypatch, state, module, remedy):
    (tmp_path / "work" / "big").write_text("12345")
    monkeypatch.setattr(module, "MOST_BYTES", 4)
    episode = played(suite(f"{{python: app.py:app, state: {state}}}"))
    assert (episode.end, episode.steps) == ("errored", [])
    assert remedy in episode.error


def test_show_prints_each_steps_diff_and_the_net_one(suite, tmp_path):
    (tmp_path / "work" / "note.txt").write_text("unpaid")
    shown = render_episode(played(suite("{python: app.py:app, state: {work: work}}", "note")))
    expected = """\
             ~ work/note.txt  content: "unpaid" -> "paid"

        What changed in all:
          ~ work/note.txt  content: "unpaid" -> "paid"
    """
    assert dedent(expected).rstrip() in shown


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("my data/app.db", "my data/app.db"),
        ("postgresql://me@127.0.0.1/app", "postgresql://me@127.0.0.1/app"),
        ("http://127.0.0.1:1/state", {"get": "http://127.0.0.1:1/state"}),
        ("app.py:rows", {"python": "app.py:rows"}),
        ("command: git log | head", {"command": ["sh", "-c", "git log | head"]}),
    ],
)
def test_flags_become_settings_that_a_suite_takes(text, setting):
    world = {"python": "a.py:w", "state": state_from_text(text), "reset": reset_from_text("rm -f a && touch a")}
    spec = SuiteSpec.model_validate({"world": world, "agents": {"a": {"python": "a.py:a"}}})
    assert spec.world.written()["state"] == setting
    assert spec.world.reset.command == ["sh", "-c", "rm -f a && touch a"]
