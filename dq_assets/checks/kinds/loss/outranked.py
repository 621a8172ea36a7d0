"""In a merge, a mistaken time can make one row outrank others that it should not."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dq_assets.checks.context import CheckContext
from dq_assets.core import phrases
from dq_assets.core.accounts import Doubt
from dq_assets.core.days import Day
from dq_assets.core.sql import all_of, day_in, name, names, sql, where
from dq_assets.engines.types import TIMESTAMP

AHEAD = timedelta(days=2)
"""No time zone or wrong clock puts an update further into the future than this."""
_STEP = timedelta(minutes=30)


def updated_in_the_future(context: CheckContext, latest_by: str, days: set[Day]) -> dict[Day, int]:
    """For each of these days that has any, the rows that no real update can outrank."""
    if context.rows.columns[latest_by] not in ("DATE", TIMESTAMP) or not days:
        return {}
    rows = where(context.with_quarantined(days), sql("{c} > {limit}", c=name(latest_by), limit=context.now + AHEAD))
    return dict(
        context.engine.rows(sql("select {d}, count(*) from {r} group by 1", d=day_in(context.day_column), r=rows))
    )


def about_the_future(latest_by: str, rows: Mapping[Day, int]) -> Iterator[Doubt]:
    for day, count in rows.items():
        message = f"{phrases.count(count, 'row has', 'rows have')} `{latest_by}` in the future"
        message += f"{f', on {day}' if day else ''}, so later updates of those records are ignored"
        yield Doubt(message, "Correct the file that has them, or reject it", f"{day}: {count}", blocks=False)


def repeated_hour(context: CheckContext, key: Sequence[str], zones: Mapping[str, str]) -> Iterator[Doubt]:
    """When the clocks go back, a key with a local time names two records. `zones` has the key's timestamps."""
    assert context.source.delivered
    fresh = {day for load in context.source.fresh for day in load.stats.by_day}
    for column, zone in zones.items():
        days = {day or context.business_day for day in fresh}
        for start, length in _clocks_go_back(days, ZoneInfo(zone) if zone else context.calendar.zone):
            near = {None, *(start.date() + timedelta(n) for n in (-1, 0, 1))}
            within = [
                sql("{c} >= {a}", c=name(column), a=start),
                sql("{c} < {b}", c=name(column), b=start + 2 * length),
            ]
            query = sql(
                "select count(distinct late), sum(versions - 1) from (select {c} >= {second} as late, "
                "count(*) as versions from (select distinct {all} from {r}) group by {key}, 1)",
                c=name(column),
                second=start + length,
                all=names(context.rows.columns),
                r=where(context.source.delivered(near), all_of(within)),
                key=names(key),
            )
            hours, replaced = context.engine.row(query)
            if hours == 1 and replaced:
                message = (
                    f"the clocks went back on {context.calendar.day_of(start)}, and `{column}` does not tell the"
                    f" repeated hour from the first: {phrases.count(int(replaced), 'row')} would be replaced"
                )
                remedy = (
                    "Have the times sent with their offset, or add a column to the `key` that tells the hours apart"
                )
                yield Doubt(message, remedy, f"{start.isoformat()} in {column}")


def _clocks_go_back(days: Iterable[date], zone: ZoneInfo) -> set[tuple[datetime, timedelta]]:
    """Around these days: when the hour that will be repeated first begins, and how long it is."""

    def offset(moment: datetime) -> timedelta:
        return moment.astimezone(zone).utcoffset() or timedelta()

    found = set()
    for day in days:
        moment = datetime.combine(day, time(), UTC) - timedelta(days=1)
        end = moment + timedelta(days=3)
        if (length := offset(moment) - offset(end)) > timedelta():
            while offset(moment) != offset(end):
                moment += _STEP
            if abs(moment.astimezone(zone).date() - day) <= timedelta(days=1):
                found.add((moment - length, length))
    return found
