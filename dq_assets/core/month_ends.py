"""The first and last days of a month, on which many feeds have a peak of their own."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta

from dq_assets.core.calendar import ONE_DAY, Calendar

MONTHS_BACK = 4
Edge = Callable[[date, Calendar], date]
"""Gives that edge of the month in which a day falls."""


def _first(day: date, calendar: Calendar) -> date:
    return day.replace(day=1)


def _last(day: date, calendar: Calendar) -> date:
    return (day.replace(day=28) + timedelta(4)).replace(day=1) - ONE_DAY


def _first_working(day: date, calendar: Calendar) -> date:
    return _working_day(_first(day, calendar), ONE_DAY, calendar)


def _last_working(day: date, calendar: Calendar) -> date:
    return _working_day(_last(day, calendar), -ONE_DAY, calendar)


def _working_day(edge: date, step: timedelta, calendar: Calendar) -> date:
    week = (edge + n * step for n in range(7))
    return next((day for day in week if day.weekday() < 5 and calendar.is_ordinary(day)), edge)


def edges_on(day: date, calendar: Calendar) -> list[Edge]:
    """A day in mid-month has none. One that is both the first day and the first working day has two."""
    if 7 < day.day < 22:
        return []
    return [edge for edge in (_first, _first_working, _last, _last_working) if edge(day, calendar) == day]


def in_earlier_months(edge: Edge, day: date, calendar: Calendar) -> Iterator[date]:
    """Newest first."""
    for _ in range(MONTHS_BACK):
        day = edge(day.replace(day=1) - ONE_DAY, calendar)
        yield day
