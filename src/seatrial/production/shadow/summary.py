"""How a shadow run's proposed writes compare with the real ones."""

from collections import Counter
from collections.abc import Iterator
from typing import cast, get_args

from msgspec import Struct

from seatrial.core.masking import restored, secrets_in
from seatrial.core.secrets import redact
from seatrial.core.values import to_json
from seatrial.metrics.stats.intervals import of_mean
from seatrial.production.shadow.world import ShadowWorld
from seatrial.production.shadow.writes import Verdict, WritePairing, compare
from seatrial.store.reader import StoredRun
from seatrial.suite.load import Suite

COMPARISON = "shadow.jsonl"
_EXAMPLES = 5


class Compared(Struct):
    episode_id: str
    agent: str
    request: str
    agreed: bool | None  # None when the episode is errored
    error: str | None
    writes: list[WritePairing]


def plan(suite: Suite) -> str:
    """Which tools will really run, to be said before any does."""
    world = next(iter(suite.experiment.worlds.values()))
    tools = {name: tool for name, tool in world.tools.items() if not tool.hidden}
    reads, writes = ([name for name, tool in tools.items() if tool.writes is each] for each in (False, True))
    hint = "" if reads else " (declare them with writes=False, or name them with --reads)"
    lines = [
        f"Really called: {', '.join(reads) or 'none'}{hint}",
        f"Recorded and never run: {', '.join(writes) or 'none'}",
    ]
    lines += [
        f"{name} runs on a scripted model, which replays the log, so its agreement says nothing of any language model."
        for name, agent in suite.experiment.agents.items()
        if (agent.model or "").startswith("scripted/")
    ]
    return "\n".join(lines)


def compare_run(run: StoredRun, suite: Suite) -> list[Compared]:
    """Also writes them into the run's folder."""
    rows = []
    for episode in run.episodes():
        world = cast(ShadowWorld, suite.experiment.worlds[episode.task_id])
        really_done = world.really_done(episode.task_id)
        pairings = compare(restored(episode, secrets_in(really_done)).steps, really_done, world.tools)
        error = episode.error and episode.error.partition("\n")[0]
        rows.append(Compared(episode.episode_id, episode.agent, episode.task_id, episode.success, error, pairings))
    # The log's own arguments never passed through the store, which takes keys out.
    text = "".join(redact(to_json(row).decode()) + "\n" for row in rows)
    (run.path / COMPARISON).write_text(text, encoding="utf-8")
    return rows


def render(rows: list[Compared]) -> str:
    agents = dict.fromkeys(row.agent for row in rows)
    parts = ("\n".join(_lines(name, [row for row in rows if row.agent == name])) for name in agents)
    return redact("\n\n".join(parts))


def _lines(agent: str, rows: list[Compared]) -> Iterator[str]:
    scored = [row for row in rows if row.agreed is not None]
    errored = [row for row in rows if row.agreed is None]
    if scored:
        agreed = [float(row.agreed or 0) for row in scored]
        low, high = of_mean(agreed).interval()
        share = f"{sum(agreed) / len(scored):.0%}, 95% interval {low:.0%} to {high:.0%}"
        yield f"{agent} agreed with what was done on {sum(agreed):,.0f} of {len(scored):,} requests ({share})"
    if errored:
        yield f"{agent} couldn't be compared on {len(errored):,} of {len(rows):,} requests: {errored[0].error}"
    counts = Counter((pairing.tool, pairing.verdict) for row in scored for pairing in row.writes)
    for tool in sorted({tool for tool, _ in counts}):
        yield f"  {tool}: " + ", ".join(
            f"{counts[tool, each]:,} {each}" for each in get_args(Verdict) if counts[tool, each]
        )
    differing = [row for row in scored if not row.agreed]
    for row in differing[:_EXAMPLES]:
        yield f"  {row.episode_id}: {row.error or next(each for each in row.writes if each.verdict != 'same')}"
    if len(differing) > _EXAMPLES:
        yield f"  ... and {len(differing) - _EXAMPLES:,} more"
