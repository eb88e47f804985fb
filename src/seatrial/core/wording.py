"""Counts, lists and long values, as a message gives them."""

from collections.abc import Sequence


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
