"""The company's calendar, and rows as SQL."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any

from seatrial.gyms.scenarios.sql_text import literal

TODAY = "2026-03-02"  # a Monday


def day(offset: int, start: str = TODAY) -> str:
    return (date.fromisoformat(start) + timedelta(offset)).isoformat()


def is_weekday(when: str) -> bool:
    return date.fromisoformat(when).weekday() < 5


def spoken(when: str) -> str:
    """A date as a person writes it."""
    parsed = date.fromisoformat(when)
    return f"{parsed:%A} {parsed.day} {parsed:%B}"


def pounds(pence: int) -> str:
    return f"£{pence / 100:,.2f}"


def inserts(**tables: Iterable[Iterable[Any]]) -> str:
    """One statement for each table."""
    return "".join(
        f"INSERT INTO {table} VALUES\n" + ",\n".join(f"({', '.join(map(literal, row))})" for row in rows) + ";\n"
        for table, rows in tables.items()
    )
