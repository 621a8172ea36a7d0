"""The values worth trying in a column, before any check has had its say."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from string import ascii_lowercase
from typing import Any
from zoneinfo import ZoneInfo

from dq_assets.core.calendar import ONE_DAY, days_between
from dq_assets.engines.types import TIMESTAMP
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.values import is_number, parse

FIRST_DAY = date(2025, 6, 2)
ORDINARY = 20


@dataclass(frozen=True)
class Candidates:
    ordinary: list[Any]
    """The plainest first. Columns of one type have the same ones, so that rows join and tie."""
    edges: list[Any]


def candidates(column: str, kind: str, hints: Hints, zone: ZoneInfo, windows: Iterable[int]) -> Candidates:
    """`windows` are the `days_back` of the project's models."""

    def typed(texts: Iterable[object]) -> list[Any]:
        found = []
        for text in filter(None, map(str, texts)):  # An empty cell is NULL, so no source holds an empty text.
            with suppress(ValueError):
                found.append(parse(text, kind, zone))
        return found

    constants, usual = typed(hints.constants(column)), typed(hints.usual(column))
    if kind == "BOOLEAN":
        return Candidates([False, True], [])
    if is_number(kind):
        limits = [Decimal(str(constant)) for constant in constants]
        beside = [limit + step for limit in limits for step in (0, 1, -1)]
        beyond = [limit + step for limit in limits for step in range(2, ORDINARY)]
        ordinary = typed([*range(1, ORDINARY), *beyond, "0.5", "0.25"]) + usual
        return Candidates(ordinary, typed([0, -1, "0.01", "2.5", *beside]))
    if kind not in ("DATE", TIMESTAMP):
        return Candidates([*usual, *ascii_lowercase[:ORDINARY]], constants)

    days = [FIRST_DAY + timedelta(n) for n in range(ORDINARY)]
    reach = [FIRST_DAY + timedelta(n) for window in windows for n in (window, window + 1)]
    edges: list[object] = [FIRST_DAY + timedelta(5), *reach, date(2024, 12, 31)]
    beside = [c + step for c in constants if 1900 < c.year < 9000 for step in (timedelta(), ONE_DAY, -ONE_DAY)]
    if kind == "DATE":
        edges += [change.astimezone(zone).date() for change in clock_changes(zone)]
        return Candidates(days + usual, typed(edges) + beside)
    edges = [f"{day} 12:00" for day in edges] + [days[1], f"{FIRST_DAY} {time(23, 59, 59)}"]
    edges += [change + timedelta(minutes=minutes) for change in clock_changes(zone) for minutes in (-30, 30)]
    return Candidates(typed(f"{day} 12:00" for day in days) + usual, typed(edges) + beside)


@cache
def clock_changes(zone: ZoneInfo) -> list[datetime]:
    """The moments, in the year before the first day, at which the zone's clocks went forward or back."""
    changes = []
    for day in days_between(FIRST_DAY - timedelta(365), FIRST_DAY):
        start = datetime.combine(day, time(), UTC)
        offset = start.astimezone(zone).utcoffset()
        if (start + ONE_DAY).astimezone(zone).utcoffset() != offset:
            moments = (start + timedelta(minutes=15 * n) for n in range(97))
            changes.append(next(moment for moment in moments if moment.astimezone(zone).utcoffset() != offset))
    return changes
