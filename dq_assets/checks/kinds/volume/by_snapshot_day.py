"""Judge each day that a snapshot adds."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property
from statistics import median

from dq_assets.checks.base import Verdict
from dq_assets.checks.kinds.volume.bands import LEAST_WARN
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.by_day import ByDay
from dq_assets.checks.kinds.volume.day_judge import DayJudge
from dq_assets.checks.kinds.volume.judges import FEWEST_PEERS, Judged
from dq_assets.checks.kinds.volume.memory import Remembered

DENSE_OVER = 14
"""A snapshot's days are judged if half of the last so many have rows."""


class BySnapshotDay(ByDay):
    """For a snapshot of all history: each day that it adds. What its old days lose is for `loss`."""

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
        served, last, present = self.context.served, (self.finished or date.min).toordinal(), self._present
        newest = max((at for at in present if at <= last), default=0)
        recent = {at: rows for at, rows in present.items() if newest - DENSE_OVER < at <= newest}
        if not recent:
            return False
        # A few old rows do not make a list of a feed that has had many on each of its first days.
        is_busy = len(recent) >= FEWEST_PEERS and median(recent.values()) >= self.settings.min_rows
        if 2 * len(recent) < min(newest - min(recent if is_busy else present) + 1, DENSE_OVER):
            return False
        before = {day.toordinal(): rows for day, rows in served.counts.items() if day} if served else {}
        kept = [present.get(at, 0) / before[at] for at in sorted(before)[-3:] if at >= min(present)]
        return median(kept) >= 1 - LEAST_WARN if kept else not before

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
        judged = [judge.record(one) for one in self._grown(judge, range(known.start, min(known.through + 1, last)))]
        if known.start <= last <= known.through:
            judged += judge.revisit(last, known.counts, newest=True)
        return judged

    def _grown(self, judge: DayJudge, among: range) -> Iterator[Judged]:
        """An older day that has grown may have been corrected, or doubled. One that is still filling in is left."""
        served = self.context.served.counts if self.context.served else {}
        for day in sorted(day for day in self.context.days if day and day.toordinal() in among and served):
            at = day.toordinal()
            if judge.is_judged(at) and self.context.rows.counts.get(day, 0) > (1 + LEAST_WARN) * served.get(day, 0):
                one = judge.judge(TOTAL, at)
                if one.band and (not one.found or one.rows > one.band.expected):
                    yield one

    def _counts_against_it(self, one: Judged) -> bool:
        """One snapshot does not show whether its days shrink as they age, so its newest may well be the largest."""
        return bool(self.context.served) or not (one.found and one.band and one.rows > one.band.expected)
