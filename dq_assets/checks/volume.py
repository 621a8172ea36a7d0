"""Silver source: each finished day, in total and per segment, is near the same weekday of recent weeks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import date

from dq_assets.checks.bands import VolumeSettings
from dq_assets.checks.base import Check, Verdict
from dq_assets.checks.baselines import LOOKBACK, SPREAD_OVER, TOTAL, Mark
from dq_assets.checks.counts import Judged
from dq_assets.checks.subject import Subject
from dq_assets.checks.volume_days import DayJudge, history
from dq_assets.checks.volume_deliveries import DeliveryJudge, Tally, identity
from dq_assets.checks.volume_memory import Remembered, count_segments
from dq_assets.core import phrases
from dq_assets.core.deliveries import Load
from dq_assets.core.results import Finding, Outcome

__all__ = ["Volume", "VolumeSettings"]

SEGMENT_DAYS = 7 * LOOKBACK + SPREAD_OVER
"""How far back segments are counted. Older days are judged in total only."""


class Volume(Check):
    kind = "volume"
    about_history = True

    name: str = "volume"
    settings: VolumeSettings
    load: str
    dated: bool
    parts: int = 1
    """Of a snapshot. Baselines start afresh when it changes."""

    @property
    def by_day(self) -> bool:
        return self.dated and self.load != "snapshot"

    def segments(self) -> Iterable[str]:
        return self.settings.by

    def is_due(self, subject: Subject) -> bool:
        return True

    def judge(self, subject: Subject) -> Verdict:
        return self._days(subject) if self.by_day else self._deliveries(subject)

    def _days(self, subject: Subject) -> Verdict:
        if (finished := subject.progress.finished) is None:
            return Verdict.skip("no day is finished yet")
        last = finished.toordinal()
        totals = {day.toordinal(): rows for day, rows in subject.counts_with_quarantined().items() if day}
        days = history(totals, last)
        known = Remembered.read(subject.memory) if subject.memory else Remembered(days.start, days.start - 1)
        if last < known.start:
            return Verdict.skip("no day with rows is finished yet")
        window = range(min(last, known.through if subject.memory else last) - SEGMENT_DAYS, last + 1)
        counts = {TOTAL: totals} | known.segments_now(subject, self.settings.by, totals, window)
        excused = subject.progress.excused
        judge = DayJudge.over(counts, self.settings, subject.calendar, excused, known.marks, subject.new_normals)

        judged: list[Judged] = []
        touched = {day.toordinal() for day in subject.days if day} | {last}
        if old := sorted(at for at in touched if known.start <= at <= min(known.through, last)):
            before = known.counts_before(subject, old)
            judged += [one for at in old for one in judge.revisit(at, before, newest=at == last)]
        judged += judge.replay(range(known.through + 1, last + 1))
        memory = Remembered(known.start, last, counts, judge.baselines.marks).write(last - SEGMENT_DAYS)

        def finding(one: Judged) -> Finding:
            day = date.fromordinal(one.at)
            return Finding(one.outcome, f"{phrases.place(one.segment, day)}: {one}", day, one.segment, str(one.rows))

        totals_judged = [one for one in judged if one.segment == TOTAL]
        headline = totals_judged[-1] if totals_judged else None
        if judge.is_judged(last) and (headline is None or headline.at != last):
            headline = judge.judge(TOTAL, last)
        if headline is None:
            why = "went without its delivery" if finished in excused else "is closed"
            return Verdict(_findings(judged, finding), f"{finished} {why}", skipped=True, memory=memory)
        return replace(_verdict(judged, headline, finding), memory=memory)

    def _deliveries(self, subject: Subject) -> Verdict:
        if not subject.loads:
            return Verdict.skip("nothing has been delivered")
        snapshot, calendar = self.load == "snapshot", subject.calendar
        newest = _as_one(subject.counting) if snapshot and subject.counting else subject.loads[-1]
        earlier = [load for load in subject.loads if load.place != newest.place]
        memory = subject.memory or {"through": -1, "tallies": []}
        known = {tally["place"]: Tally(**tally) for tally in memory["tallies"]}
        standing = {newest.place} if snapshot else {load.place for load in subject.counting}
        # A delivery that was replaced before it got through the gate is neither judged nor part of a baseline.
        loads = [
            load
            for load in (*earlier, newest)
            if load.place in known
            or load is newest
            or (load.place in standing and load.place > memory["through"])
            or (subject.memory is None and self.parts == 1 and calendar.day_of(load.landed) <= subject.business_day)
        ]
        tallies = [known.get(load.place) or Tally(load.place, {TOTAL: load.reading.rows}, {}) for load in loads]
        if snapshot and self.settings.by and newest.place not in known:
            rows = subject.with_quarantined(set(subject.counts_with_quarantined()))
            tallies[-1].rows.update(count_segments(subject.engine, rows, self.settings.by).get(None, {}))
        judge = DeliveryJudge.over(tallies, self.settings, snapshot, subject.new_normals)

        judged: list[Judged] = []
        for at, load in enumerate(loads):
            is_news = load is newest and calendar.day_of(load.landed) > subject.business_day
            if load.place not in known or (is_news and Mark.WARNED in tallies[at].marks.values()):
                verdicts = judge.delivery(at)
                tallies[at] = replace(tallies[at], marks={one.segment: one.mark for one in verdicts if one.mark})
                judged += verdicts if load.place in standing else []

        def finding(one: Judged) -> Finding:
            load = loads[one.at]
            day = None if snapshot else calendar.business_day(load.landed)  # A snapshot is never mere history.
            message = f"{one.segment} in {load.path}: {one}" if one.segment else f"{load.path}: {one}"
            return Finding(one.outcome, message, day, one.segment, identity(load.place))

        kept = [asdict(tally) for tally in tallies[-(SPREAD_OVER + LOOKBACK) :]]
        memory = {"through": max(load.place for load in subject.loads), "tallies": kept}
        return replace(_verdict(judged, judge.judge(TOTAL, len(loads) - 1), finding), memory=memory)


def _as_one(parts: Sequence[Load]) -> Load:
    last = max(parts, key=lambda part: part.place)
    rows = sum(part.reading.rows for part in parts)
    return replace(last, path=" and ".join(part.path for part in parts), reading=replace(last.reading, rows=rows))


def _findings(judged: Sequence[Judged], finding: Callable[[Judged], Finding]) -> tuple[Finding, ...]:
    return tuple(map(finding, sorted((one for one in judged if one.found), key=lambda one: one.gravity, reverse=True)))


def _verdict(judged: Sequence[Judged], headline: Judged, finding: Callable[[Judged], Finding]) -> Verdict:
    """`headline` is the newest total, which is shown even when it is not due to be judged."""
    summary = finding(headline).message
    if headline.found:
        summary += "; it has been through the gate, and has not moved since"
    elif headline.band and headline.outcome is Outcome.PASS:
        summary += f"; {headline.band.sight}"
    findings = _findings(judged, finding)
    return Verdict(
        findings,
        summary,
        skipped=not findings and headline.outcome is not Outcome.PASS,
        numbers=headline.numbers,
        remedy="Deliver it again, complete",
    )
