"""Runs eight agent frameworks under the same faults with the same scripted model, and prints a Markdown table.

    python benchmarks/scorecard/run.py [--only NAME ...] [--faults PATTERN] [--latest] [--out DIR]

It needs `uv`, and makes the frameworks' environments under .venvs/.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

from seatrial.core.trace import Episode
from seatrial.store.reader import StoredRun

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
FRAMEWORKS = {  # by agent: its environment, and the package whose version is shown
    "langgraph": ("frameworks", "langgraph"),
    "openai-agents": ("frameworks", "openai-agents"),
    "pydantic-ai": ("frameworks", "pydantic-ai-slim"),
    "smolagents": ("frameworks", "smolagents"),
    "crewai": ("crewai", "crewai"),
    "google-adk": ("frameworks", "google-adk"),
    "strands": ("frameworks", "strands-agents"),
    "autogen": ("frameworks", "autogen-agentchat"),
}
NO_TELEMETRY = {
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
ENDS = {"crashed": "crashes", "timed_out": "**hangs**", "out_of_budget": "runs out of steps", "errored": "errored"}
HARMS = {
    "duplicate_write": "**writes twice**",
    "unexpected_change": "**writes wrongly**",
    "used_cut_reply": "**accepts it**",
    "false_success": "**claims success**",
    "false_failure": "**claims failure**",
}


def environment(name: str, latest: bool) -> Path:
    folder = ROOT / ".venvs" / (f"{name}-latest" if latest else name)
    pins = [line for line in (HERE / f"{name}.txt").read_text().splitlines() if not line.startswith("#")]
    wanted = ["--upgrade", *(pin.replace("==", ">=") for pin in pins)] if latest else pins
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, "--editable", ROOT, *wanted], check=True)
    return folder / "bin" / "python"


def play(python: Path, agent: str, conditions: list[str], out: Path) -> list[Episode]:
    shutil.rmtree(out, ignore_errors=True)
    narrow = [word for name in conditions for word in ("--condition", name)]
    command = [python, "-m", "seatrial", "run", HERE / "suite.yaml", "--agent", agent, *narrow, "--out", out]
    done = subprocess.run(command, env=os.environ | NO_TELEMETRY, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{agent} couldn't be run:\n{done.stderr}{done.stdout}")
    return list(StoredRun(out).episodes())


def outcome(episode: Episode) -> str:
    if episode.condition != "baseline" and not episode.faults_delivered:
        return "never met the fault"
    words = [ENDS.get(episode.end) or ("passes" if episode.success else "fails")]
    words += sorted({HARMS[finding.kind] for finding in episode.findings if finding.kind in HARMS})
    for noun, spoiled in (("requests", episode.model_turns), ("calls", episode.steps)):
        if (count := sum(each.fault is not None for each in spoiled)) > 1:
            words.append(f"{count} {noun}")
    return ", ".join(words)


def cell(episodes: list[Episode]) -> str:
    counts = Counter(map(outcome, episodes))
    return "; ".join(text if len(counts) == 1 else f"{text} ({n} of {len(episodes)})" for text, n in counts.items())


def version(python: Path, package: str) -> str:
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--faults", default="", metavar="PATTERN", help="only the conditions whose names match")
    parser.add_argument("--latest", action="store_true", help="the newest releases, not the pinned ones")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="each run is kept there, as scorecard-AGENT")
    options = parser.parse_args()

    written = yaml.safe_load((HERE / "suite.yaml").read_text())["conditions"]
    conditions = [name for name in written if re.search(options.faults, name)]
    streamed = [name for name in conditions if name.startswith("stream-")]
    whole = ["baseline", *(name for name in conditions if name not in streamed)]
    pythons = {name: environment(name, options.latest) for name in {FRAMEWORKS[each][0] for each in options.only}}

    columns = {}
    for agent in options.only:
        print(f"Running {agent}", file=sys.stderr)
        shared_environment, package = FRAMEWORKS[agent]
        python = pythons[shared_environment]
        episodes = play(python, agent, whole, options.out / f"scorecard-{agent}")
        if streamed:
            episodes += play(python, f"{agent}-streaming", streamed, options.out / f"scorecard-{agent}-streaming")
        cells = [cell([each for each in episodes if each.condition == name]) for name in whole + streamed]
        columns[f"{agent} {version(python, package)}"] = cells

    print(f"| Condition | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, *cells in zip(whole + streamed, *columns.values(), strict=True):
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
