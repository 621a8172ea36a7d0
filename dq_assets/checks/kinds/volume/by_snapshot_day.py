"""Judge each day that a snapshot adds."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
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

    def applies(self) -> bool:
        """Not to a list that has rows on few days, nor to one of open items, whose old days shrink."""
        served, last = self.context.served, (self.finished or date.min).toordinal()
        newest = max((at for at in self.totals if at <= last), default=0)
        recent = [at for at in range(newest - DENSE_OVER + 1, newest + 1) if at >= min(self.totals, default=0)]
        if not newest or 2 * len(self.totals.keys() & recent) < len(recent):
            return False
        before = {day.toordinal(): rows for day, rows in served.counts.items() if day} if served else {}
        kept = [self.totals.get(at, 0) / before[at] for at in sorted(before)[-3:]]
        return not kept or median(kept) >= 1 - LEAST_WARN

    def large_days(self) -> frozenset[date]:
        """In a window of a few days, which is too short to compare them, a short day shows in the total."""
        served = self.context.served.counts if self.context.served else {}
        days = frozenset(map(date.fromordinal, self.totals))
        return days if len(days) <= FEWEST_PEERS + 1 and not days.issuperset(served) else frozenset()

    def with_its_new_days(self, verdict: Verdict) -> Verdict:
        """Where its days are not judged one by one, the verdict on the snapshot stands for the newest."""
        served = self.context.served.counts if self.context.served else {}
        new = frozenset(day for day in map(date.fromordinal, self.totals) if served and day not in served)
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
