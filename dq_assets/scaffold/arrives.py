"""When a feed is due, if its files' times show that it sends each day before that day's midnight."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from dq_assets.core.calendar import ONE_DAY, Calendar, days_between
from dq_assets.core.landings import Arrival
from dq_assets.core.same_day import DAYS_LEARNED_FROM, SendingHabit
from dq_assets.core.sql import Sql, name, sql
from dq_assets.engines.base import Engine
from dq_assets.scaffold.feeds import FILE, FileGroup
from dq_assets.scaffold.guess import Guess
from dq_assets.scaffold.texts import scalar

FEWEST_DAYS = 3
HOURS_TO_SPARE = 2
"""From the hour in which the latest file landed to the deadline."""


def choose_arrives(
    engine: Engine, rows: Sql, feed: FileGroup, event_time: str, closed: Sequence[str]
) -> dict[str, Guess[object]]:
    """Empty for any other feed. The deadline is set only while the files still come, since old ones would miss it."""
    (zone,) = engine.row(Sql("select current_setting('TimeZone')"))
    calendar = Calendar(ZoneInfo(zone), closed=tuple(closed))
    arrivals = _arrivals(engine, rows, feed, event_time)
    habit = SendingHabit(arrivals, calendar)
    days = sorted({day for arrival in arrivals for day in arrival.days})[-2 * DAYS_LEARNED_FROM :]
    sent = [at.astimezone(calendar.zone).hour for day in days if (at := habit.sent_on_the_day(day))]
    if len(sent) < FEWEST_DAYS or 2 * len(sent) <= len(days):
        return {}
    hour = max(sent) + HOURS_TO_SPARE
    arrives = {"by": f"0 {hour} * * *", "lag": 0} if hour < 24 else {"by": f"0 {hour - 24} * * *"}
    evidence = f"{len(sent)} of its last {len(days)} days came on the day itself, and each is judged as it comes."
    since = days_between(days[-1] + ONE_DAY, calendar.business_day(datetime.now(UTC)))
    if any(map(calendar.is_open, since)):
        return {"arrives": Guess(None, f"{evidence} To hear of a late file, add `arrives: {scalar(arrives)}`.")}
    return {"arrives": Guess(arrives, evidence)}


def _arrivals(engine: Engine, rows: Sql, feed: FileGroup, event_time: str) -> list[Arrival]:
    counts: dict[int, dict[date, int]] = defaultdict(dict)
    query = sql("select {f}, cast({t} as date), count(*) from {r} group by 1, 2", f=FILE, t=name(event_time), r=rows)
    for number, day, count in engine.rows(query):
        counts[number][day] = count
    return [
        Arrival(datetime.fromtimestamp(feed.files[number].path.stat().st_mtime, UTC), days, str(number), rows=days)
        for number, days in counts.items()
    ]
