"""Volume by day: the calendar's part in it, and which days a run judges. Pure."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from dq_assets.checks.bands import LEAST_NEAR_HOLIDAYS, LEAST_WARN, VolumeSettings
from dq_assets.checks.baselines import Baselines, Counts, DayOutcome
from dq_assets.checks.counts import FEWEST_PEERS, CountJudge, Judged
from dq_assets.core import phrases
from dq_assets.core.calendar import ONE_DAY, Calendar
from dq_assets.core.decisions import ReleasedFinding

LONGEST_HISTORY = 3660
"""In days. A stray row from 1970 does not make every day since then an empty one."""


@dataclass
class DayJudge(CountJudge):
    calendar: Calendar
    excused: Collection[date]

    @classmethod
    def over(
        cls,
        counts: Counts,
        settings: VolumeSettings,
        calendar: Calendar,
        excused: Collection[date] = (),
        marks: dict[tuple[str, int], DayOutcome] | None = None,
        new_normals: Sequence[ReleasedFinding] = (),
    ) -> "DayJudge":
        @cache
        def is_ordinary(at: int) -> bool:
            day = date.fromordinal(at)
            unsettled = settings.learned and _near_holidays(calendar, day)
            return calendar.is_ordinary(day) and day not in excused and not unsettled

        restarts = [(accepted.segment, accepted.day.toordinal()) for accepted in new_normals if accepted.day]
        baselines = Baselines(counts, 7, settings.learned, is_ordinary, marks or {}, restarts)
        return cls(settings, baselines, calendar, excused)

    def is_judged(self, at: int) -> bool:
        day = date.fromordinal(at)
        return self.calendar.is_open(day) and day not in self.excused

    def replay(self, days: Iterable[int]) -> Iterator[Judged]:
        """Judge each day as if for the first time."""
        for at in filter(self.is_judged, days):
            yield from (self.record(self.judge(segment, at)) for segment in self.segments(at))

    def revisit(self, at: int, before: Counts, newest: bool) -> Iterator[Judged]:
        """A day that has been through the gate is left alone, unless it has moved or its warning is still news."""
        for segment in self.segments(at) if self.is_judged(at) else ():
            was, rows = before.get(segment, {}).get(at, 0), self.baselines.rows(segment, at)
            still_warns = newest and self.baselines.marks.get((segment, at)) is DayOutcome.WARNED
            if rows != was or still_warns:
                judged = self.judge(segment, at)
                allowed = judged.band.warn.loss if judged.band else LEAST_WARN
                if still_warns or not rows or abs(rows - was) > allowed * was:
                    yield self.record(judged)

    def lately(self, segment: str, at: int) -> list[int]:
        # Working days say nothing of whether a segment trades at the weekend.
        recent = self.baselines.of(segment, at, step=1) if date.fromordinal(at).weekday() < 5 else []
        return recent if len(recent) >= FEWEST_PEERS else []

    def swing_expected(self, at: int) -> str:
        occasion = self.calendar.occasion(date.fromordinal(at))
        return f"no band applies on {occasion}" if occasion else ""

    def least_losses(self, at: int) -> tuple[float, float]:
        if _near_holidays(self.calendar, date.fromordinal(at)):
            return LEAST_NEAR_HOLIDAYS, LEAST_NEAR_HOLIDAYS
        return super().least_losses(at)

    def too_few(self, peers: int, at: int) -> str:
        weekday = f"earlier {date.fromordinal(at):%A}"
        return f"{phrases.count(peers, weekday)} to compare with, too few for a band"


def history(totals: Iterable[int], finished: int) -> range:
    """The days from the first with rows to the last that is finished."""
    return range(min((at for at in totals if at > finished - LONGEST_HISTORY), default=finished), finished + 1)


def _near_holidays(calendar: Calendar, day: date) -> bool:
    year_end = (day.month, day.day) >= (12, 24) or (day.month, day.day) <= (1, 2)
    return year_end or calendar.is_holiday(day - ONE_DAY) or calendar.is_holiday(day + ONE_DAY)
