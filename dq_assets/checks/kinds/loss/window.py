"""Tell the oldest days leaving a rolling window from days that are lost. Pure."""

from collections.abc import Mapping
from datetime import date, timedelta

from dq_assets.core.days import Day


def left_the_window(
    before: Mapping[Day, int], after: Mapping[Day, int], shrunk: set[Day], today: date, days_passed: int
) -> set[Day]:
    """Those of the `shrunk` days that went no faster than the window moved on."""
    old = sorted(day for day in before if day)
    new = sorted(day for day, rows in after.items() if day and rows)
    if not old or not new or len(new) * 2 < len(old):
        return set()
    gone = [day for day in old if day < new[0]]
    gained = [day for day in new if day > old[-1]]
    moved = max((new[-1] - old[-1]).days, days_passed)
    if gone and not (len(gone) <= len(gained) or _within_reach(gone, new[0], max(new[-1], today), moved)):
        return set()
    cut_in_two = {new[0]} if moved > 0 else set()  # A window of hours begins inside its first day.
    return shrunk & {*gone, *cut_in_two}


def _within_reach(gone: list[date], first: date, last: date, moved: int) -> bool:
    """A window of whole weeks or months lets one go at once, on the night that the next begins."""
    span = (gone[-1] - gone[0]).days + 1
    if span <= moved:
        return True
    entered = [last + timedelta(1 - n) for n in range(moved + 1)] if moved > 0 else []
    if any(day.day == 1 for day in entered) and _month(gone[0]) == _month(gone[-1]) != _month(first):
        return True
    return any(day.weekday() == 0 for day in entered) and _week(gone[0]) == _week(gone[-1]) != _week(first)


def _month(day: date) -> tuple[int, int]:
    return day.year, day.month


def _week(day: date) -> tuple[int, int]:
    return day.isocalendar()[:2]
