"""What a person reads of a hunt, a shrink and a replay."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from seatrial.core.text import count, safe
from seatrial.hunt.regression import Replayed
from seatrial.hunt.replay import Replay
from seatrial.hunt.runner import SearchRunner
from seatrial.hunt.search.causes import FailureCause
from seatrial.hunt.search.loop import Hunt
from seatrial.hunt.shrink.launch import Shrunk
from seatrial.hunt.symptoms import gravity
from seatrial.store.case import Case
from seatrial.store.coverage import COVERED, WHY_NO_CASE, HuntCoverage

_MOST_NAMED = 5


def render_found(case: Case, path: Path, episodes: int) -> str:
    return safe(f"After {episodes:,} episodes: " + "\n".join(_case(case, path)))


def render_hunt(hunt: Hunt, paths: Sequence[Path], out: Path, more_doubts: Sequence[str] = ()) -> str:
    found = sorted(zip(hunt.causes.found, paths, strict=True), key=lambda each: -gravity(each[0].case.severity))
    doubts = [*hunt.coverage.doubts, *more_doubts]
    sections = [
        [f"{count(len(found), 'case') if found else 'No cases'} against {spending(hunt.runner)}."],
        [] if found else [f"Inconclusive. {doubt}" for doubt in doubts],
        *(_case(cause.case, path, cause) for cause, path in found),
        _loose_ends(hunt, out),
        _coverage(hunt.coverage),
        [f"There may be more. {doubt}" for doubt in hunt.coverage.doubts if found],
        ["These episodes were chosen to make the agent fail. Their rates are adversarial, not its usual ones."],
    ]
    if found:
        sections.append([f"After a fix: seatrial replay {shlex.quote(str(out / 'cases'))}"])
    return safe("\n\n".join(filter(None, map("\n".join, sections))))


def render_shrunk(shrunk: Shrunk, path: Path | None) -> str:
    if shrunk.case is None or path is None:
        lines = [f"No case for this {shrunk.symptom}: {WHY_NO_CASE[shrunk.why_not or '']}."]
        if shrunk.without_faults is not None:
            lines.append(f"Without faults it showed in {shrunk.without_faults} trials.")
        return safe("\n".join(lines))
    heading = f"From {count(shrunk.faults, 'fault')} to {len(shrunk.case.faults)}, in {shrunk.episodes:,} episodes."
    return safe("\n".join([heading, "", *_case(shrunk.case, path), "", f"seatrial replay {shlex.quote(str(path))}"]))


def render_replayed(replayed: Replayed) -> str:
    lines = [f"{replayed.verdict.upper()}  {replayed.path}", f"  {replayed.reason}"]
    if replayed.verdict == "failed":
        case = replayed.case
        lines += [
            f"  {text}" for text in (case.summary and f"Case: {case.summary}", case.fix and f"Fix: {case.fix}") if text
        ]
    return safe("\n".join(lines))


def render_replay(replay: Replay) -> str:
    lines = ["It matches the recording." if replay.divergence is None else f"It diverges {replay.divergence}"]
    if replay.unknown:
        lines = [f"Whether it matches the recording is unknown: {replay.unknown}."]
    if replay.episode.model is None:
        lines.append("Seatrial doesn't see this agent's model, so the agent ran live under the same faults.")
    else:
        lines.append(f"Model replies: {replay.shared_replies} from the recording, {replay.live_replies} live.")
    if replay.halted:
        lines.append("It stopped where the recording has no reply. To go on with the model, add --live.")
    return safe("\n".join(lines))


def spending(runner: SearchRunner) -> str:
    model = runner.experiment.agents[runner.agent].model or ""
    who = f"{runner.agent} ({model}, a scripted model)" if model.startswith("scripted/") else runner.agent
    cost = f", for ${runner.money.cost:,.2f}" if runner.money.cost and runner.cost_is_known else ""
    return f"{who}, in {count(runner.spent.total(), 'episode')}{cost}"


def _case(case: Case, path: Path, cause: FailureCause | None = None) -> Iterator[str]:
    severity = f" ({case.severity})" if case.severity else ""
    yield f"{case.finding}{severity}, on task {case.task_id}"
    yield f"  {case.summary}"
    yield f"  It showed in {case.reproduced} trials with these faults, and {case.without_faults} without."
    if cause is not None and cause.also_on:
        yield f"  Also seen, and not confirmed, on: {_some(sorted(cause.also_on))}."
    yield f"  Fix: {case.fix}"
    yield f"  {path}"


def _loose_ends(hunt: Hunt, out: Path) -> Iterator[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for end in hunt.loose_ends:
        groups.setdefault((end.symptom, end.why), []).append(end.episode_id)
    for (symptom, why), episodes in groups.items():
        yield f"No case for {symptom} in {count(len(episodes), 'episode')}: {WHY_NO_CASE[why]}."
        yield f"  seatrial show {shlex.quote(str(out))} {episodes[0]}"
    if failing := hunt.failing_anyway:
        yield f"{count(len(failing), 'task')} failed with no faults, so only harm was looked for: {_some(failing)}."
    for kind, tasks in hunt.harming_anyway.items():
        yield f"Warning: {kind} showed with no faults at all, on: {_some(tasks)}. `seatrial run` measures how often."
    if errors := hunt.runner.errors:
        yield f"{count(len(errors), 'episode')} errored, and counted for nothing. The last: {errors[-1]}"
    if hunt.stopped:
        yield f"The hunt stopped because {hunt.stopped}."


def _coverage(coverage: HuntCoverage) -> Iterator[str]:
    if not coverage.reached["kinds"].done:
        return
    yield "Faults reached:"
    for name, share in coverage.reached.items():
        if share.of:
            yield f"  {share.done * 100 // share.of:>3}%  {share.done:,} of {share.of:,} {COVERED[name]}"
    if coverage.tools_not_attacked:
        yield f"Never attacked: {_some(coverage.tools_not_attacked)}."


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
