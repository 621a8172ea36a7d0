"""The moments at which a cron expression falls due."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise, takewhile

from cronsim import CronSim

from dq_assets.core.calendar import Calendar


def deadline_times(cron: str, calendar: Calendar, since: date, now: datetime) -> list[datetime]:
    """The one in force on `since` and all later ones that count by now, led by the one before them. In UTC.

    Of those still to come today, only the day's first counts: a source is not waiting all morning for its evening file.
    """
    today = calendar.day_of(now)
    since = min(since, today)
    start = calendar.start_of(since)
    earlier = (at.astimezone(UTC) for at in CronSim(cron, start.astimezone(calendar.zone), reverse=True))
    later = CronSim(cron, (start - timedelta(seconds=1)).astimezone(calendar.zone))
    times = [next(earlier), *(at.astimezone(UTC) for at in takewhile(lambda at: at.date() <= today, later))]
    counted = [at for previous, at in pairwise(times) if at <= now or calendar.day_of(previous) < today]
    if counted and calendar.day_of(counted[0]) == since:
        return [times[0], *counted]
    return [next(earlier), times[0], *counted]
