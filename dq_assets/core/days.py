"""The day of a row, and its text in what is stored."""

from collections.abc import Collection
from datetime import date, timedelta

Day = date | None
"""None is the day of rows that have none."""


def format_day(day: Day) -> str:
    return day.isoformat() if day else ""


def parse_day(text: str) -> Day:
    return date.fromisoformat(text) if text else None


def spread(days: Collection[Day], reach: int) -> set[Day]:
    """The days, and those up to `reach` later; or earlier, if it is negative."""
    steps = [timedelta(n) for n in range(min(reach, 0), max(reach, 0) + 1)]
    return {day and day + step for day in days for step in steps}
