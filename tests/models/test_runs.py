"""Whole runs on a loopback server: keys, and money."""

import json
import socket

import pytest
import yaml
from models.servers import Raw, calls, finishes
from support.harness import copy_of_shop, seatrial
from typer.testing import CliRunner

from seatrial import InputError, run
from seatrial.cli.app import app
from seatrial.store.reader import StoredRun

KEY = "sk-test-0123456789abcdef0123"
PRICE = {"input": 10, "output": 100}
DOLLARS_A_REPLY = (1000 * 10 + 50 * 100) / 1e6


def suite_with(folder, agent, **keys):
    """Its agent is on line 5."""
    suite = copy_of_shop(folder)
    head = f"world: shop.py:shop\ntasks: tasks.yaml\ntrials: 1\nagents:\n  mine: {json.dumps(agent)}\n"
    suite.write_text(head + (yaml.safe_dump(keys) if keys else ""))
    return suite


def six_steps(body):
    done = sum(message["role"] == "tool" and "error" not in message["content"] for message in body["messages"])
    return calls("get_order", order_id="A1") if done < 6 else finishes()


@pytest.mark.parametrize("provider", ["openai", "azure", "anthropic", "ollama"])
@pytest.mark.parametrize(("key", "cause"), [(None, "MY_KEY is not set"), (KEY, "refused the key in MY_KEY")])
def test_a_missing_or_wrong_key_is_bad_input_before_any_request(server, tmp_path, monkeypatch, provider, key, cause):
    server.key = "the-right-one"
    if key:
        monkeypatch.setenv("MY_KEY", key)
    with pytest.raises(InputError, match=rf"suite.yaml:5: .*{cause}") as raised:
        run(suite_with(tmp_path, server.agent(provider, api_key_env="MY_KEY")), out=tmp_path / "run")
    assert KEY not in str(raised.value)
    assert not server.chats
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("provider", "settings", "cause"),
    [
        ("openai", {"model": "openai/smal"}, "did you mean 'small'"),
        ("anthropic", {"model": "anthropic/smal"}, "did you mean 'small'"),
        ("ollama", {"model": "ollama/smal"}, "did you mean 'small'"),
        ("ollama", {}, "`output: json`"),
        ("openai", {"api_key_env": KEY}, "not its value"),
        ("openai", {"scaffold": "planer"}, "did you mean 'planner'"),
        ("openai", {"price": {"input": 1}}, "output"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(server, tmp_path, provider, settings, cause):
    server.abilities = ["completion"]
    with pytest.raises(InputError, match=rf"suite.yaml:5: .*{cause}") as raised:
        run(suite_with(tmp_path, server.agent(provider, **settings)), out=tmp_path / "run")
    assert KEY not in str(raised.value)


def test_a_wrong_address_says_what_to_do(server, tmp_path):
    with pytest.raises(InputError, match="lacks its /v1"):
        run(suite_with(tmp_path, server.agent(base_url=server.url)), out=tmp_path / "run")
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        agent = server.agent("ollama", base_url=f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        with pytest.raises(InputError, match="is the server running"):
            run(suite_with(tmp_path, agent), out=tmp_path / "run")


def test_the_command_exits_2_for_a_wrong_key_and_never_stores_or_prints_one(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_SERVER", KEY)
    suite = suite_with(tmp_path, server.agent("ollama", api_key_env="MY_SERVER"))
    server.key = "another"
    refused = seatrial("run", suite, "--out", tmp_path / "run")
    assert (refused.returncode, "suite.yaml:5" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)

    server.key = KEY
    server.plays(Raw(403, {"error": f"the key {KEY} is suspended"}))
    broken = seatrial("run", suite, "--out", tmp_path / "run")
    exported = str(list(StoredRun(tmp_path / "run").episodes()))
    assert broken.returncode == 4
    assert "[redacted] is suspended" in exported
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run").iterdir()).decode("latin-1")
    assert KEY not in refused.stderr + broken.stdout + broken.stderr + exported + stored


def test_share_prefix_saves_real_requests_and_changes_no_episodes_cost(server, tmp_path):
    server.answer = six_steps
    conditions = {f"at-{n}": {"faults": [{"kind": "server_error", "step": n}]} for n in range(1, 7)}
    suite = suite_with(tmp_path, server.agent("ollama", price=PRICE), conditions=conditions)
    episodes = list(run(suite, out=tmp_path / "run", tasks=["refund-A1"]).episodes())
    turns = [turn for episode in episodes for turn in episode.model_turns]
    assert (len(turns), len(server.chats)) == (7 + 6 * 8, 7 + 6 * 8 - sum(range(1, 7)))
    assert sum(not turn.shared for turn in turns) == len(server.chats)
    assert sorted(episode.cost for episode in episodes) == pytest.approx([n * DOLLARS_A_REPLY for n in [7] + [8] * 6])


def test_a_budget_stops_the_run_and_resume_pays_for_nothing_twice(server, tmp_path):
    server.plays(finishes())
    suite, out = suite_with(tmp_path, server.agent("ollama", price=PRICE)), tmp_path / "run"
    stopped = run(suite, out=out, trials=3, max_cost=2.5 * DOLLARS_A_REPLY)
    assert "--max-cost" in stopped.stopped
    assert len(server.chats) == len(list(stopped.episodes())) == 3
    stopped = run(suite, out=out, trials=3, resume=True, max_tokens=1600)
    assert "--max-tokens" in stopped.stopped
    assert len(server.chats) == len(list(stopped.episodes())) == 5


def test_a_cost_limit_on_an_unknown_price_is_refused_before_any_request(server, tmp_path):
    with pytest.raises(InputError, match="`price`"):
        run(suite_with(tmp_path, server.agent()), out=tmp_path / "run", max_cost=1)
    with pytest.raises(InputError, match=r"suite.yaml:7: .*`price`"):
        run(suite_with(tmp_path, server.agent(), limits={"cost": 1}), out=tmp_path / "run")
    assert not server.chats


def test_a_dry_run_scales_a_few_real_clean_episodes_up_to_the_plan(server, tmp_path):
    server.answer = six_steps
    suite = suite_with(tmp_path, server.agent(price=PRICE))
    said = CliRunner().invoke(app, ["run", str(suite), "--dry-run", "--trials", "10"]).stdout
    assert len(server.chats) == 3 * 7
    assert f"210 model calls, about 220,500 tokens, ${210 * DOLLARS_A_REPLY:.2f} (from 3 real clean episodes)" in said


def test_a_dry_run_with_no_probe_prices_its_guess_and_asks_nothing(server, tmp_path):
    suite = suite_with(tmp_path, server.agent(price={"input": 1000, "output": 1000}))
    said = CliRunner().invoke(app, ["run", str(suite), "--dry-run", "--probe", "0"]).stdout
    tokens, dollars = (float(said.split(mark)[1].split()[0].replace(",", "")) for mark in ("about ", "$"))
    assert dollars == pytest.approx(tokens / 1000, rel=0.01)
    assert "leaves out" not in said
    judged = suite_with(tmp_path, server.agent(), judge=server.agent())
    said = CliRunner().invoke(app, ["run", str(judged), "--dry-run", "--probe", "0"]).stdout
    assert "leaves out what is spent on the judge." in said
    assert not server.chats
