"""Which column says when a row happened, and on which weekdays nothing does."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from itertools import pairwise
from math import ceil

from dq_assets.core import column_names
from dq_assets.core.calendar import days_between, markets, public_holidays
from dq_assets.core.phrases import count
from dq_assets.core.settings import WEEKDAYS
from dq_assets.core.sql import Sql, name, sql
from dq_assets.engines.base import Engine
from dq_assets.scaffold.guess import Guess

A_YEAR = timedelta(days=365)
MOSTLY = 0.6
"""Of the missing days. A feed also loses a day now and then."""
FEWEST_CLOSURES = 2
"""To know a market by. Any one day is a holiday somewhere."""
STRAYS = 0.1
"""The share of days, at each end, that may be mistakes and so say nothing of how dense the rest are."""
SPARSE, BUSY = 0.25, 5
"""A list has rows on less than this share of its days, and fewer than so many on each."""
_IN_FULL = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")


def choose_days(
    engine: Engine, rows: Sql, types: Mapping[str, str]
) -> tuple[Guess[str | None], Guess[list[str] | None]]:
    """`event_time` and `closed`."""
    dates = [column for column, kind in types.items() if kind in ("date", "timestamp")]
    candidates = [
        column for column in dates if not column_names.REVISED(column) and not column_names.NOT_AN_EVENT(column)
    ]
    reasons = []
    for column in candidates:
        found = engine.rows(
            sql("select cast({c} as date), count(*) from {r} group by 1 order by 1", c=name(column), r=rows)
        )
        days = [day for day, _ in found]
        if None in days or not days:
            reasons.append(f"{column} is sometimes empty")
        elif _skips_most_days(days, sum(number for _, number in found)):
            reasons.append(f"{column} skips most days")
        else:
            others = [other for other in candidates if other != column]
            evidence = f"Rows on {count(len(days), 'day')}, from {days[0]} to {days[-1]}."
            doubt = f" It could also be {' or '.join(others[:3])}." if others else ""
            return Guess(column, evidence + doubt, undecided=bool(others)), _closed(days)
    why = "; ".join(reasons[:3]) or "no column says when a row happened"
    return Guess(None, f"No event_time: {why}. Without one, freshness and daily volume are not checked."), Guess(None)


def _skips_most_days(days: list[date], rows: int) -> bool:
    """Runs of days that lie far apart are samples of a daily feed if they are busy, and otherwise a list."""
    missing = (days[-1] - days[0]).days + 1 - len(days)  # One is no habit, however few days there are.
    if missing > 1 and 2 * sum((later - day).days == 1 for day, later in pairwise(days)) < len(days) - 1:
        return True
    strays = ceil(len(days) * STRAYS)
    middle = days[strays:-strays]
    return bool(middle) and rows < BUSY * len(days) and len(middle) < SPARSE * (middle[-1] - middle[0]).days


def _closed(days: list[date]) -> Guess[list[str] | None]:
    # A stray date, years from the rest, says nothing of the days between.
    near = [days_between(day, later)[1:-1] for day, later in pairwise(days) if (later - day).days <= 31]
    missing = [day for gap in near for day in gap]
    gaps, open_on = Counter(day.weekday() for day in missing), {day.weekday() for day in days}
    closed = [weekday for weekday in range(7) if weekday not in open_on and gaps[weekday] >= 2]
    others = [day for day in missing if day.weekday() not in closed]
    sentences = [f"{_IN_FULL[weekday]} are closed: none of the {gaps[weekday]} has a row." for weekday in closed]
    calendars = _markets_closed_on(others, days) if closed else []
    if calendars:
        others = [day for day in others if day not in public_holidays(calendars[0])]
        sentences.append(f"It has no rows on the holidays of {' or '.join(calendars[:3])}.")
    if others:
        sentences.append(
            f"No rows on {count(len(others), 'other day' if closed else 'day')}, such as {others[0]}, and such a day "
            "will fail `volume`. For holidays, add `holidays` to `closed` and name the country in dq.yaml."
        )
    return Guess([*(WEEKDAYS[weekday] for weekday in closed), *calendars[:1]] or None, " ".join(sentences))


def _markets_closed_on(missing: list[date], days: list[date]) -> list[str]:
    """Those whose holidays are most of the last year's missing days, if they all keep the same calendar."""
    present, year = set(days), days_between(max(days[0], days[-1] - A_YEAR), days[-1])
    if len(gaps := set(missing).intersection(year)) < FEWEST_CLOSURES:
        return []
    fits: dict[str, int] = {}
    for market in sorted(set(markets().values())):
        holidays = {day for day in year if day in public_holidays(market)}
        explained, traded = len(holidays & gaps), len(holidays & present)
        if explained >= max(FEWEST_CLOSURES, MOSTLY * len(gaps)) and 4 * traded <= explained:
            fits[market] = explained - traded
    best = [market for market, fit in fits.items() if fit == max(fits.values())]
    # Christmas and New Year's Day fit dozens of markets, and say nothing of their other holidays.
    whole_year = days_between(days[-1] - A_YEAR, days[-1])
    calendars = {tuple(day for day in whole_year if day in public_holidays(market)) for market in best}
    return best if len(calendars) == 1 else []
