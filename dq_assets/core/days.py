"""The day of a row, and its text in what is stored."""

from collections.abc import Collection
from datetime import date

from dq_assets.core.errors import BuildError

Day = date | None
"""None is the day of rows that have none."""


def format_day(day: Day) -> str:
    return day.isoformat() if day else ""


def parse_day(text: str) -> Day:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise BuildError(f"a row's day is {text}, and days run from the year 1 to 9999. Make it NULL") from None


def spread(days: Collection[Day], reach: int) -> set[Day]:
    """The days, and those up to `reach` later; or earlier, if it is negative."""
    steps = range(min(reach, 0), max(reach, 0) + 1)
    return {day and shifted(day, step) for day in days for step in steps}


def shifted(day: date, days: int) -> date:
    """It stops at the ends of the calendar, where senders put dates such as 9999-12-31."""
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))
