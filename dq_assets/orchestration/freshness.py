"""A source's `arrives`, as nearly as a FreshnessPolicy can say it. The `arrival` check is what holds a table."""

from datetime import datetime, time, timedelta
from functools import cache
from itertools import islice, pairwise

import dagster as dg
from cronsim import CronSim

from dq_assets.core.calendar import ONE_DAY
from dq_assets.core.deadlines import Arrives, Feed
from dq_assets.core.settings import WEEKDAYS
from dq_assets.orchestration.cron import DagsterCron

SHORTEST = timedelta(minutes=1)
"""Dagster takes no shorter window."""
SAME_EVENING = timedelta(hours=12)
"""A file that comes in the afternoon or evening of its own day meets the next deadline."""

_cron_policy = cache(dg.FreshnessPolicy.cron)
"""Dagster takes a tenth of a second to validate each, and sources often share one."""


def freshness_policy(feed: Feed) -> dg.FreshnessPolicy | None:
    if (arrives := feed.arrives) is None:
        return None
    if arrives.every:
        return _at_least_every(arrives.every, arrives)
    closed = frozenset(n for n, weekday in enumerate(WEEKDAYS) if weekday in feed.calendar.closed)
    cron = _on_open_days(arrives, closed)
    deadlines = _deadlines(cron)
    gaps = [later - earlier for earlier, later in pairwise(deadlines)]
    if not (for_dagster := DagsterCron.of(cron)).exact:
        return _at_least_every(max(gaps), arrives)
    window = min(gaps)
    if feed.has_event_time:
        since_it_ended = max(_since_its_day_ended(deadline, arrives.lag, closed) for deadline in deadlines)
        window = min(window, since_it_ended + (SAME_EVENING if arrives.lag else timedelta()))
    return _cron_policy(for_dagster.text, max(window, SHORTEST), feed.calendar.zone.key)


def _at_least_every(gap: timedelta, arrives: Arrives) -> dg.FreshnessPolicy:
    warn = max(gap + arrives.warn_after, SHORTEST)
    fail = warn if arrives.error_after is None else max(gap + arrives.error_after, SHORTEST)
    return dg.FreshnessPolicy.time_window(fail, warn if warn < fail else None)


def _on_open_days(arrives: Arrives, closed: frozenset[int]) -> str:
    """A daily deadline is dropped on the mornings that follow a closed weekday."""
    assert arrives.by
    *moment, day_of_month, month, weekday = arrives.by.split()
    if 0 < len(closed) < 7 and day_of_month == weekday == "*":
        from_sunday = sorted((day + arrives.lag + 1) % 7 for day in range(7) if day not in closed)
        weekday = ",".join(map(str, from_sunday))
    return " ".join([*moment, day_of_month, month, weekday])


@cache
def _deadlines(cron: str) -> tuple[datetime, ...]:
    """Enough of them to include the shortest gap, since Dagster refuses a window that is longer."""
    return tuple(islice(CronSim(cron, datetime(2024, 1, 1)), 400))


def _since_its_day_ended(deadline: datetime, lag: int, closed: frozenset[int]) -> timedelta:
    covered = (deadline.date() - timedelta(lag + n) for n in range(7))
    last_open = next((day for day in covered if day.weekday() not in closed), deadline.date())
    return deadline - datetime.combine(min(last_open + ONE_DAY, deadline.date()), time())
