"""Judge each day that a snapshot adds."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property
from statistics import median

from dq_assets.checks.base import Verdict
from dq_assets.checks.kinds.loss.source import SHRINKS
from dq_assets.checks.kinds.volume.bands import LEAST_WARN
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.by_day import ByDay
from dq_assets.checks.kinds.volume.day_judge import DayJudge
from dq_assets.checks.kinds.volume.judges import FEWEST_PEERS, Judged
from dq_assets.checks.kinds.volume.memory import Remembered

DENSE_OVER = 14
"""A snapshot's days are judged if half of the last so many have rows."""
STEADY = "steady"
"""In its memory: the last snapshot kept the rows of the one before."""


class BySnapshotDay(ByDay):
    """For a snapshot of all history: each day that it adds or revises. A sudden loss in an old day is for `loss`."""

    every_day_has_rows = False

    @cached_property
    def totals(self) -> dict[int, int]:
        """With the days that have left a window of a few days, which would otherwise have none to compare with."""
        if not self.context.memory:
            return self._present
        known = Remembered.read(self.context.memory)
        first = min((at for at in self._present if at >= known.counted_from), default=0)
        return {at: rows for at, rows in known.counts.get(TOTAL, {}).items() if at < first} | self._present

    @cached_property
    def _present(self) -> dict[int, int]:
        return {day.toordinal(): rows for day, rows in self.context.counts_with_quarantined().items() if day}

    def applies(self) -> bool:
        """Not to a list that has rows on few days, to one of open items, whose old days shrink, or to one of a day."""
        last, present = (self.finished or date.min).toordinal(), self._present
        newest = max((at for at in present if at <= last), default=0)
        recent = {at: rows for at, rows in present.items() if newest - DENSE_OVER < at <= newest}
        if not recent:
            return False
        # A few old rows do not make a list of a feed that has had many on each of its first days.
        is_busy = len(recent) >= FEWEST_PEERS and median(recent.values()) >= self.settings.min_rows
        if 2 * len(recent) < min(newest - min(recent if is_busy else present) + 1, DENSE_OVER):
            return False
        if not self._kept:
            return not self._served
        # One snapshot that has lost rows of its last days is more likely faulty than a list of open items.
        return self._is_steady or bool((self.context.memory or {}).get(STEADY))

    def verdict(self) -> Verdict:
        verdict = super().verdict()
        return replace(verdict, memory=verdict.memory and verdict.memory | {STEADY: self._is_steady})

    @cached_property
    def _served(self) -> dict[int, int]:
        served = self.context.served
        return {day.toordinal(): rows for day, rows in served.counts.items() if day} if served else {}

    @cached_property
    def _kept(self) -> list[float]:
        """What is left of each of the last three days being served."""
        present, before = self._present, self._served
        return [present.get(at, 0) / before[at] for at in sorted(before)[-3:] if at >= min(present)]

    @property
    def _is_steady(self) -> bool:
        return bool(self._kept) and median(self._kept) >= 1 - LEAST_WARN

    def with_its_new_days(self, verdict: Verdict) -> Verdict:
        """Where its days are not judged one by one, the verdict on the snapshot stands for the newest."""
        served = self.context.served.counts if self.context.served else {}
        new = frozenset(day for day in map(date.fromordinal, self._present) if served and day not in served)
        if verdict.judged_days:
            return replace(verdict, judged_days=verdict.judged_days | new)
        return replace(verdict, unjudged_days=verdict.unjudged_days | new)

    def _nothing_known(self, days: range) -> Remembered:
        """Days that are served as they stand only give the baseline."""
        served = self.context.served.counts if self.context.served else {}
        whole = (at for at in days if served.get(date.fromordinal(at), -1) == self.totals.get(at))
        return Remembered(days.start, max(whole, default=days.start - 1), {TOTAL: self.totals})

    def _revisited(self, judge: DayJudge, known: Remembered, last: int) -> list[Judged]:
        judged = list(map(judge.record, self._revised(judge, range(known.start, min(known.through + 1, last)))))
        if known.start <= last <= known.through:
            judged += judge.revisit(last, known.counts, newest=True)
        return judged

    def _revised(self, judge: DayJudge, among: range) -> Iterator[Judged]:
        """An older day may have been corrected, doubled or worn away. One that is still filling in is left."""
        first = min(self._present)  # A window of hours begins inside its first day.
        for day in sorted(day for day in self.context.days if day and day.toordinal() in among and self._served):
            at = day.toordinal()
            was, rows = self._served.get(at, 0), self.context.rows.counts.get(day, 0)
            wears_away = self._is_steady and at > first and (1 - SHRINKS) * was <= rows < was
            if judge.is_judged(at) and (rows > was or wears_away):
                count = judge.judge(TOTAL, at)
                is_moving_away = count.band and (count.rows > count.band.expected) == (rows > was)
                if (
                    count.band
                    and (not count.found or is_moving_away)
                    and judge.is_news(count, count.rows - (rows - was))
                ):
                    yield count

    def _counts_against_it(self, count: Judged) -> bool:
        """Unless its days are seen not to shrink as they age, its newest may well be the largest."""
        return self._is_steady or not (count.found and count.band and count.rows > count.band.expected)
