"""No key is stored, however it is written or cut, and what was masked never makes a verdict wrong."""

import base64
import json
import os
import random
import string
from unittest.mock import patch
from urllib.parse import quote, quote_plus

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import convert
from support.backend import backend
from support.harness import bank, episode, essence, write
from support.in_process import command

import seatrial
from seatrial import ToolError, World
from seatrial.core.masking import restored
from seatrial.core.secrets import redact
from seatrial.core.trace import Episode
from seatrial.core.values import from_json, to_json
from seatrial.engine.regrade import still_masked
from seatrial.episode.output import KEPT_AT_EACH_END, Output
from seatrial.hunt.replay import replay_episode
from seatrial.hunt.stored import find_episode
from seatrial.hunt.text import render_replay
from seatrial.store.codec import Packer, unpack
from seatrial.store.reader import StoredRun
from seatrial.store.upgrade import upgrade
from seatrial.suite.running.regrading import regrade_run


def made_up(seed, length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(seed).choices(letters, k=length))


LONG_KEY = "sk-proj-" + made_up(0, 156)
SEEDS = st.integers(0, 10**6)
SECRETS = st.one_of(
    SEEDS.map(lambda seed: ("OPENAI_API_KEY", "sk-proj-" + made_up(seed, 156))),
    SEEDS.map(lambda seed: ("SERVICEKEY", f"{made_up(seed, 20)}/+{made_up(seed + 1, 20)}==")),
    SEEDS.map(lambda seed: ("ADMIN_PASSWORD", made_up(seed, 15, string.ascii_lowercase))),
    SEEDS.map(lambda seed: ("DB_PASS", made_up(seed, 14, 'QXZJ79"\\é &/%').join("Q9"))),
)
SPELLINGS = [str, quote, quote_plus, json.dumps, repr, lambda text: json.dumps(text).replace("/", "\\/")]
CUTS = st.sampled_from(["malformed", "partial", "wrong_type"])


def pieces_in(stored, secret, length=7):
    """Of the secret as it was written, and as JSON would store that."""
    text = stored if isinstance(stored, str) else to_json(stored).decode()
    forms = secret, to_json(secret).decode()[1:-1]
    return [form[at : at + length] for form in forms for at in range(len(form) - length) if form[at:][:length] in text]


def stored(played):
    return unpack(Packer().pack(played))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SECRETS, st.text("user:", max_size=5), st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]))
def test_a_key_in_a_basic_header_is_not_stored_and_can_be_put_back(secret, user, encode):
    name, value = secret
    encoded = encode(f"{user}{value}:x".encode()).decode()
    played = Episode(episode_id="e", agent="a", task_id="t", success=True, answer=f"Authorization: Basic {encoded}")
    with patch.dict(os.environ, {name: value}):
        kept = stored(played)
        assert restored(kept).answer == played.answer
    assert not pieces_in(kept.answer, encoded[8:-8])


def leaking_bank(text):
    world = bank()

    @world.tool
    def settings(db):
        return text

    @world.tool
    def refuse(db):
        raise ToolError(text, status=401)

    return world


@given(SECRETS, st.sampled_from(SPELLINGS), CUTS, st.integers(0, 200), SEEDS)
def test_no_piece_is_left_in_steps_effects_checks_or_errors(secret, spell, kind, padding, seed):
    name, value = secret
    written = spell(value)
    text = f"{'.' * padding} {written} {'.' * (seed % 50)}"

    async def agent(env):
        shown = await env.call("settings")
        await env.call("pay", {"cents": 5, "note": text})
        with pytest.raises(ToolError):
            await env.call("refuse")
        if seed % 2:
            raise RuntimeError(f"{'.' * 290}{text}")
        return f"{shown}"

    checks = [{"sql": "SELECT note FROM payments", "equals": "none"}, {"answer": "none"}]
    with patch.dict(os.environ, {name: value}):
        played = episode(
            agent, [{"kind": kind, "tool": "settings"}], world=leaking_bank(text), checks=checks, seed=seed
        )
        kept = stored(played)
        back = restored(kept)
    assert pieces_in(played.effects, written) and played.steps[0].fault == kind
    assert not pieces_in(kept, written)
    assert (back.steps, back.effects, back.answer) == (played.steps, played.effects, played.answer)


@given(SECRETS, st.integers(0, 200))
def test_no_piece_is_left_where_long_output_is_cut(secret, padding):
    name, value = secret
    output = Output()
    with patch.dict(os.environ, {name: value}):
        output.write("." * (KEPT_AT_EACH_END - padding) + value + "." * 50_000)
        output.write(value + "." * (KEPT_AT_EACH_END - padding))
        assert not pieces_in(str(output), value, 4)


@settings(max_examples=15)
@given(SECRETS, st.sampled_from(["stream_cut", "truncated_arguments"]))
def test_no_piece_is_left_in_a_conversation(secret, kind):
    name, value = secret
    solution = [{"tool": "settings"}, {"tool": "pay", "args": {"cents": 5, "note": value}}]
    faults = [{"kind": "malformed", "tool": "settings"}, {"kind": kind, "call": 3}]
    with patch.dict(os.environ, {name: value}):
        played = episode(
            {"model": "scripted/careful"}, faults, world=leaking_bank(value), solution=solution, prompt=f"Use {value}"
        )
        assert pieces_in(played.transcript, value) and played.faults_delivered == 2
        assert not pieces_in(stored(played), value)


@settings(max_examples=6)
@given(SECRETS, st.integers(3800, 4000))
def test_no_piece_is_left_of_wire_traffic(secret, padding):
    name, value = secret
    world = World("w")

    @world.wrap
    def send():
        return httpx.post(f"{server.url}/echo", params={"q": value}, json={"text": "." * padding + value}).status_code

    with backend() as server, patch.dict(os.environ, {name: value}):
        played = episode(lambda env: send(), world=world, checks=[{"answer": "200"}])
        assert pieces_in(played.steps[0].requests, value)
        assert not pieces_in(stored(played), value)


@given(st.integers(0, len(LONG_KEY)), st.integers(0, len(LONG_KEY)))
def test_a_long_key_that_the_agent_cut_is_still_found(start, stop):
    with patch.dict(os.environ, {"MY_TOKEN": LONG_KEY}):
        assert not pieces_in(redact(f"<{LONG_KEY[:stop]}> <{LONG_KEY[start:]}>"), LONG_KEY, 12)
        assert not pieces_in(redact(f"<{LONG_KEY[start:stop]}>"), LONG_KEY, 23)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://app:pa/ss@db/x", "postgres://[redacted]@db/x"),
        ("postgres://app:p@ss@db/x", "postgres://[redacted]@db/x"),
        (r"amqp:\/\/app:pa\/ss@db\/x", r"amqp:\/\/[redacted]@db\/x"),
        ("?to=redis%3A%2F%2Fapp%3Apass%40db%2F0", "?to=redis%3A%2F%2F[redacted]%40db%2F0"),
        ("the password is hunter-22", "the password is [redacted]"),
        ("http://localhost:3000/users/ann@example.com", None),
        ("http://[::1]:80/@ann https://example.com/a:b@c", None),
        ("customer_id_2023 in postgres, with not-needed", None),
    ],
)
def test_what_is_a_secret(text, expected, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter-22@db/x")
    monkeypatch.setenv("PARTITION_KEY", "customer_id_2024")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")
    assert redact(text) == (expected or text)


def test_keys_of_a_dictionary_numbers_and_text_that_looks_masked_come_back(monkeypatch):
    monkeypatch.setenv("ONE_KEY", "first-key-1")
    monkeypatch.setenv("TWO_KEY", "second-key-2")
    monkeypatch.setenv("PIN_SECRET", "1234567890")
    result = {"first-key-1": "[redacted]", "second-key-2": [1234567890, "1234567890", "[redacted] first-key-1"]}

    async def agent(env):
        await env.call("settings")

    twice = stored(stored(episode(agent, world=leaking_bank(result))))
    assert not any(each in to_json(twice).decode() for each in ("first-key", "second-key", "1234567890"))
    assert restored(twice).steps[0].result == result


FILES = {
    "world.py": """
        from seatrial import SqlWorld

        world = SqlWorld("jobs", setup="CREATE TABLE jobs (target TEXT)")

        @world.tool
        def targets(db):
            return ["none"]

        @world.tool
        def add_job(db, target: str):
            db.execute("INSERT INTO jobs VALUES (?)", (target,))
            return {"added": target}
    """,
    "agent.py": """
        from pathlib import Path
        from seatrial import Answer

        async def agent(env):
            await env.call("targets")
            target = (Path(__file__).parent / "target.txt").read_text()
            await env.call("add_job", {"target": target})
            return Answer(f"Added {target}.", claim="done")
    """,
}
URL = "postgres://app:demo@db.invalid/x"
HARMLESS = "customer_id_2024"
ONE_JOB = {"sql": "SELECT count(*) FROM jobs", "equals": 1}
SLOW = {"slow": {"faults": [{"kind": "slow", "tool": "targets"}]}}


def run_adding(folder, target, task, agent=None):
    suite = {"world": "world.py:world", "trials": 2, "conditions": SLOW}
    suite["agents"] = {"a": agent or {"python": "agent.py:agent"}}
    suite["tasks"] = [{"id": "add", "prompt": "Add the job."} | task]
    run = seatrial.run(write(folder, FILES | {"suite.yaml": json.dumps(suite), "target.txt": target}), folder / "run")
    assert [(each.outcome, each.findings) for each in run.episodes()] == [("done", [])] * 4
    assert target.encode() not in to_json(list(run.episodes())) + (run.path / "manifest.json").read_bytes()
    return StoredRun(run.path)


def regraded(run, name="regraded"):
    notes = regrade_run(run, run.path.parent / name)
    return " ".join(notes), StoredRun(run.path.parent / name)


def replayed(run):
    replay = replay_episode(find_episode(run.path, "a/add/slow/0"))
    return render_replay(replay).splitlines()[0], replay.episode


@pytest.fixture
def harmless(monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", HARMLESS)


@pytest.mark.parametrize("target", [URL, HARMLESS])
def test_what_the_suite_or_environment_holds_is_restored(tmp_path, harmless, target):
    run = run_adding(tmp_path, target, {"checks": [{"sql": "SELECT target FROM jobs", "equals": target}]})
    notes, again = regraded(run)
    assert notes == "The verdict or findings changed for 0 of 4 episodes."
    assert essence(again.episodes()) == essence(run.episodes())
    assert replayed(again)[0] == "It matches the recording."

    suite = tmp_path / "suite.yaml"
    suite.write_text(suite.read_text().replace('"checks": [', '"checks": [{"answer": "No."}, '))
    assert [each.success for each in regraded(again, "stricter")[1].episodes()] == [False] * 4


def test_a_password_that_is_nowhere_keeps_the_verdict_until_the_task_changes(tmp_path):
    run = run_adding(tmp_path, URL, {})  # with no checks, it is judged against its masked clean episodes
    notes, again = regraded(run)
    assert "4 weren't judged again" in notes and "a URL's password" in notes
    assert essence(again.episodes()) == essence(run.episodes())
    assert replayed(run)[0] == "It matches the recording."
    (tmp_path / "target.txt").write_text(URL.replace("demo", "other"))
    assert replayed(run)[0].startswith("It diverges at step 2")

    suite = tmp_path / "suite.yaml"
    suite.write_text(suite.read_text().replace('"id": "add"', f'"id": "add", "checks": [{json.dumps(ONE_JOB)}]'))
    notes, unknown = regraded(run, "changed")
    assert "4 are errored" in notes
    assert [(each.success, each.findings) for each in unknown.episodes()] == [(None, [])] * 4


def test_a_variable_that_has_changed_makes_a_replay_unknown(tmp_path, harmless, monkeypatch):
    run = run_adding(tmp_path, HARMLESS, {"checks": [ONE_JOB]})
    monkeypatch.setenv("PARTITION_KEY", "customer_id_2025")
    notes, again = regraded(run)
    assert "the value that PARTITION_KEY had then was masked" in notes
    assert essence(again.episodes()) == essence(run.episodes())
    said, now = replayed(run)
    assert said.startswith("Whether it matches the recording is unknown: the value that PARTITION_KEY")
    assert (now.success, now.findings) == (True, [])


@pytest.mark.parametrize("target", [URL, HARMLESS])
def test_a_shared_reply_is_given_back_unmasked(tmp_path, harmless, target):
    task = {
        "checks": [{"sql": "SELECT target FROM jobs", "equals": target}],
        "solution": [{"tool": "targets"}, {"tool": "add_job", "args": {"target": target}}],
    }
    run = run_adding(tmp_path, target, task, {"model": "scripted/careful"})
    assert all(turn.shared for turn in run.episode("a/add/slow/0").model_turns[:2])
    assert replayed(run)[0] == "It matches the recording."


def test_a_row_of_the_first_release_is_known_to_lack_its_keys():
    async def agent(env):
        await env.call("pay", {"cents": 5, "note": "[redacted]"})

    row = from_json(to_json(episode(agent))) | {"revision": 1}
    old = unpack(Packer().pack(convert(upgrade(row), Episode)))
    assert old.steps[0].args["note"] == "[redacted]" and still_masked(restored(old)) == {"?"}


def test_no_file_or_view_of_a_run_has_a_piece(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", LONG_KEY)
    files = FILES | {
        "target.txt": LONG_KEY,
        "agent.py": FILES["agent.py"].replace("return A", "print(target); return A"),
    }
    suite = {"world": "world.py:world", "trials": 3, "agents": {"a": {"python": "agent.py:agent"}}}
    check = {"sql": "SELECT printf('%.100c', '.') || target FROM jobs", "equals": "none"}
    suite["tasks"] = [{"id": "add", "prompt": "Add the job.", "checks": [check]}]
    suite["conditions"] = {"cut": {"faults": [{"kind": "malformed", "tool": "add_job"}]}}
    out = tmp_path / "run"
    done = command("run", write(tmp_path, files | {"suite.yaml": json.dumps(suite)}), "--out", out)
    exported = command("export", out).out
    assert "[redacted]" in exported and (out / "report.html").is_file()
    for text in (done.out, done.err, exported, *(file.read_text("latin-1") for file in out.iterdir())):
        assert not pieces_in(text, LONG_KEY)

    (tmp_path / "rows.jsonl").write_text(exported)
    command("import", tmp_path / "rows.jsonl", "--out", tmp_path / "imported")
    assert restored(StoredRun(tmp_path / "imported").episode("a/add/cut/0")).steps[1].args == {"target": LONG_KEY}


def test_a_check_on_a_credential_that_was_not_recorded_is_unknown():
    async def agent(env):
        await env.call("pay", {"cents": 5, "note": "[redacted]"})

    played = episode(agent, checks=[{"called": "pay", "args": {"cents": 5, "note": "hunter-22"}}])
    assert played.success is None and "`note` holds a credential" in played.error
    assert episode(agent, checks=[{"called": "pay", "args": {"cents": 6, "note": "hunter-22"}}]).success is False
