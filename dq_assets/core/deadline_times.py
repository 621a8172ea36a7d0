"""The moments at which a cron expression falls due."""

from datetime import date, datetime, timedelta
from itertools import pairwise, takewhile

from dq_assets.core.calendar import Calendar
from dq_assets.core.cron import ticks


def deadline_times(cron: str, calendar: Calendar, since: date, now: datetime) -> list[datetime]:
    """The one in force on `since` and all later ones that count by now, led by the one before them. In UTC.

    Of those still to come today, only the day's first counts: a source is not waiting all morning for its evening file.
    """
    today = calendar.day_of(now)
    since = min(since, today)
    start = calendar.start_of(since)
    earlier = ticks(cron, calendar.zone, start, reverse=True)
    later = ticks(cron, calendar.zone, start - timedelta(seconds=1))
    times = [next(earlier), *takewhile(lambda at: calendar.day_of(at) <= today, later)]
    counted = [at for previous, at in pairwise(times) if at <= now or calendar.day_of(previous) < today]
    if counted and calendar.day_of(counted[0]) == since:
        return [times[0], *counted]
    return [next(earlier), times[0], *counted]
