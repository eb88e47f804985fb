"""What a run cost, in tokens and money."""

from collections.abc import Iterator
from typing import Any

from seatrial.metrics.display import number


def spending(agents: list[dict[str, Any]]) -> Iterator[str]:
    """A scripted model spends nothing, so its counts of tokens are left out."""
    real = [each for each in agents if not each["scripted"]]
    metered = [each for each in real if _is_metered(each["spent"])]
    for each in metered:
        spent = each["spent"]
        line = f"{each['agent']} spent {_tokens(spent)} and {_cost(spent)}."
        if spent["shared_replies"]:
            saved = [f"{spent['saved_tokens']:,} tokens"] if spent["saved_tokens"] is not None else []
            saved += [number(spent["saved_cost"], "dollars")] if spent["saved_cost"] is not None else []
            line += f" {spent['shared_replies']:,} of {spent['replies']:,} replies were shared with the baseline"
            line += f", which saved {' and '.join(saved)}." if saved else "."
        yield line
    if unmetered := [each["agent"] for each in real if not _is_metered(each["spent"])]:
        yield f"No tokens or cost were recorded for {', '.join(unmetered)}."


def _is_metered(spent: dict[str, Any]) -> bool:
    return bool(min(spent["episodes_without_tokens"], spent["episodes_without_cost"]) < spent["episodes"])


def _tokens(spent: dict[str, Any]) -> str:
    if spent["episodes_without_tokens"] == spent["episodes"]:
        return "an unknown number of tokens"
    return f"{'at least ' if spent['tokens'] is None else ''}{spent['tokens_at_least']:,} tokens"


def _cost(spent: dict[str, Any]) -> str:
    if spent["episodes_without_cost"] == spent["episodes"]:
        return "an unknown amount of money"
    return f"{'at least ' if spent['cost'] is None else ''}{number(spent['cost_at_least'], 'dollars')}"
