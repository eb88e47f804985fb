"""Stops a try at the first clean episode that shows a bad set-up, with the cause and the fix."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.core.text import count, first_of
from seatrial.core.trace import BASELINE, Episode
from seatrial.hunt.trying.suite_file import TryRequest

_FIRST_CLEAN_RUNS = 3  # a later one that fails is the agent's own bad luck, which the hunt allows for
_MOST_NAMED = 8
_NAME_THE_FILE = (
    "An agent that finds {0} by itself starts the real servers. Name the file in its command or in a variable, or have "
    "it read $SEATRIAL_MCP_CONFIG. If it does so already, give it a --prompt that needs a tool."
)


class NothingToJudge(Exception):
    """The set-up runs, but no verdict could rest on it."""


class Checkup:
    """It is shown every episode in the order played, and speaks of each thing once."""

    def __init__(self, request: TryRequest, out: Path, say: Callable[[str], None]) -> None:
        self.refused: dict[str, None] = {}
        self._request = request
        self._out = out
        self._say = say
        self._clean = Counter[str]()

    def watch(self, episode: Episode) -> None:
        """Raises InputError or NothingToJudge."""
        news = [host for host in episode.refused_hosts if host not in self.refused]
        self.refused |= dict.fromkeys(news)
        if episode.condition == BASELINE:
            self._clean[episode.task_id] += 1
            if self._clean[episode.task_id] == 1:
                self._check_first(episode)
            elif self._clean[episode.task_id] <= _FIRST_CLEAN_RUNS:
                self._check_later(episode)
        if news:
            self._say(refusals(news))

    def _check_first(self, episode: Episode) -> None:
        if episode.end == "errored" and not episode.check_broke:
            raise InputError(self._told(episode, f"the first clean run broke down: {_headline(episode)}"))
        if episode.end not in ("finished", "errored"):
            fix = "Run the command by itself, and correct that first."
            raise InputError(self._told(episode, f"the command fails with no faults: {_headline(episode)}", fix))
        if not episode.steps and self._request.mcp is not None:
            cause = "No call reached an MCP server through Seatrial, so nothing was tested."
            raise NothingToJudge(self._told(episode, cause, _NAME_THE_FILE.format(self._request.mcp)))
        if not episode.steps:
            raise NothingToJudge(
                self._told(episode, "No request reached a backend, so nothing was tested.", _why_none(episode))
            )
        made = list(dict.fromkeys(step.tool for step in episode.steps))
        model = f", and {count(len(episode.model_turns), 'request')} to {episode.model}" if episode.model_turns else ""
        noun = "request" if self._request.mcp is None else "call"
        self._say(f"A clean run made {count(len(episode.steps), noun)} ({first_of(made, _MOST_NAMED)}){model}.")
        self._check_later(episode)

    def _check_later(self, episode: Episode) -> None:
        if episode.check_broke:
            why = _headline(episode).partition(". ")[0]  # the rest is advice for a suite
            cause = f"The clean runs can't stand for the right result: {why}."
        elif episode.end == "crashed":
            cause = f"The clean runs disagree. The first passed, and in a later one {_headline(episode)}"
        else:
            return
        suite = shlex.quote(str(self._out / "suite.yaml"))
        fix = f"Give the task `checks` in {suite}, and use `seatrial hunt` on that."
        if self._request.reset is None:
            fix = f"If one run leaves the backend changed for the next, add --reset COMMAND. Otherwise, g{fix[1:]}"
        raise NothingToJudge(self._told(episode, cause, fix))

    def _told(self, episode: Episode, cause: str, fix: str = "") -> str:
        fix = refusals(self.refused) if self.refused else fix
        show = f"To see that run: seatrial show {shlex.quote(str(self._out))} {episode.episode_id}"
        return "\n".join(filter(None, (cause, fix, show)))


def refusals(hosts: Iterable[str]) -> str:
    listed = list(hosts)
    flags = " ".join(f"--allow {shlex.quote(host)}" for host in listed)
    return (
        f"Requests to {', '.join(listed)} were refused, since no flag names that. "
        f"Name a service to test with --backend URL, or let its requests through untouched with: {flags}"
    )


def _why_none(episode: Episode) -> str:
    if episode.model_turns:
        return "The agent asked its model, and then called no backend. Give it a --prompt that needs one."
    return (
        "Check that the command does its work without being asked, or give it a --prompt. If its HTTP client ignores "
        "HTTP_PROXY, as Go's does for loopback, have it read the address from a variable, and use --backend NAME=URL."
    )


def _headline(episode: Episode) -> str:
    return (episode.error or episode.end).partition("\n")[0]
