"""Which column of a table gives its rows their days, as far as its names and rows can show."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from statistics import median

from dq_assets.core import column_names
from dq_assets.core.calendar import days_between
from dq_assets.core.days import Day
from dq_assets.core.settings import WEEKDAYS
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.observed import Rhythm

RECENT = timedelta(days=28)
FEWEST_DAYS, FEWEST_ROWS = 3, 5
_NOT_WHEN_IT_HAPPENED = (column_names.REVISED, column_names.NOT_AN_EVENT, column_names.SUMMARY)


def possible_event_times(columns: Mapping[str, DatabaseColumn]) -> list[str]:
    return [c for c, kind in columns.items() if kind.is_time and not any(means(c) for means in _NOT_WHEN_IT_HAPPENED)]


def recent_days(counts: Mapping[Day, int], today: date) -> list[date]:
    days = sorted(day for day in counts if day and day <= today)
    return [day for day in days if days[-1] - day < RECENT]


def rhythm_of(column: str, counts: Mapping[Day, int], today: date) -> Rhythm:
    """From its rows per day. One missing day, such as a holiday, does not make it irregular."""
    days = recent_days(counts, today)
    if len(days) < FEWEST_DAYS or None in counts:
        return Rhythm(column, regular=False)
    missing = Counter(day.weekday() for day in days_between(days[0], days[-1]) if day not in counts)
    closed = [n for n in range(7) if missing[n] >= 2 and all(day.weekday() != n for day in days)]
    gaps = sum(times for weekday, times in missing.items() if weekday not in closed)
    sizes = [counts[day] for day in days]
    is_a_daily_summary = not gaps and max(sizes) - min(sizes) <= 1
    regular = gaps <= 1 and len(closed) <= 2 and (median(sizes) >= FEWEST_ROWS or is_a_daily_summary)
    return Rhythm(column, tuple(WEEKDAYS[n] for n in closed), True) if regular else Rhythm(column, regular=False)
