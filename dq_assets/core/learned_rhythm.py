"""What a source that has no `arrives` covers, and whether it keeps the rhythm that its deliveries have shown."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from math import ceil
from statistics import median, median_low
from typing import Literal

from dq_assets.core.calendar import ONE_DAY, Calendar, days_between
from dq_assets.core.deliveries import PULLED, Arrival
from dq_assets.core.file_names import days_in_names, extends_name
from dq_assets.core.same_day import LEEWAY, MOST_PARTS, SendingHabit
from dq_assets.core.watermarks import Watermarks

REMEMBERED = 12
"""How many deliveries the rhythm is learned from."""
WEEK = 7
HOUR = timedelta(hours=1)
CORRECTED_WITHIN = timedelta(weeks=3)
"""A file whose rows are no older than this may be a correction, and says nothing of the day that is awaited."""
FEWEST_TO_BE_REGULAR = 4
"""Days with a delivery. Three in a row may be someone setting up a list that will then stand for a year."""


@dataclass(frozen=True)
class Advance:
    """A delivery that took the source's rows to a later day."""

    on: date
    reaches: date


@dataclass(frozen=True)
class Pace:
    reaches: date
    age: int
    """Of its newest rows, in days on which something could have come."""
    allowed: int
    of: Literal["rows", "deliveries", "changes", "flow"] = "rows"
    """What `reaches` is the last day of: rows by their event time, any delivery, or one with other bytes.

    For a flow it is that of its last rows to land, and `age` and `allowed` are in hours.
    """

    @property
    def behind(self) -> bool:
        return self.age > self.allowed


@dataclass(frozen=True)
class Rhythm:
    arrivals: Sequence[Arrival]
    calendar: Calendar
    now: datetime
    first_load: date

    def watermarks(self, may_be_a_list: bool) -> Watermarks:
        business_day = self.calendar.business_day(self.now)
        if not (advances := self._advances()):
            return Watermarks(complete=business_day if may_be_a_list else None)
        newest = advances[-1].reaches
        ended = self.calendar.start_of(newest + ONE_DAY)
        whole = any(arrival.landed >= ended and newest in arrival.days for arrival in self.arrivals)
        through = newest
        if not whole:
            habit = SendingHabit(self.arrivals, self.calendar)
            if newest > business_day:
                whole = habit.is_whole(newest)
            else:
                whole = bool(habit.sent_on_the_day(newest)) or habit.came_early(newest)
            if not whole:
                through = min(newest - ONE_DAY if habit.has_only_begun(newest) else newest, business_day)
        while through < business_day and not self.calendar.is_open(through + ONE_DAY):
            through += ONE_DAY
        complete = business_day if may_be_a_list and self._seldom_changes(newest) else min(through, business_day)
        finished = newest if whole else newest - ONE_DAY
        finished = max(finished, self._came_without_rows(advances[-WEEK:], whole, may_be_a_list) or finished)
        return Watermarks(through, finished, complete)

    def _came_without_rows(self, advances: Sequence[Advance], whole: bool, may_be_a_list: bool) -> date | None:
        """The last day whose usual files have come with no rows, with old ones, or with rows of quite another time.

        That day is finished, so it is found empty at once, and not only when a later day has rows.
        """
        calendar, last = self.calendar, advances[-1]
        lag = median_low(advance.on - advance.reaches for advance in advances)
        by_date = defaultdict(list)
        for arrival in self.arrivals:
            if arrival.content and not arrival.path.startswith(PULLED):
                by_date[calendar.day_of(arrival.landed)].append(arrival)
        usual = [advance.on for advance in advances if advance.on in by_date]
        if not usual or lag > timedelta(WEEK):
            return None
        ahead = timedelta(0 if lag else WEEK)  # A feed of yesterdays does not send tomorrow's rows.
        parts = median_low(len(by_date[on]) for on in usual)
        hour = median_low(max(file.landed for file in by_date[on]) - calendar.start_of(on) for on in usual)
        always_advances = len(usual) > 2 and all(on in usual for on in by_date if usual[0] <= on <= last.on)
        for on in sorted((on for on in by_date if on > last.on), reverse=True):
            days = {day for arrival in by_date[on] for day in arrival.days}
            if always_advances and all(
                _is_next_in_line(file, by_date[usual[-1]], may_be_a_list) for file in by_date[on]
            ):
                days.difference_update(*(arrival.days for then in usual for arrival in by_date[then]))
            are_near = any(last.reaches - CORRECTED_WITHIN <= day <= on + ahead for day in days)
            have_come = len(by_date[on]) >= parts and self.now >= calendar.start_of(on) + hour - LEEWAY
            if have_come and not are_near and len(days) <= WEEK + 1:  # More days than that are a backfill.
                return on - (lag if whole else max(lag, ONE_DAY))
        return None

    def pace(self, may_be_a_list: bool) -> Pace | None:
        """None where nothing is expected: of a list that seldom changes, or of old files that are only history."""
        advances = self._advances()[-REMEMBERED - 1 :]
        if not advances or (may_be_a_list and self._seldom_changes(advances[-1].reaches)):
            return None
        last, allowed = advances[-1], self._allowed(advances)
        if self._age(last.reaches, self.first_load) > allowed and last.on <= self.first_load:
            return None
        pace = Pace(last.reaches, self._age(last.reaches, self.calendar.day_of(self.now)), allowed)
        return pace if pace.behind else self._stopped_flow(last.reaches) or pace

    def _stopped_flow(self, reaches: date) -> Pace | None:
        """It has sent files all day for a week, and is now silent for twice its longest pause and an hour."""
        calendar = self.calendar
        files = (file for file in self.arrivals if file.content and file.days and not file.path.startswith(PULLED))
        landed = sorted(file.landed.astimezone(UTC) for file in files if self.now - file.landed < timedelta(2 * WEEK))
        if not landed or landed[-1] - landed[0] < timedelta(WEEK):
            return None
        hours = {moment.replace(minute=0, second=0, microsecond=0) for moment in landed}
        if median(Counter(map(calendar.day_of, hours)).values()) <= MOST_PARTS:
            return None
        if not all(map(calendar.is_ordinary, days_between(calendar.day_of(landed[-1]), calendar.day_of(self.now)))):
            return None
        longest = max(later - earlier for earlier, later in pairwise(landed))
        pace = Pace(reaches, (self.now - landed[-1]) // HOUR, ceil(2 * longest / HOUR) + 1, "flow")
        return pace if pace.behind else None

    def pace_of_files(self, deadlines: bool = False) -> Pace | None:
        """For a source whose rows do not tell. None unless it has been regular. `deadlines` see to a missing file."""
        in_order = sorted(self.arrivals, key=lambda arrival: arrival.landed)
        changed = [*in_order[:1], *(after for before, after in pairwise(in_order) if after.content != before.content)]
        paces = []
        if not deadlines and (usual := self._usual_pause(in_order)):
            paces.append(self._pace_since(in_order[-1], 2 * usual + 1, "deliveries"))
        if (usual := self._usual_pause(changed)) and in_order[-1] is not changed[-1]:
            paces.append(self._pace_since(changed[-1], max(3 * usual, WEEK), "changes"))
        return max(filter(None, paces), key=lambda pace: pace.behind, default=None)

    def _usual_pause(self, arrivals: Sequence[Arrival]) -> int | None:
        """The longest, in days, if nearly all of the last pauses are alike. A weekend does not make one unlike."""
        days = sorted({self.calendar.day_of(arrival.landed) for arrival in arrivals if arrival.content})
        if len(days) < FEWEST_TO_BE_REGULAR:
            return None
        pauses = [max(self._age(earlier, later), 1) for earlier, later in pairwise(days[-REMEMBERED - 1 :])]
        alike = [pause for pause in pauses if abs(pause - median(pauses)) <= 2 + median(pauses) / WEEK]
        return max(alike) if len(alike) >= 0.8 * len(pauses) else None

    def _pace_since(self, last: Arrival, allowed: int, of: Literal["deliveries", "changes"]) -> Pace | None:
        day = self.calendar.day_of(last.landed)
        if self._age(day, self.first_load) > allowed:
            return None  # It had ended before the first load.
        return Pace(day, self._age(day, self.calendar.day_of(self.now)), allowed, of)

    def _allowed(self, advances: Sequence[Advance]) -> int:
        """How old its newest rows usually get before the next come. An outage sets no example."""
        ages = [self._age(before.reaches, after.on) for before, after in pairwise(advances)]
        usual = [age for age in ages if age <= 2 * median(ages) + 3]
        if len(usual) >= 3 and (advances[-1].on - advances[0].on).days >= WEEK:
            return max(usual) + max(usual) // WEEK
        days = sorted(self._days())[-REMEMBERED:]
        gaps = [self._age(earlier, later) for earlier, later in pairwise(days) if later <= advances[-1].reaches]
        lag = min(self._age(advances[-1].reaches, advances[-1].on), WEEK)
        return max([*usual, lag + int(median(gaps or [1]))]) + WEEK

    def _seldom_changes(self, newest: date) -> bool:
        days = {day for day in self._days() if day <= newest}
        if len(days) == 1:
            return (self.first_load - newest).days > WEEK
        recent = [day for day in days_between(newest - timedelta(2 * WEEK), newest) if day >= min(days)]
        return len(days.intersection(recent)) * 2 < sum(map(self.calendar.is_open, recent))

    def _advances(self) -> list[Advance]:
        today, reached = self.calendar.day_of(self.now), dict[date, date]()
        newest = date.min
        for arrival in sorted(self.arrivals, key=lambda arrival: arrival.landed):
            on = self.calendar.day_of(arrival.landed)
            # A row dated after its file landed is a mistake or a plan, unless the file's own time is what is wrong.
            limit = min(today, max(on, self.first_load))
            if (day := max((day for day in arrival.days if day <= limit), default=date.min)) > newest:
                reached[on] = newest = day
        return [Advance(on, day) for on, day in reached.items()]

    def _days(self) -> set[date]:
        return {day for arrival in self.arrivals for day in arrival.days}

    def _age(self, day: date, today: date) -> int:
        recent = days_between(max(day, today - timedelta(400)) + ONE_DAY, today)
        return (today - day).days - sum(not self.calendar.is_open(d) or self.calendar.is_holiday(d) for d in recent)


def _is_next_in_line(arrival: Arrival, last: Sequence[Arrival], is_snapshot: bool) -> bool:
    """It was sent as a new day's file, and not as a correction or a copy of one of the `last`."""
    named = days_in_names([arrival.path, *(file.path for file in last)])
    if arrival.path in named:
        return all(named.get(file.path, date.max) < named[arrival.path] for file in last)
    if is_snapshot:  # One that corrects the last has no day that the last did not have.
        return bool(set(arrival.days).difference(*(file.days for file in last)))
    is_a_copy = any(arrival.path == file.path or extends_name(arrival.path, file.path) for file in last)
    return not is_a_copy and any(arrival.content == file.content for file in last)
