"""Measures Seatrial's engine beside Inspect AI and pydantic-evals: uv run benchmarks/engine/run.py [MEASURE...]

The other two, and Seatrial's first release, are installed under .venvs/, each in its own environment.
Run it on an idle machine.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import count
from pathlib import Path
from statistics import fmean, median

import workload
from measure import in_turns, measure

from seatrial.store.reader import StoredRun

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SEATRIAL = Path(sys.executable).with_name("seatrial")
RELEASE = "b182d20"
ONLY_RUN = "-c", "import seatrial, sys; seatrial.run(*sys.argv[1:])"
TASKS = 100
REPEATS = 5
scratch = tempfile.TemporaryDirectory()
numbers = count()


def fresh_path():
    return Path(scratch.name, str(next(numbers)))


def install(source, folder):
    if not folder.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
        options = "--quiet", "--compile", "--refresh-package", "seatrial"  # or an earlier build of it would be used
        subprocess.run(["uv", "pip", "install", *options, "--python", folder, source], check=True)
    return folder / "bin"


def environment(package, source=None):
    return install(source or package, ROOT / ".venvs" / package)


def version(package):
    ask = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([environment(package) / "python", "-c", ask], text=True).strip()


def released(program):
    return environment(f"seatrial-{RELEASE}", f"git+{ROOT.as_uri()}@{RELEASE}") / program


def suite_file(episodes, calls=workload.CALLS, **keys):
    solution = [*({"tool": tool, "args": args} for tool, args in calls), {"answer": workload.ANSWER}]
    expected = sum(args.get("count", 0) for _, args in calls)
    task = {"prompt": workload.PROMPT, "checks": [{"sql": workload.CHECK, "equals": expected}], "solution": solution}
    suite = {
        "world": f"{HERE}/world.py:world",
        "tasks": [task | {"id": f"task-{n}"} for n in range(TASKS)],
        "agents": {"react": {"model": "scripted/retry"}},
        "trials": episodes // TASKS,
    }
    file = fresh_path().with_suffix(".json")
    file.write_text(json.dumps(suite | keys))
    return file


def all_passed(out):
    run = StoredRun(out)
    assert len(run) == run.manifest.planned and all(episode.success for episode in run.episodes())
    return run


def run_seatrial(episodes, *flags, reports=True, watch_memory=False, **keys):
    """The whole command, with the text and HTML reports that end it, or only `seatrial.run`."""
    file, out = suite_file(episodes, **keys), fresh_path()
    command = (SEATRIAL, "run", file, "--out", out, *flags) if reports else (sys.executable, *ONLY_RUN, file, out)
    return measure(*command, watch_memory=watch_memory), all_passed(out)


def cpu():
    """The difference between a long and a short run, so that start-up counts for nobody.

    A shared host's speed drifts, so the harnesses take turns, and each run counts at its quickest.
    """

    def theirs(package, script):
        return lambda episodes: measure(environment(package) / "python", HERE / script, episodes, fresh_path())

    harnesses = {
        "Seatrial, to run and store": (lambda episodes: run_seatrial(episodes, reports=False)[0], 100, 5100),
        "Seatrial, with its reports": (lambda episodes: run_seatrial(episodes)[0], 3000, 9000),
        f"inspect-ai {version('inspect-ai')}": (theirs("inspect-ai", "with_inspect.py"), 10, 110),
        f"pydantic-evals {version('pydantic-evals')}": (theirs("pydantic-evals", "with_pydantic_evals.py"), 10, 260),
    }
    seconds = defaultdict(list)
    for _ in range(REPEATS):
        for name, (run, *sizes) in harnesses.items():
            for episodes in sizes:
                seconds[name, episodes].append(run(episodes).cpu)
    per_call = {
        name: 1000 * (min(seconds[name, many]) - min(seconds[name, few])) / ((many - few) * len(workload.CALLS))
        for name, (_, few, many) in harnesses.items()
    }
    ours = next(iter(per_call.values()))
    yield "CPU a tool call (targets: 80 and 30 times)"
    yield from (f"  {name}: {ms:.3f} ms, {ms / ours:.1f} times the first" for name, ms in per_call.items())


def release():
    """The same measure beside the first release. The two are closer than the drift, so they run in short turns."""

    def seconds(episodes, world):
        file = suite_file(episodes, world=f"{HERE}/{world}.py:world")
        outs = {sys.executable: fresh_path(), released("python"): fresh_path()}
        used = in_turns(*((python, *ONLY_RUN, file, out) for python, out in outs.items()))
        for out in outs.values():
            all_passed(out)
        return used

    def per_call(world):
        both = zip(seconds(100, world), seconds(10_100, world), strict=True)
        return [1000 * (many - few) / (10_000 * len(workload.CALLS)) for few, many in both]

    yield f"CPU a tool call, now and at {RELEASE} (target: no more now)"
    for name, world in {"trials repeat each other": "world", "no two episodes are alike": "stamped_world"}.items():
        pairs = [per_call(world) for _ in range(REPEATS)]
        now, then = map(fmean, zip(*pairs, strict=True))
        each = " ".join(f"{ours / theirs:.2f}" for ours, theirs in pairs)
        yield f"  {name}: {now:.3f} ms now, {then:.3f} ms then, {now / then:.2f} times ({each})"


def start():
    commands = SEATRIAL, environment("inspect-ai") / "inspect"
    ours, theirs = (median(measure(command, "--help").wall for _ in range(9)) for command in commands)
    yield f"--help: Seatrial {ours:.3f} s, Inspect {theirs:.3f} s, {theirs / ours:.1f} times ours (target: 8)"


def scale():
    small = run_seatrial(10_000)[0]
    large, run = run_seatrial(100_000, watch_memory=True)
    report = measure(SEATRIAL, "report", run.path, "--format", "json", watch_memory=True)
    two = run_seatrial(100_000, "--workers", 2)[0]
    yield f"10,000 episodes: {small.wall:.1f} s; 100,000: {large.wall:.1f} s, a ratio of {large.wall / small.wall:.1f}"
    yield f"  peak memory: run {large.peak_mb:.0f} MB, report {report.peak_mb:.0f} MB (target: 300)"
    yield f"  2 workers: {two.wall:.1f} s, {large.wall / two.wall:.2f} times the episodes a second (target: 1.5)"


def flight():
    """The whole command, in turn with the first release's. Start-up counts here, so both are installed alike."""
    earlier_model = fresh_path().with_name("slow_model.py")
    show = ["git", "-C", HERE, "show", f"{RELEASE}:./slow_model.py"]
    earlier_model.write_bytes(subprocess.check_output(show))

    def seconds(command, model):
        file = suite_file(5000, plugins=[str(model)])
        out = fresh_path()
        used = measure(command, "run", file, "--out", out, "--concurrency", 1000)
        all_passed(out)
        return used.wall

    today = install(ROOT, fresh_path()) / "seatrial"
    sides = (today, HERE / "slow_model.py"), (released("seatrial"), earlier_model)
    pairs = [[seconds(*side) for side in sides] for _ in range(2 * REPEATS)]
    now, then = map(median, zip(*pairs, strict=True))
    each = " ".join(f"{ours / theirs:.2f}" for ours, theirs in pairs)
    ideal = 5 * (len(workload.CALLS) + 1) * 0.2
    yield f"5,000 episodes, 1,000 in flight: {now:.1f} s, {now / ideal:.2f} times the ideal (target: 1.5)"
    yield f"  at {RELEASE}: {then:.1f} s, so now {now / then:.2f} times as long ({each})"


def sharing():
    conditions = {f"step-{n}": {"faults": [{"kind": "server_error", "step": n}]} for n in range(1, 7)}
    run = run_seatrial(TASKS, calls=workload.CALLS[:6], conditions=conditions)[1]
    turns = [turn.shared for episode in run.episodes() for turn in episode.model_turns]
    yield f"share_prefix saved {sum(turns):,} of {len(turns):,} requests, {sum(turns) / len(turns):.1%} (target: 35%)"


MEASURES = {measure.__name__: measure for measure in (cpu, release, start, scale, flight, sharing)}

if __name__ == "__main__":
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    for name in sys.argv[1:] or MEASURES:
        for line in MEASURES[name]():
            print(line, flush=True)
