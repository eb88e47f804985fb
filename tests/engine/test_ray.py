"""The same episodes on a real Ray cluster as here, even when a worker is killed in mid-run."""

import os
import signal
import sys
from importlib.util import find_spec

import pytest
from support.backend import backend
from support.harness import copy_of_shop, essence, write
from support.harness import seatrial as command

import seatrial
from seatrial.api import Run
from seatrial.engine.cluster.pool import private_cluster_settings
from seatrial.engine.cluster.shipment import gather
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.launch import Options, launch

AGENT = """
import asyncio, os
from pathlib import Path
from agents import hasty

async def agent(env):
    print(os.getppid(), Path(__file__).parent, Path(__file__).with_name("note.txt").read_text(), os.environ["HOME"])
    await asyncio.sleep(0.1)
    if env.episode_id.endswith("A2/flaky/3"):
        os._exit(1)
    return await hasty(env)
"""
SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 20
agents:
  hasty: {python: located.py:agent}
  careful: {model: scripted/careful}
conditions:
  flaky: {faults: [{kind: timeout, rate: 0.3, when: after}]}
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    copy_of_shop(folder)
    return write(folder, {"located.py": AGENT, "suite.yaml": SUITE, "note.txt": "shipped"})


@pytest.fixture(scope="module")
def local(suite):
    return essence(seatrial.run(suite, out=suite.parent / "local", concurrency=30).episodes())


@pytest.mark.slow
def test_two_nodes_with_a_worker_killed_in_mid_run(suite, local, tmp_path):
    supervisors, killed = set(), []

    def kill_one_once_both_work(outcome):
        if outcome.row.agent == "hasty":
            supervisors.add(int(outcome.episode().output.split()[0]))
        if len(supervisors) == 2 and not killed:
            killed.append(min(supervisors))
            os.kill(killed[0], signal.SIGKILL)

    with private_cluster_settings():
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 100_000_000, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            cluster.add_node(**node)
            options = Options(tmp_path / "run", concurrency=2, ray=cluster.address)
            launch(load_suite(SuiteSource(suite)), options, [kill_one_once_both_work])
        finally:
            cluster.shutdown()

    episodes = list(Run(tmp_path / "run").episodes())
    assert killed and any(episode.reruns for episode in episodes)
    assert essence(episodes) == local
    places = {tuple(episode.output.split()[1:3]) for episode in episodes if episode.agent == "hasty"}
    assert all(folder != str(suite.parent) and note == "shipped" for folder, note in places)


@pytest.mark.slow
def test_ray_local_starts_a_cluster_of_its_own(suite, local, tmp_path):
    result = command("run", suite, "--ray", "local", "--workers", 2, "--out", tmp_path / "run")

    assert result.returncode == 0, result.stderr
    episodes = list(Run(tmp_path / "run").episodes())
    assert essence(episodes) == local
    assert episodes[-1].output.split()[-1] == os.environ["HOME"]


def test_keys_environments_and_runs_are_not_shipped(tmp_path):
    files = ["suite/a.py", "suite/data/b.csv", "shared/c.py", "suite/.env", "suite/.git/config"]
    files += ["suite/env/pyvenv.cfg", "suite/env/lib/d.py", "suite/runs/x/episodes.sqlite", "shared/other.py"]
    write(tmp_path, dict.fromkeys(files, ""))
    assert set(gather(tmp_path / "suite", [tmp_path / "shared/c.py"])) == {tmp_path / name for name in files[:3]}


@pytest.mark.skipif(find_spec("ray") is not None, reason="Ray is installed")
def test_without_ray_the_message_names_the_extra(suite, tmp_path):
    with pytest.raises(seatrial.InputError, match="`ray` extra"):
        seatrial.run(suite, out=tmp_path / "run", ray="local")
    assert "ray" not in sys.modules


@pytest.mark.slow
def test_a_command_and_its_folder_reach_their_backend_from_ray(tmp_path):
    files = {
        "app/main.py": "import shop; shop.refund(); shop.refund() if shop.lost else None; print('Done')",
        "app/shop.py": """
            import os, urllib.request
            lost = False
            def refund():
                global lost
                try:
                    urllib.request.urlopen(os.environ["SHOP"] + "/refunds", b"{}")
                except OSError:
                    lost = True
        """,
    }
    with backend() as shop:
        files["evals/suite.yaml"] = f"""
            world: {{http: {{url: "{shop.url}", variable: SHOP}}}}
            agents: {{mine: {{command: [{sys.executable}, main.py], cwd: ../app}}}}
            tasks: [{{id: refund, prompt: Refund}}]
            conditions: {{lost: {{faults: [{{kind: timeout, when: after}}]}}}}
        """
        write(tmp_path, files)
        result = command("run", "evals/suite.yaml", "--ray", "local", "--out", "run", cwd=tmp_path)
    harmed = [each.condition for each in Run(tmp_path / "run").episodes() if each.outcome == "harmed"]
    assert (harmed, len(shop.refunds)) == (["lost"] * 3, 9), result.stdout + result.stderr
