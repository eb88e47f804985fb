"""Which of a report's verdicts are a rule's reading, or a model's or people's opinion, and how far those agree."""

from collections.abc import Iterator
from typing import Any

from seatrial.core.rubric import CLAIM_REMEDY, labelled_by
from seatrial.core.text import count
from seatrial.metrics.display import UNKNOWN, number
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock

_NOUNS = {"rubric": "verdict", "claim": "claim", "confidence": "confidence"}


def who_labelled(labels: dict[str, Any]) -> Iterator[str]:
    parts: dict[str, list[str]] = {}
    for each in labels["verdicts"]:
        parts.setdefault(each["by"], []).append(count(each["count"], _NOUNS[each["of"]]))
    for by, counts in parts.items():
        who = labelled_by(by)
        yield f"{who[0].upper()}{who[1:]}: {', '.join(counts)}."
    if unread := labels["unread_claims"]:
        yield f"No claim could be read from {count(unread, 'answer')}, so a false report may go unseen. {CLAIM_REMEDY}"
    if missed := labels["confidence_errors"]:
        yield f"Warning: a model that was asked for a confidence gave none in {count(missed, 'episode')}."
    if (spent := labels["spent"])["replies"]:
        tokens = "an unknown number of" if spent["tokens"] is None else f"{spent['tokens']:,}"
        cost = "an unknown amount of money" if spent["cost"] is None else number(spent["cost"], "dollars")
        yield f"Judging and asking for confidence took {tokens} tokens and {cost}."


def agreement(labels: dict[str, Any]) -> Iterator[Block]:
    rows = [
        [each["rubric"][:60], " and ".join(each["raters"]), f"{each['agreed']} of {each['episodes']}", _kappa(each)]
        for each in labels["agreement"]
    ]
    if rows:
        yield Heading("Agreement on rubrics")
        yield TableBlock(["rubric", "between", "agreed", "Cohen's kappa"], rows, numeric=[2])
        yield TextBlock(["`people` is the raters' majority. Intervals are approximate, from a bootstrap of tasks."])


def _kappa(entry: dict[str, Any]) -> str:
    if entry["kappa"] is None:
        return f"{UNKNOWN} ({entry['undefined']['kappa']})"
    return f"{entry['kappa']:.2f}" + (" [{:.2f}, {:.2f}]".format(*entry["kappa_ci"]) if entry["kappa_ci"] else "")
