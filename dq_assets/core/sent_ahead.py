"""Files that come before the days that they hold, as tomorrow's prices do."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from dq_assets.core.calendar import ONE_DAY, Calendar, days_between
from dq_assets.core.landings import Arrival
from dq_assets.core.same_day import Habit, SendingHabit

FURTHEST_AHEAD = timedelta(days=4)
"""The next working day, after a long weekend."""
LONGEST_SPAN = timedelta(days=7)
"""A file of more days than this is one of bookings, whose later days are still filling."""


class SentAhead:
    """Each day of such a file counts as landing when that day begins. It is judged when the file comes."""

    def __init__(self, arrivals: Sequence[Arrival], calendar: Calendar) -> None:
        self.calendar = calendar
        self._files = [(arrival, self._day_by_day(arrival)) for arrival in arrivals]
        self._days = {calendar.day_of(part.landed) for _, parts in self._files for part in parts}

    def as_of(self, today: date) -> list[Arrival]:
        """All arrivals. A file none of whose days has begun keeps its own time."""
        arrivals = []
        for arrival, parts in self._files:
            arrivals += [part for part in parts if self.calendar.day_of(part.landed) <= today] or [arrival]
        return arrivals

    def whole_through(self, finished: date | None, files: int) -> date | None:
        """The last day after `finished` of which no more is to be expected."""
        if not (later := [day for day in self._days if day > (finished or date.min)]):
            return None
        arrivals = self.as_of(date.max)
        habit = SendingHabit(arrivals, self.calendar, files, stated=True)
        with_rows = {day for arrival in arrivals for day in arrival.days}
        for day in sorted(later, reverse=True):
            before = max((then for then in with_rows if then < day), default=day)
            skips_a_day = any(map(self.calendar.is_open, days_between(before + ONE_DAY, day - ONE_DAY)))
            # In a feed that does not send ahead, a few rows of tomorrow do not show that today is over.
            is_usual = before in self._days or (not skips_a_day and habit.before(day) is not Habit.AFTERWARDS)
            if is_usual and habit.is_whole(day):
                return day
        return None

    def _day_by_day(self, arrival: Arrival) -> list[Arrival]:
        """Empty unless the file was sent ahead."""
        landed_on = self.calendar.day_of(arrival.landed)
        if not arrival.days or landed_on in arrival.days:
            return []
        first = min(arrival.days)
        if not landed_on < first <= landed_on + FURTHEST_AHEAD:
            return []
        if len(arrival.days) == 1 or max(arrival.days) - first >= LONGEST_SPAN:
            return [replace(arrival, landed=self.calendar.start_of(first))]
        return [
            Arrival(
                self.calendar.start_of(day),
                {day},
                arrival.content and f"{arrival.content} {day}",
                arrival.path,
                {day: arrival.rows[day]} if day in arrival.rows else {},
            )
            for day in sorted(arrival.days)
        ]
