"""The day of a row, and its text in what is stored."""

from collections.abc import Collection, Iterable
from datetime import date
from functools import lru_cache
from itertools import groupby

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


def runs_of(days: Iterable[date]) -> list[tuple[date, date]]:
    """The first and last of each unbroken run of days, oldest first."""
    runs = groupby(enumerate(sorted(set(days))), key=lambda numbered: numbered[1].toordinal() - numbered[0])
    listed = ([day for _, day in run] for _, run in runs)
    return [(run[0], run[-1]) for run in listed]


def format_spans(days: Iterable[date]) -> str:
    """`2025-06-01/2025-06-03 2025-06-07`"""
    return " ".join(str(first) if first == last else f"{first}/{last}" for first, last in runs_of(days))


@lru_cache(maxsize=256)
def parse_spans(text: str) -> frozenset[date]:
    days: list[date] = []
    for span in text.split():
        first, *last = (date.fromisoformat(day).toordinal() for day in span.split("/"))
        days += map(date.fromordinal, range(first, max([first, *last]) + 1))
    return frozenset(days)
