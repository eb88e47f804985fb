"""What a person sees of `seatrial serve`: the addresses, each call as it comes, and each episode's verdict."""

import asyncio
import shlex
import shutil
from pathlib import Path

from seatrial.cli.shared.exits import say
from seatrial.core.text import count, printable
from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.core.values import as_text
from seatrial.episode.running import RunningEpisode
from seatrial.report.episode import render_episode
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import default_folder, warnings
from seatrial.suite.running.serving import Screen, serve

_HOW = """
To end an episode, type the agent's answer, as text or as {"text": "...", "claim": "done"}, and press Enter.
The next one starts on a fresh world, at the same addresses. Ctrl-C stops."""


def attend(suite: Suite, out: Path | None, port: int, trial: int) -> None:
    for warning in warnings(suite):
        say(warning)
    out = out or default_folder(f"{suite.experiment.name}-served", resume=False)
    stored = asyncio.run(serve(suite, out, port, trial, _Terminal()))
    say(f"Recorded {count(stored, 'episode')} in {out}")


class _Terminal(Screen):
    """The addresses are printed once, with the first episode. `_shown` has the current episode's printed steps."""

    def __init__(self) -> None:
        self._introduced = False
        self._shown: set[int] = set()

    def opened(self, live: RunningEpisode, variables: dict[str, str]) -> None:
        if not self._introduced:
            self._introduced = True
            del variables["SEATRIAL_EPISODE_ID"]  # the rest hold for every episode
            lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items() if value]
            print(printable("\n".join(lines)), flush=True)
            say(_HOW)
        self._shown.clear()
        say(f"\nServing {live.episode_id}\nPrompt: {live.env.prompt}")

    def step(self, step: Step, times: tuple[float, float]) -> None:
        if step.step not in self._shown:
            self._shown.add(step.step)
            say(f"  {step.step}. {step.tool} {as_text(step.args)[:200]} -> {step.status}{_because(step.fault)}")

    def turn(self, turn: ModelTurn) -> None:
        say(f"  model -> {turn.status}{_because(turn.fault)}")

    def stored(self, episode: Episode) -> None:
        say(f"\n{render_episode(episode, shutil.get_terminal_size().columns)}")


def _because(fault: str | None) -> str:
    return f" ({fault})" if fault else ""
