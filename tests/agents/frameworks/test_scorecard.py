import subprocess
import sys

import pytest
from support.harness import ROOT


@pytest.mark.slow
def test_the_docs_hold_what_the_scorecard_prints(tmp_path):
    """One column and two rows of it: the whole table takes minutes."""
    pytest.importorskip("langgraph")
    options = ["--only", "langgraph", "--faults", "lost-reply|in-call", "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/scorecard/run.py", *options], capture_output=True, text=True
    )
    header, _, *rows = done.stdout.splitlines() or [done.stderr]
    published = (ROOT / "docs/project/measurements.md").read_text()
    assert len(rows) == 3
    assert [line for line in (header, *rows) if line not in published] == []
