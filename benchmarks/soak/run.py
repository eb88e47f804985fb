"""Kills Seatrial's processes at random, and checks what is left: uv run benchmarks/soak/run.py [KILLS] [SEED]

Each command first runs unbroken. Then it runs again and again, while its own process or a worker gets a signal at a
random moment. `run` is resumed until it is complete. `hunt` and `try` can't be resumed, so one that is cut off must
hold only episodes of the unbroken one, with no gaps. `run` and `hunt` have two workers; `try` always has one.
It exits 1 if an episode is lost, doubled or changed, or if a process outlives its command.
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from runpy import run_path

import psutil

from seatrial import InputError
from seatrial.store.reader import EPISODES, MANIFEST, StoredRun

EXAMPLES = Path(__file__).parents[2] / "examples"
MARK = f"SOAK_{uuid.uuid4().hex}"  # in the environment of all that the soak starts
GRACE_S = 15
AGENT = """
import asyncio, subprocess
from agents import hasty

async def agent(env):
    if env.episode_id.endswith("0"):
        subprocess.Popen(["sleep", "600"], start_new_session=True)  # for Seatrial to clear away
    await asyncio.sleep(0.03)
    return await hasty(env)
"""


def suite_in(folder):
    shop = EXAMPLES / "shop"
    (folder / "slow.py").write_text(AGENT)
    suite = {
        "world": f"{shop}/shop.py:shop",
        "tasks": f"{shop}/tasks.yaml",
        "trials": 60,
        "agents": {"hasty": {"python": "slow.py:agent"}},
        "conditions": {"flaky": {"faults": [{"kind": "timeout", "rate": 0.3, "when": "after"}]}},
    }
    (folder / "suite.json").write_text(json.dumps(suite))
    return folder / "suite.json"


def start_backend():
    """The example's refunds service, with a reset. Returns its address."""
    example = run_path(str(EXAMPLES / "try" / "backend.py"))

    class Resettable(example["Shop"]):
        def do_POST(self):
            if self.path != "/reset":
                return super().do_POST()
            example["refunds"].clear()
            return self.answer(200, {})

    server = ThreadingHTTPServer(("127.0.0.1", 0), Resettable)
    server.handle_error = lambda *_: None  # its clients are killed
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def commands(folder):
    suite = suite_in(folder)
    url = start_backend()
    backend = ["--backend", f"SHOP_URL={url}", "--state", f"{url}/refunds", "--reset", f"{url}/reset"]
    agent = [sys.executable, EXAMPLES / "try" / "agent.py", "Refund order A1"]
    return {
        "run": lambda out: ["run", suite, "--out", out, "--workers", 2, "--resume"],
        "hunt": lambda out: ["hunt", suite, "--out", out, "--workers", 2, "--budget", 80],
        "try": lambda out: ["try", "--out", out, "--budget", 20, *backend, "--", *agent],
    }


def start(arguments, log):
    return psutil.Popen(
        [sys.executable, "-m", "seatrial", *map(str, arguments)],
        env=os.environ | {MARK: "1", "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""},
        stdout=subprocess.DEVNULL,
        stderr=log,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )


def episodes_in(out):
    """By id, all of each that must not depend on a kill."""
    if not (out / MANIFEST).exists():  # it was killed before its first episode
        return {}
    return {
        each.episode_id: (each.end, each.success, each.answer, each.steps, each.checks, each.findings, each.effects)
        for each in StoredRun(out).episodes()
    }


def count_in(out):
    try:
        return len(StoredRun(out))
    except InputError:
        return 0


def doubled_in(out):
    with closing(sqlite3.connect(f"file:{out / EPISODES}?mode=ro", uri=True)) as db:
        return db.execute("SELECT count(*) - count(DISTINCT episode_id) FROM episodes").fetchone()[0]


def gaps_in(episodes):
    """A search numbers the trials of each kind from 0."""
    earlier = (f"{kind}/{int(trial) - 1}" for kind, _, trial in (each.rpartition("/") for each in episodes))
    return sum(each not in episodes and not each.endswith("/-1") for each in earlier)


def is_ours(process):
    with suppress(psutil.Error):
        return MARK in process.environ() and process.status() != psutil.STATUS_ZOMBIE
    return False


def workers_of(process):
    found = []
    with suppress(psutil.Error):
        for child in process.children():
            with suppress(psutil.Error):
                found += [child] if "workers.main" in " ".join(child.cmdline()) else []
    return found


class Soak:
    """It signals only the commands that it started, and their workers."""

    def __init__(self, folder, seed):
        self.kills = Counter()
        self.problems = Counter(dict.fromkeys(["lost", "doubled", "changed", "left behind", "broke down"], 0))
        self.episodes = 0
        self._folder = folder
        self._random = random.Random(seed)
        self._commands = commands(folder)
        self._unbroken = {}
        for name, command in self._commands.items():
            start(command(folder / name), subprocess.DEVNULL).wait()
            self._unbroken[name] = episodes_in(folder / name)
            assert any(end == "finished" for end, *_ in self._unbroken[name].values()), f"{name} played nothing"

    def round(self, most_kills):
        name = min(self._commands, key=lambda name: sum(n for (each, *_), n in self.kills.items() if each == name))
        out = self._folder / f"{name}-{uuid.uuid4().hex[:6]}"
        stored = {}
        while True:
            is_complete = self._harass(name, out, most_kills)
            self._clear_up(name)
            before = stored
            stored = episodes_in(out)
            self._count("lost", len(before.keys() - stored.keys()), out)
            if is_complete or name != "run":
                break
        unbroken = self._unbroken[name]
        self.episodes += len(stored)
        self._count("lost", len(unbroken.keys() - stored.keys()) if is_complete else gaps_in(stored), out)
        self._count("doubled", len(stored.keys() - unbroken.keys()) + (doubled_in(out) if stored else 0), out)
        self._count("changed", sum(unbroken.get(key, each) != each for key, each in stored.items()), out)

    def _harass(self, name, out, most_kills):
        """Starts the command once. Returns whether it got to its end."""
        with tempfile.TemporaryFile("w+") as log:
            process = start(self._commands[name](out), log)
            was_stopped = False
            while not was_stopped and self.kills.total() < most_kills:
                self._wait_a_while(name, out, process)
                if process.poll() is not None:
                    break
                was_stopped = self._kill(name, process)
            status = process.wait(300)
            log.seek(0)
            if not was_stopped and status not in (0, 1, 3):
                self._count("broke down", 1, f"{out}: {log.read()}")
            return not was_stopped and status in (0, 1, 3)

    def _wait_a_while(self, name, out, process):
        """Mostly until a random number of episodes more are stored, so that a busy machine is tested as well."""
        if self._random.random() < 0.15:
            return time.sleep(self._random.uniform(0, 2))
        enough = count_in(out) + self._random.randint(1, len(self._unbroken[name]) // 2)
        while process.poll() is None and count_in(out) < enough:
            time.sleep(0.02)
        return time.sleep(self._random.uniform(0, 0.1))

    def _kill(self, name, process):
        """Returns whether it was the command's own process."""
        workers = workers_of(process)
        if workers and self._random.random() < 0.7:
            victim = self._random.choice(workers)
            sent = self._random.choice([signal.SIGKILL, signal.SIGTERM])
        else:
            victim = process
            sent = self._random.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        with suppress(psutil.NoSuchProcess):
            victim.send_signal(sent)
            self.kills[name, "command" if victim is process else "worker", sent.name] += 1
        return victim is process

    def _clear_up(self, name):
        deadline = time.monotonic() + GRACE_S
        while (left := list(filter(is_ours, psutil.process_iter()))) and time.monotonic() < deadline:
            time.sleep(0.1)
        self._count("left behind", len(left), f"{name}: {left}")
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _count(self, problem, how_many, where):
        self.problems[problem] += how_many
        if how_many:
            print(f"{how_many} {problem} in {where}", flush=True)


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 200
    folder = Path(tempfile.mkdtemp(prefix="seatrial-soak-"))
    soak = Soak(folder, int(sys.argv[2]) if sys.argv[2:] else 0)
    while soak.kills.total() < kills:
        soak.round(kills)
        print(f"{soak.kills.total()} of {kills} kills", file=sys.stderr, flush=True)
    for (name, victim, sent), count in sorted(soak.kills.items()):
        print(f"{name:5} {victim:8} {sent:8} {count:4}")
    print(f"{soak.kills.total()} kills, {soak.episodes:,} episodes checked, in {folder}")
    print(", ".join(f"{problem}: {count}" for problem, count in soak.problems.items()))
    sys.exit(soak.problems.total() > 0)
