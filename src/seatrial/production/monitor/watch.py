"""Applies the rules as episodes arrive, and remembers each rule's first breach."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError, unknown
from seatrial.core.secrets import redact
from seatrial.core.trace import BASELINE
from seatrial.core.values import as_text
from seatrial.parsing.documents import Document, read_document
from seatrial.production.monitor.policy import Policy, Seen
from seatrial.production.monitor.rules import RollbackResult, Status, Window, WindowCounts, apply_rules
from seatrial.store.reader import StoredRun

_EXAMPLES = 10
_COMMAND_SECONDS = 300


def load_policy(file: Path | None, **flags: Any) -> Policy:
    """The flags that were given outrank the file."""
    written = {} if file is None else read_document(file).parse(Policy).written()
    return Document.of(written | {name: value for name, value in flags.items() if value}).parse(Policy)


def reference_counts(run: StoredRun, agent: str | None, policy: Policy) -> dict[str, WindowCounts]:
    """From one agent's clean episodes."""
    by_agent: dict[str, list[Seen]] = {}
    for episode in run.episodes():
        if episode.condition == BASELINE and not episode.adversarial and episode.success is not None:
            by_agent.setdefault(episode.agent, []).append(policy.see(episode))
    if not by_agent:
        raise InputError(
            "the reference has no baseline episode with an outcome. Give --against a finished run", run.path
        )
    if agent is None and len(by_agent) > 1:
        raise InputError(f"it has several agents ({', '.join(by_agent)}). Name the reference with --agent", run.path)
    if agent is not None and agent not in by_agent:
        raise InputError(unknown("agent", agent, by_agent), run.path)
    episodes = by_agent[agent or next(iter(by_agent))]
    return {signal: WindowCounts.of(episodes, signal) for signal in ("escalated", "failed")}


class Monitor:
    """Applies a policy's rules after each episode.

    A rule's first breach is kept as it was then, and is never cleared. A record that can't be read keeps the verdict
    from being `ok`.
    """

    def __init__(self, policy: Policy, usual: dict[str, WindowCounts]) -> None:
        self.episodes = 0
        self.unreadable = 0
        self._policy = policy
        self._usual = dict(usual)
        self._window = Window(policy)
        self._breaches: dict[str, dict[str, Any]] = {}

    def watch(self, arrivals: Iterable[Seen | None], stop_at_breach: bool) -> None:
        """None stands for a record that couldn't be read."""
        for seen in arrivals:
            if seen is None:
                self.unreadable += 1
                continue
            self.episodes += 1
            self._window.add(seen)
            if self._window.is_full and "escalated" not in self._usual:  # with no reference, the first window is it
                self._usual["escalated"] = self._window.tally("escalated")
            self._rule(is_last=False)
            if self._breaches and stop_at_breach:
                return
        self._rule(is_last=True)

    def report(self) -> dict[str, Any]:
        """A rule that was ever breached stays so. The others are as they stand in the last window."""
        rulings = apply_rules(self._policy, self._window, self._usual, is_last=False) if self.episodes else ()
        rules = [self._breaches.get(ruling.rule) or self._described(ruling) for ruling in rulings]
        statuses = {rule["status"] for rule in rules}
        unsure = "inconclusive" in statuses or self.unreadable or not rules
        verdict: Status = "inconclusive" if unsure else "ok"
        if "breach" in statuses:
            verdict = "breach"
        counts = {"episodes": self.episodes, "unreadable": self.unreadable}
        return {"format": 1, "verdict": verdict, **counts, "window": self._policy.window, "rules": rules}

    def _rule(self, is_last: bool) -> None:
        for ruling in apply_rules(self._policy, self._window, self._usual, is_last) if self.episodes else ():
            if ruling.status == "breach" and ruling.rule not in self._breaches:
                self._breaches[ruling.rule] = self._described(ruling)

    def _described(self, ruling: RollbackResult) -> dict[str, Any]:
        tally = self._window.tally(ruling.signal)
        examples = self._window.latest(ruling.signal, _EXAMPLES) if ruling.status != "ok" else []
        kinds = sorted({seen.violation or "" for seen in examples}) if ruling.signal == "violated" else []
        return {
            "rule": ruling.rule,
            "status": ruling.status,
            "reason": ruling.reason + (f" ({', '.join(kinds)})" if kinds else ""),
            "count": tally.hits,
            "of": tally.known,
            "at_episode": self.episodes,
            "episode_ids": [seen.episode_id for seen in examples],
        }


def render(report: dict[str, Any]) -> str:
    unreadable = f", and {report['unreadable']:,} records that couldn't be read" if report["unreadable"] else ""
    lines = [f"{report['verdict'].upper()}: {report['episodes']:,} episodes{unreadable}; window {report['window']}"]
    for rule in report["rules"]:
        lines.append(f"  {rule['rule']:<12} {rule['status']:<13} {rule['reason']}")
        if rule["status"] == "breach":
            lines.append(f"  {'':<26} at episode {rule['at_episode']:,}; latest: {', '.join(rule['episode_ids'][:3])}")
    applied = {rule["rule"] for rule in report["rules"]}
    if applied and (off := [name for name in ("escalations", "success") if name not in applied]):
        lines.append(f"  Not applied: {', '.join(off)}. These need a reference run, named with --against.")
    return "\n".join(lines)


def parse_command(text: str) -> list[str]:
    """Checked before watching starts, since a breach is a bad time to learn that it is misspelt."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--on-breach: {str(error).lower()}") from None
    if not words or shutil.which(words[0]) is None:
        raise InputError(f"--on-breach: there is no program called {next(iter(words), '')!r}")
    if any(word in ("|", ">", ">>", "&&", "||", ";") for word in words):
        raise InputError("--on-breach runs without a shell. For pipes and redirection, use sh -c '...'")
    return words


def run_command(words: list[str], report: dict[str, Any]) -> str | None:
    """The report goes to its standard input, so no trace's text can become part of a command. Returns any failure."""
    try:
        details = redact(as_text(report)).encode() + b"\n"
        done = subprocess.run(words, input=details, stdout=subprocess.PIPE, timeout=_COMMAND_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the --on-breach command failed: {error}"
    sys.stderr.write(done.stdout.decode(errors="replace"))
    return f"the --on-breach command exited with {done.returncode}" if done.returncode else None
