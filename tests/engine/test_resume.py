"""However a run is cut short, resuming it gives the same episodes as an unbroken run, each exactly once."""

import os
import resource
import signal
import subprocess

import psutil
import pytest
from support.harness import COMMAND, copy_of_shop, essence, wait_until, write
from support.harness import seatrial as command

import seatrial
from seatrial import InputError
from seatrial.store.reader import StoredRun
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.manifests import manifest_of

pytestmark = pytest.mark.slow

GATED = """
import asyncio, os, subprocess
from pathlib import Path
from agents import hasty

async def agent(env):
    '''Hangs from the trial that the environment names, so that a test knows where the run stands.'''
    if int(env.episode_id.rpartition("/")[2]) >= int(os.environ.get("HANG_FROM", 999)):
        subprocess.Popen(["sleep", "1000"], start_new_session=True)
        await asyncio.Event().wait()
    if os.environ.get("OUTAGE") and env.episode_id.endswith("/1"):
        from seatrial import WorldError
        raise WorldError("the backend is down")
    return await hasty(env)
"""
SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 6
agents:
  hasty: {python: gated.py:agent}
conditions:
  flaky: {faults: [{kind: timeout, rate: 0.3, when: after}]}
"""
A_TRIAL = 6  # episodes


def make_suite(folder):
    copy_of_shop(folder)
    return write(folder, {"gated.py": GATED, "suite.yaml": SUITE})


@pytest.fixture
def suite(tmp_path):
    return make_suite(tmp_path)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return essence(seatrial.run(make_suite(folder), out=folder / "run").episodes())


def stored(out):
    try:
        return len(StoredRun(out))
    except InputError:
        return 0


def start_and_hang(suite, out, trial, *flags):
    process = subprocess.Popen(
        [*COMMAND, "run", suite, "--out", out, *flags],
        env=os.environ | {"HANG_FROM": str(trial)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until(lambda: stored(out) == trial * A_TRIAL)
    family = psutil.Process(process.pid)
    in_flight = min(8, 3 * (6 - trial))  # a stressed episode waits for its clean twin
    wait_until(lambda: sum(child.name() == "sleep" for child in family.children(recursive=True)) == in_flight)
    return process, family.children(recursive=True)


def all_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def test_ctrl_c_then_a_kill_during_the_resume(suite, tmp_path, unbroken):
    out = tmp_path / "run"
    process, family = start_and_hang(suite, out, 2)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert all_gone(family)

    process, family = start_and_hang(suite, out, 4, "--resume")
    with pytest.raises(InputError, match="another process is writing"):
        seatrial.run(suite, out=out, resume=True)
    assert '"planned": 36' in command("report", out, "--format", "json").stdout
    assert len(command("export", out).stdout.splitlines()) == 4 * A_TRIAL
    process.kill()
    process.communicate()
    wait_until(lambda: all_gone(family))

    assert essence(seatrial.run(suite, out=out, resume=True).episodes()) == unbroken


def test_a_full_disk_stops_the_run_and_loses_nothing(suite, tmp_path, unbroken):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    out = tmp_path / "run"
    full = command("run", suite, "--out", out, "--concurrency", "1", preexec_fn=little_room)
    assert full.returncode == 4 and "Is the disk full?" in full.stderr and "Traceback" not in full.stderr
    assert 0 < stored(out) < len(unbroken)

    assert essence(seatrial.run(suite, out=out, resume=True).episodes()) == unbroken


def test_resume_retries_errored_episodes_and_accepts_more_trials(suite, tmp_path, unbroken, monkeypatch):
    monkeypatch.setenv("OUTAGE", "1")
    first = list(seatrial.run(suite, out=tmp_path / "run", trials=3).episodes())
    assert sum(episode.end == "errored" for episode in first) == A_TRIAL

    monkeypatch.delenv("OUTAGE")
    second = list(seatrial.run(suite, out=tmp_path / "run", resume=True).episodes())
    assert essence(second) == unbroken
    assert [episode for episode in first if episode.trial != 1] == [each for each in second if each.trial in (0, 2)]


def test_resume_refuses_a_changed_suite_and_says_what_changed(suite, tmp_path):
    seatrial.run(suite, out=tmp_path / "run", trials=2)
    for file, old, new, said in [
        ("suite.yaml", "rate: 0.3", "rate: 0.4", "conditions changed: flaky"),
        ("suite.yaml", "trials: 6", "seed: 1", "settings changed: seed"),
        ("suite.yaml", "trials: 6", "trials: 1", "trials went down from 2 to 1"),
        ("suite.yaml", "hasty:", "rash:", "agents added: rash; agents removed: hasty"),
        ("tasks.yaml", "equals: 1999", "equals: 2000", "tasks changed: refund-A2"),
        ("shop.py", "Pay money back", "Send money back", "tools changed: shop.refund"),
        ("shop.sql", "4200", "4300", "worlds changed: shop"),
        ("agents.py", "ATTEMPTS = 4", "ATTEMPTS = 5", "code changed: agents.py"),
    ]:
        before = (tmp_path / file).read_text()
        (tmp_path / file).write_text(before.replace(old, new))
        with pytest.raises(InputError, match=said):
            seatrial.run(suite, out=tmp_path / "run", resume=True)
        (tmp_path / file).write_text(before)
    assert stored(tmp_path / "run") == 2 * A_TRIAL


def test_a_run_folder_is_never_overwritten(suite, tmp_path):
    seatrial.run(suite, out=tmp_path / "run", trials=1)
    with pytest.raises(InputError, match="never overwritten"):
        seatrial.run(suite, out=tmp_path / "run")
    with pytest.raises(InputError, match="is not empty"):
        seatrial.run(suite, out=tmp_path, resume=True)
    assert stored(tmp_path / "run") == A_TRIAL


def test_results_do_not_depend_on_workers_or_concurrency(suite, tmp_path, unbroken):
    assert essence(seatrial.run(suite, out=tmp_path / "a", workers=3, concurrency=2).episodes()) == unbroken
    assert essence(seatrial.run(suite, out=tmp_path / "b", concurrency=50).episodes()) == unbroken


READING = {
    "prompt.txt": "Be careful.",
    "prompts/early.md": "Be early.",
    "helper.py": "ATTEMPTS = 4",
    ".env": "MY_API_KEY=wrong",
    "memory.json": "[]",
    "notes.txt": "Nobody reads these.",
    "gated.py": """
        from pathlib import Path
        from agents import hasty

        HERE = Path(__file__).parent
        EARLY = (HERE / "prompts/early.md").read_text()

        async def agent(env):
            import helper
            for name in ("prompt.txt", ".env", "memory.json"):
                (HERE / name).read_text()
            if "A3" in env.prompt:
                (HERE / "memory.json").write_text("[1]")
            return await hasty(env)
    """,
}


def test_resume_refuses_an_edit_to_what_the_agent_imports_late_or_reads(suite, tmp_path):
    write(tmp_path, READING)
    seatrial.run(suite, out=tmp_path / "run", trials=1, concurrency=1)
    for name in ("prompt.txt", "prompts/early.md", "helper.py"):
        (tmp_path / name).write_text(READING[name] + " ")
        with pytest.raises(InputError, match=f"code changed: {name}. Undo"):
            seatrial.run(suite, out=tmp_path / "run", resume=True)
        (tmp_path / name).write_text(READING[name])

    write(tmp_path, {".env": "MY_API_KEY=right", "memory.json": "[2]", "notes.txt": "Edited."})
    seatrial.run(suite, out=tmp_path / "run", trials=2, resume=True)
    assert stored(tmp_path / "run") == 2 * A_TRIAL


def test_a_commands_modules_and_prompts_count_as_its_code(tmp_path):
    files = {
        "agent.py": "def main():\n    from lib import steps\n    open('calls.txt', 'a')",
        "lib/steps.py": "PROMPT = 'system_prompt.txt'",
        "system_prompt.txt": "Be careful.",
        "calls.txt": "",
        "other.py": "",
        "suite.yaml": SUITE.replace("python: gated.py:agent", "command: [python3, agent.py]"),
    }
    copy_of_shop(tmp_path)
    code = manifest_of(load_suite(SuiteSource(write(tmp_path, files)))).hashes["code"]
    assert code.keys() & files.keys() == {"agent.py", "lib/steps.py", "system_prompt.txt"}
