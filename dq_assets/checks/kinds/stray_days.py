"""Rows that land far outside the days that a source has had, as those with a mistyped year do."""

from datetime import date, timedelta
from itertools import pairwise

from dq_assets.checks.context import CheckContext
from dq_assets.core import phrases
from dq_assets.core.results import Finding, Outcome

FAR = timedelta(days=60)
"""Before the first day, or after today. A late row or a booking is seldom so far from all the others."""
FEWEST_DAYS = 7
"""A source shows where its rows belong once so many of its last `2 * FEWEST_DAYS` days have some."""
MOST_STRAY_DAYS = 8
"""More new days than this are a backfill."""


def stray_days(context: CheckContext) -> list[Finding]:
    """No baseline judges such days, so they would be served without a word."""
    served = sorted(filter(None, context.served.counts)) if context.served and not context.origin.edited else []
    today = context.calendar.day_of(context.now)
    past = [day for day in served if day <= today]
    if len(past) < FEWEST_DAYS or (past[-1] - past[-FEWEST_DAYS]).days >= 2 * FEWEST_DAYS:
        return []
    counts, known = context.rows.counts, set(served)
    new = sorted(day for day in context.days if day and day in counts and day not in known)
    first = _first_day(past)
    early = [day for day in new if first - day > FAR]
    ahead = [day for day in new if day - today > FAR and len(served) - len(past) <= MOST_STRAY_DAYS]
    return [
        Finding(
            Outcome.WARN,
            f"{phrases.count(counts[day], 'row')} dated {day}, far from the source's other days{_files(context, day)}",
            day,
            value="stray",
        )
        for days in (early, ahead)
        if len(days) <= MOST_STRAY_DAYS
        for day in days
    ]


def _first_day(days: list[date]) -> date:
    """A few strays that are already served do not move it."""
    gaps = pairwise(days[:-FEWEST_DAYS][: MOST_STRAY_DAYS + 1])
    return max((later for earlier, later in gaps if later - earlier > FAR), default=days[0])


def _files(context: CheckContext, day: date) -> str:
    paths = [load.path for load in context.source.fresh if day in load.stats.days]
    return f", in {phrases.some(paths)}" if paths else ""
