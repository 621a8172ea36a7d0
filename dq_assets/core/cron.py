"""What a cron expression means. Its days are read as Debian's cron reads them, and daylight saving as Dagster does."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

_LONGEST_CLOCK_CHANGE = timedelta(hours=2)


def ticks(cron: str, zone: ZoneInfo, start: datetime, reverse: bool = False) -> Iterator[datetime]:
    """The moments after `start`, or with `reverse` before it, in UTC.

    An expression for every hour follows the clock through a change. In any other, a time that is skipped falls at the
    end of the gap, and one that is repeated falls the second time.
    """
    minute, _, *days = cron.split()
    if len(CronSim(cron, start).hours) == 24:
        hourly = CronSim(" ".join([minute, "*", *days]), start.astimezone(zone), reverse=reverse)
        yield from (tick.astimezone(UTC) for tick in hourly)
        return
    last = start.astimezone(UTC)
    margin = _LONGEST_CLOCK_CHANGE if reverse else -_LONGEST_CLOCK_CHANGE
    for on_the_wall in CronSim(cron, _on_the_wall(start, zone) + margin, reverse=reverse):
        tick = _moment(on_the_wall, zone)
        if tick < last if reverse else tick > last:
            yield tick
            last = tick


def _moment(on_the_wall: datetime, zone: ZoneInfo) -> datetime:
    while True:
        moment = on_the_wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
        if _on_the_wall(moment, zone) == on_the_wall:
            return moment
        on_the_wall += timedelta(minutes=1)


def _on_the_wall(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)
