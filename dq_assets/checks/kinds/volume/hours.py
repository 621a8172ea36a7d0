"""A table's rows by the hour of their event time, counted once for each day and then remembered."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from enum import Enum, auto

from dq_assets.checks.context import CheckContext
from dq_assets.engines.types import TIMESTAMP

USUAL_WEEKS = 4
LOST_HOUR = 0.2
"""An hour that has less than this of its part of the day's rows is lost. Rain thins an hour, and does not empty it."""
MOST_LOST = 0.25
"""A day has fallen evenly unless its lost hours usually hold this share of its rows."""
CLOSER = 0.1
"""A day keeps a weekend's hours if this share more of its rows fit those than fit its own weekday's."""


class Shape(Enum):
    """How a day's rows lie over its hours."""

    USUAL = auto()
    WEEKEND = auto()
    """A working day that went as a weekend does, like a holiday that the calendar lacks."""
    UNEVEN = auto()
    """Some hours are lost, or there are no hours to tell by."""


class Hours:
    """Days are ordinals."""

    def __init__(self, context: CheckContext, event_time: str | None, totals: Mapping[int, int]) -> None:
        kinds = {column.lower(): kind for column, kind in context.rows.columns.items()}
        self._context, self._totals = context, totals
        self._event_time = event_time if kinds.get((event_time or "").lower()) == TIMESTAMP else None
        written = {day.toordinal() for day in context.days if day}
        stored = (context.memory or {}).get("hours", {})
        known = {int(at): [int(rows) for rows in text.split()] for at, text in stored.items()}
        self._known = {at: hours for at, hours in known.items() if at not in written and sum(hours) == totals.get(at)}

    def on(self, days: Iterable[int]) -> dict[int, list[int]]:
        """Of those that have rows. Empty if the rows have no times."""
        if not self._event_time:
            return {}
        wanted = [at for at in days if at in self._totals]
        if unknown := {date.fromordinal(at) for at in wanted if at not in self._known}:
            for rows in filter(None, (self._context.rows, self._context.quarantined)):
                for day, hour, count in rows.counts_by_hour(self._event_time, unknown) if rows.row_count else ():
                    self._known.setdefault(day.toordinal(), [0] * 24)[int(hour)] += count
        return {at: self._known[at] for at in wanted if at in self._known}

    def stored(self, since: int) -> dict[str, str]:
        return {str(at): " ".join(map(str, hours)) for at, hours in sorted(self._known.items()) if at >= since}


def weeks_before(at: int) -> range:
    return range(at - 7 * USUAL_WEEKS, at)


def is_spread_as_usual(hours: Collection[float], usual: Collection[Collection[float]]) -> bool:
    """True if a day's rows lie over its hours as those of the usual days do. False if there are no hours to tell by."""
    together = [sum(of_hour) for of_hour in zip(*usual, strict=True)]
    if not sum(hours) or sum(map(bool, together)) < 2:
        return False
    shares = zip((rows / sum(hours) for rows in hours), (rows / sum(together) for rows in together), strict=True)
    return sum(usually for share, usually in shares if share < LOST_HOUR * usually) < MOST_LOST


def shape_of(at: int, hours: Mapping[int, Sequence[float]]) -> Shape:
    """`hours` has the day itself and those of the weeks before it, as far as they have rows."""
    today, earlier = hours.get(at, ()), [then for then in weeks_before(at) if then in hours]
    weekday = [hours[then] for then in earlier if (at - then) % 7 == 0]
    weekend = [hours[then] for then in earlier if date.fromordinal(then).weekday() > 4]
    if is_spread_as_usual(today, weekend) and weekday and _overlap(today, weekend) > _overlap(today, weekday) + CLOSER:
        return Shape.WEEKEND
    return Shape.USUAL if is_spread_as_usual(today, weekday) else Shape.UNEVEN


def _overlap(hours: Collection[float], usual: Collection[Collection[float]]) -> float:
    together = [sum(of_hour) for of_hour in zip(*usual, strict=True)]
    return sum(min(rows / sum(hours), usually / sum(together)) for rows, usually in zip(hours, together, strict=True))
