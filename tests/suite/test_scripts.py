"""An agent that lives in a script, with a script's habits."""

import os
from pathlib import Path

import pytest
from support.harness import seatrial as command
from support.harness import write

import seatrial

SCRIPT = """
import os
from pathlib import Path
import seatrial

world = seatrial.World("w", dict, isolated=False)

@world.tool
def send(state): ...

def agent(env):
    return Path("answer.txt").read_text()

async def streams(env):
    yield "hello"
"""


def suite(folder, agent="script.py:agent", last_line=""):
    text = f"""
        world: script.py:world
        tasks: tasks.yaml
        agents: {{a: {{python: "{agent}"}}}}
        trials: 1
    """
    tasks = "- {id: t, prompt: hi, checks: [{answer: hello}]}"
    return write(
        folder, {"suite.yaml": text, "tasks.yaml": tasks, "script.py": SCRIPT + last_line, "answer.txt": "hello"}
    )


def test_a_script_may_change_folder_as_it_is_imported(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    suite(tmp_path / "app", last_line="os.chdir(Path(__file__).parent)")

    [episode] = seatrial.run("app/suite.yaml", out="run").episodes()

    assert episode.success and (tmp_path / "run").is_dir() and Path.cwd() == tmp_path
    assert "Tools that may write there: send" in caplog.text


def test_any_name_can_be_printed_in_any_locale(tmp_path):
    file = suite(tmp_path)
    file.write_text(file.read_text().replace("{a:", "{Zoë:"))
    done = command("run", file, "--dry-run", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "Zoë" in done.stdout


@pytest.mark.parametrize(
    ("agent", "last_line", "message"),
    [
        ("script.py:agent", "seatrial.run(Path(__file__).with_name('suite.yaml'))", "script.py:\\d+.*__main__"),
        ("script.py:AGENT", "", "did you mean 'agent'"),
        ("__main__:agent", "", "name the script's file"),
        ("script.py:streams", "", "yields"),
    ],
)
def test_what_no_worker_could_run_is_refused(tmp_path, agent, last_line, message):
    with pytest.raises(seatrial.InputError, match=message):
        seatrial.run(suite(tmp_path, agent, last_line), out=tmp_path / "run")
