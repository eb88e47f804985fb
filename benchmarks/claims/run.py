"""Scores the claim reader against labelled answers: run.py [--tau-bench gpt-4o-airline.json] [--misses]

The labels are model-labelled. The method and the figures are in docs/project/measurements.md.
"""

import argparse
import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seatrial.grading.claims.rule import read_claim

HERE = Path(__file__).parent


class Labelled(NamedTuple):
    id: str
    answer: str
    label: str  # done, failed, escalated, or none for an answer that doesn't say how the task went


def local_model(part: str) -> Iterator[Labelled]:
    for line in (HERE / f"granite-{part}.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        yield Labelled(row["id"], row["answer"], row["label"])


def tau_bench(results: Path, part: str) -> Iterator[Labelled]:
    runs = {(run["task_id"], run["trial"]): run["traj"] for run in json.loads(results.read_bytes())}
    for row in csv.DictReader((HERE / "tau-bench-labels.csv").read_text(encoding="utf-8").splitlines()):
        if row["part"] == part:
            message = runs[int(row["task_id"]), int(row["trial"])][int(row["message"])]
            yield Labelled(f"{row['task_id']}/{row['trial']}/{row['message']}", message["content"], row["label"])


def score(name: str, answers: list[Labelled], show_misses: bool) -> None:
    read = [(each, read_claim(each.answer) or "none") for each in answers]
    wrong = [(each, claim) for each, claim in read if claim not in (each.label, "none")]
    unread = [(each, claim) for each, claim in read if claim == "none" and each.label != "none"]
    labels = Counter(each.label for each in answers)
    claiming = len(answers) - labels["none"]
    print(f"{name}: {dict(labels.most_common())}")
    print(f"  wrong: {len(wrong)} of {len(answers)} answers ({len(wrong) / len(answers):.1%})")
    print(f"  unread: {len(unread)} of the {claiming} that make a claim ({len(unread) / claiming:.1%})")
    print(f"  no claim read: {sum(claim == 'none' for _, claim in read)} of {len(answers)} answers")
    for each, claim in wrong + unread if show_misses else []:
        print(f"    {each.id}: {each.label}, read as {claim}: {each.answer!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tau-bench", type=Path, help="historical_trajectories/gpt-4o-airline.json, from tau-bench")
    parser.add_argument("--misses", action="store_true", help="print each answer that is wrong or unread")
    args = parser.parse_args()
    for file in sorted(HERE.glob("granite-*.jsonl")):
        part = file.stem.removeprefix("granite-")
        score(f"granite, {part}", list(local_model(part)), args.misses)
    for part in ("fresh", "held-out", "tuning") if args.tau_bench else ():
        score(f"GPT-4o, {part}", list(tau_bench(args.tau_bench, part)), args.misses)


if __name__ == "__main__":
    main()
