import subprocess
import sys

from support.harness import copy_of_shop, write

CASE = """
    suite: ../suite.yaml
    agent: {agent}
    task_id: refund-A1
    finding: duplicate_write
    faults: [{{kind: timeout, tool: refund, call: 1, when: after}}]
    reproduced: {{failed: 20, trials: 20}}
"""
TESTS = """
    def test_fixtures(seatrial_gate):
        report = seatrial_gate("suite.yaml", rules="harm.yaml", agents=["careful"], conditions=["lost-reply"], trials=1)
        assert report["episodes"]["scored"] == 6

    def test_no_gate(seatrial_gate):
        seatrial_gate("suite.yaml")
"""


def run_pytest(folder, *args):
    plugin = ["-p", "seatrial.pytest_plugin", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *plugin, *args]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)


def test_suites_and_cases_are_tests(tmp_path):
    suite = copy_of_shop(tmp_path).read_text().replace("trials: 20", "trials: 1")
    files = {
        "pytest.ini": "[pytest]\nseatrial_suites = gated.yaml\nseatrial_cases = cases/*.yaml\n",
        "gated.yaml": f"{suite}gate: [{{metric: success_rate, agent: careful, min: 0.99}}]\n",
        "harm.yaml": "- {finding: duplicate_write, max: 0}\n",
        "test_shop.py": TESTS,
    }
    write(tmp_path, files | {f"cases/{agent}.yaml": CASE.format(agent=agent) for agent in ("hasty", "careful")})
    said = run_pytest(tmp_path, "-rA", "--seatrial-out", "kept").stdout

    assert sorted(line.split(" - ")[0] for line in said.rpartition("test summary")[2].splitlines() if "::" in line) == [
        "FAILED cases/hasty.yaml::replay",
        "FAILED gated.yaml::gate",
        "FAILED test_shop.py::test_no_gate",
        "PASSED cases/careful.yaml::replay",
        "PASSED test_shop.py::test_fixtures",
    ], said
    assert all(text in said for text in ("Gate: INCONCLUSIVE", "!! duplicate_write", "could never fail"))
    assert len(list(tmp_path.glob("kept/*"))) == len(list(tmp_path.glob("kept/*/manifest.json"))) == 2


def test_unused_it_imports_nothing_and_a_wrong_path_is_an_error(tmp_path):
    ours = "sorted(name for name in sys.modules if name.startswith(('seatrial', 'pydantic')))"
    write(
        tmp_path, {"test_it.py": f"import sys\ndef test_it(): assert {ours} == ['seatrial', 'seatrial.pytest_plugin']"}
    )
    assert run_pytest(tmp_path).returncode == 0
    assert "no file matches 'suit.yaml'" in run_pytest(tmp_path, "-o", "seatrial_suites=suit.yaml").stderr
