"""Whether a file that lands on its own day holds the whole of that day, or only what has happened so far."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from enum import Enum, auto
from statistics import median, median_low

from dq_assets.core.calendar import ONE_DAY, Calendar, days_between
from dq_assets.core.deliveries import PULLED, Arrival

DAYS_LEARNED_FROM = 7
MOST_PARTS = 4
"""A feed that delivers more often than this in one day is flowing, and its last hours come after midnight."""
LATE_SHARE = 0.1
"""A day was whole if later files add no more than this. It is less than the least loss that `volume` warns of."""
LEEWAY = timedelta(hours=2)
"""How far from its usual hours a file may land and still be the usual one."""
NOON, EVENING = 12, 16
"""In hours. With no history, a day that is short and is sent before the evening is taken to be still going on."""


class Habit(Enum):
    SAME_DAY = auto()
    """A day comes whole, before its midnight."""
    GROWS = auto()
    """A day begins to come before its midnight, and more follows."""
    AFTERWARDS = auto()
    """Nothing of a day comes before it has ended."""


class SendingHabit:
    """Learned from how the days before were delivered, so that it needs no setting."""

    def __init__(self, arrivals: Sequence[Arrival], calendar: Calendar, files: int = 1, stated: bool = False) -> None:
        """`files` make one delivery. `stated` means that `lag: 0` says that a day is due on that day."""
        self.calendar, self.files, self.stated = calendar, files, stated
        self._by_day: dict[date, list[Arrival]] = defaultdict(list)
        self._habits: dict[date, Habit | None] = {}
        contents = {""}  # A look at a watched table has no content, and is not a delivery.
        for arrival in sorted(arrivals, key=lambda arrival: arrival.landed):
            # A pull takes a table as it stands at that moment, and no sender has said that its day is over.
            if arrival.content not in contents and not arrival.path.startswith(PULLED):
                contents.add(arrival.content)
                for day in arrival.rows or arrival.days:
                    self._by_day[day].append(arrival)

    def sent_on_the_day(self, day: date) -> datetime | None:
        """When the day was delivered, if that was before its midnight and no more is to be expected."""
        parts = self._landed_on(day)
        if len(parts) < self.files:
            return None
        habit = self.before(day)
        if habit is Habit.GROWS or (habit is not Habit.SAME_DAY and not self._looks_whole(day, parts, habit)):
            return None
        return parts[self.files - 1].landed

    def is_whole(self, day: date) -> bool:
        """It was sent on the day, in as many parts as usual, or with as many rows."""
        if not self.sent_on_the_day(day):
            return False
        parts = self._landed_on(day)
        usual = [len(self._landed_on(then)) for then in self._days_before(day) if self.of(then) is Habit.SAME_DAY]
        return len(parts) >= median_low(usual or [1]) or self._has_usual_rows(day, parts)

    def came_early(self, day: date) -> bool:
        """A sender of mornings has sent it after its noon. If midnight brings no more, that was its file."""
        return self.before(day) is Habit.AFTERWARDS and any(
            self._hour(part.landed) >= NOON and max(part.rows, key=part.rows.__getitem__, default=None) == day
            for part in self._landed_on(day)
        )

    def has_only_begun(self, day: date) -> bool:
        """All that has come of it is its first rows, in the file of the day before."""
        arrivals = self._by_day.get(day, ())
        return bool(arrivals) and all(self._is_yesterdays(arrival, day) for arrival in arrivals)

    def _is_yesterdays(self, arrival: Arrival, day: date) -> bool:
        is_early = self.calendar.day_of(arrival.landed) == day and self._hour(arrival.landed) < NOON
        return is_early and 2 * arrival.rows.get(day, 0) < arrival.rows.get(day - ONE_DAY, 0)

    def is_still_growing(self, day: date, now: datetime) -> bool:
        """Days usually get more rows after their midnight, and it is too early to give up on this one."""
        if self._first_after(day) or any(self._first_after(day, of=later) for later in self._by_day if later > day):
            return False
        grown = {then: self._first_after(then) for then in self._days_before(day) if self.of(then) is Habit.GROWS}
        waits = [landed - self.calendar.start_of(then) for then, landed in grown.items() if landed]
        if self.before(day) is not Habit.GROWS or 2 * len(waits) <= len(grown):
            return False
        return now < self.calendar.start_of(day) + max(waits) + LEEWAY

    def before(self, day: date) -> Habit | None:
        """How most of the last days came. None if they do not show it, as when they came in one file of history."""
        habits = Counter(map(self.of, self._days_before(day)))
        if habits[Habit.SAME_DAY] > habits[Habit.GROWS]:
            return Habit.SAME_DAY
        if habits[Habit.GROWS]:
            return Habit.GROWS
        return Habit.AFTERWARDS if habits[Habit.AFTERWARDS] > 1 else None

    def of(self, day: date) -> Habit | None:
        """How one day came."""
        if day not in self._habits:
            self._habits[day] = self._habit_of(day)
        return self._habits[day]

    def _habit_of(self, day: date) -> Habit | None:
        counted = [arrival for arrival in self._by_day.get(day, ()) if arrival.rows]
        parts = [arrival for arrival in self._landed_on(day) if arrival.rows]
        later = [arrival for arrival in counted if self.calendar.day_of(arrival.landed) > day]
        if not parts:
            on_the_morrow = later and self.calendar.day_of(later[0].landed) == day + ONE_DAY
            return Habit.AFTERWARDS if on_the_morrow else None
        if len(parts) > max(MOST_PARTS, self.files + 1):
            return Habit.GROWS
        if not later:
            return Habit.SAME_DAY
        sent, following = sum(part.rows[day] for part in parts), later[0].rows[day]
        if following <= LATE_SHARE * sent:
            return Habit.SAME_DAY
        # As many rows again are either the same rows, in a file that reaches back, or the day's second half.
        as_many = any(abs(following - rows) <= LATE_SHARE * rows for rows in (sent, parts[-1].rows[day]))
        reaches_back = later[0].rows.get(day - ONE_DAY, 0) > following / 2
        repeats = as_many and (reaches_back or self._hour(parts[-1].landed) >= EVENING)
        return Habit.SAME_DAY if repeats else Habit.GROWS

    def _looks_whole(self, day: date, parts: Sequence[Arrival], habit: Habit | None) -> bool:
        """For a feed that is not known to send a day on that day."""
        if self.stated:
            return True
        if len(parts) > max(MOST_PARTS, self.files):
            return False
        if self._hour(parts[0].landed) < NOON and parts[0] in self._by_day.get(day - ONE_DAY, ())[:1]:
            return False  # Yesterday's file, with today's first rows.
        if self._has_usual_rows(day, parts):
            return True
        # A first load that is made in the afternoon may hold a day that is still going on.
        earlier = [self._by_day[then][0].landed for then in self._days_before(day)[:1]]
        follows_another = any(self.calendar.day_of(landed) < day or self._hour(landed) < NOON for landed in earlier)
        return habit is None and follows_another and self._hour(parts[0].landed) >= EVENING

    def _has_usual_rows(self, day: date, parts: Sequence[Arrival]) -> bool:
        earlier = [self._rows_sent(then) for then in self._days_before(day)]
        rows = sum(sorted(part.rows.get(day, 0) for part in parts)[-self.files :])
        return bool(earlier and rows) and rows >= (1 - LATE_SHARE) * median(earlier)

    def _rows_sent(self, day: date) -> int:
        """Files of one date are its parts. Those of a later date may repeat them."""
        rows = Counter[date]()
        for arrival in self._by_day[day]:
            rows[self.calendar.day_of(arrival.landed)] += arrival.rows.get(day, 0)
        return max(rows.values())

    def _first_after(self, day: date, of: date | None = None) -> datetime | None:
        """When rows of this day, or of another, first landed once this day had ended."""
        landed = (arrival.landed for arrival in self._by_day.get(of or day, ()))
        return next((moment for moment in landed if self.calendar.day_of(moment) > day), None)

    def _landed_on(self, day: date) -> list[Arrival]:
        return [arrival for arrival in self._by_day.get(day, ()) if self.calendar.day_of(arrival.landed) == day]

    def _days_before(self, day: date) -> list[date]:
        """The latest that have rows, newest first."""
        recent = (day - n * ONE_DAY for n in range(1, 3 * DAYS_LEARNED_FROM))
        return [then for then in recent if then in self._by_day][:DAYS_LEARNED_FROM]

    def _hour(self, moment: datetime) -> int:
        return moment.astimezone(self.calendar.zone).hour


FURTHEST_AHEAD = timedelta(days=4)
"""The next working day, after a long weekend."""
LONGEST_SPAN = timedelta(days=7)
"""A file of more days than this is one of bookings, whose later days are still filling."""


class SentAhead:
    """Files that come before the days that they hold, as tomorrow's prices do.

    Each day of such a file counts as landing when that day begins. It is judged when the file comes.
    """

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
