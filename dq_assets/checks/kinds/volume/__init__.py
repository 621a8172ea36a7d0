"""Silver source: each finished day, in total and per segment, is near the same weekday of recent weeks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.backtest import Backtest
from dq_assets.checks.base import Check, LoadedAs, Verdict
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.volume.backtest import replay_days, replay_deliveries
from dq_assets.checks.kinds.volume.bands import VolumeSettings
from dq_assets.checks.kinds.volume.baselines import LOOKBACK, SPREAD_OVER, TOTAL, DayOutcome
from dq_assets.checks.kinds.volume.judges import DayJudge, DeliveryCount, DeliveryJudge, Judged, history, identity
from dq_assets.checks.kinds.volume.memory import Remembered, count_segments
from dq_assets.core import phrases
from dq_assets.core.deliveries import Load
from dq_assets.core.results import CheckResult, Finding, Outcome

SEGMENT_DAYS = 7 * LOOKBACK + SPREAD_OVER
"""How far back segments are counted. Older days are judged in total only."""
ALARMS = (DayOutcome.WARNED, DayOutcome.BLOCKED)


class Volume(Check):
    kind = "volume"
    guarantee = "Each finished day has about as many rows as the same weekday of recent weeks."
    plain_failure = "The number of rows is far from the usual"
    has_baseline = True
    has_own_settings = True
    judges_completeness = True
    by_segment = True
    about_history = True

    name: str = "volume"
    settings: VolumeSettings
    load: LoadedAs
    dated: bool
    parts: int = 1
    """Of a snapshot. Baselines start afresh when it changes."""

    @property
    def by_day(self) -> bool:
        return self.dated and not self.load.whole_table

    def segments(self) -> Iterable[str]:
        return self.settings.by

    def is_due(self, context: CheckContext) -> bool:
        return True

    def judge(self, context: CheckContext) -> Verdict:
        return self._days(context) if self.by_day else self._deliveries(context)

    def edit_to_allow(self, results: Sequence[CheckResult]) -> str:
        gaps = [
            abs(r.numbers.value / r.numbers.expected - 1) for r in results if r.numbers.value and r.numbers.expected
        ]
        if len(gaps) < len(results):
            return super().edit_to_allow(results)
        wider = 5 * (int(max(gaps) * 100) // 5 + 1)  # The next multiple of 5% beyond the widest gap.
        limits = f"block: {wider}%" if results[-1].blocks else f"warn: {wider}%, block: {2 * wider}%"
        return f"set `volume: {{{limits}}}`; or, if this is the usual level now, release it with --new-normal"

    def backtest(self, context: CheckContext) -> Backtest:
        if self.by_day:
            return replay_days(self.name, self.settings, context)
        return replay_deliveries(self.name, self.settings, self.load.whole_table, context)

    def _days(self, context: CheckContext) -> Verdict:
        if (finished := context.watermarks.finished) is None:
            return Verdict.skip("no day is finished yet")
        last = finished.toordinal()
        totals = {day.toordinal(): rows for day, rows in context.counts_with_quarantined().items() if day}
        days = history(totals, last)
        known = Remembered.read(context.memory) if context.memory else Remembered(days.start, days.start - 1)
        if last < known.start:
            return Verdict.skip("no day with rows is finished yet")
        window = range(min(last, known.through if context.memory else last) - SEGMENT_DAYS, last + 1)
        counts = {TOTAL: totals} | known.segments_now(context, self.settings.by, totals, window)
        excused = context.watermarks.excused
        judge = DayJudge.over(counts, self.settings, context.calendar, excused, known.marks, context.new_normals)

        judged: list[Judged] = []
        touched = {day.toordinal() for day in context.days if day} | {last}
        if old := sorted(at for at in touched if known.start <= at <= min(known.through, last)):
            before = known.counts_before(context, old)
            judged += [one for at in old for one in judge.revisit(at, before, newest=at == last)]
        judged += judge.replay(range(known.through + 1, last + 1))
        memory = Remembered(known.start, last, counts, judge.baselines.marks).write(last - SEGMENT_DAYS)

        def finding(one: Judged) -> Finding:
            day = date.fromordinal(one.at)
            return Finding(one.outcome, f"{phrases.scope(one.segment, day)}: {one}", day, one.segment, str(one.rows))

        compared, unjudged = _days_of(judged, lambda one: date.fromordinal(one.at))
        totals_judged = [one for one in judged if one.segment == TOTAL]
        headline = totals_judged[-1] if totals_judged else None
        if judge.is_judged(last) and (headline is None or headline.at != last):
            headline = judge.judge(TOTAL, last)
        if headline is None:
            why = "went without its delivery" if finished in excused else "is closed"
            verdict = Verdict(_findings(judged, finding), f"{finished} {why}", skipped=True)
        else:
            verdict = _verdict(judged, headline, finding)
        return replace(verdict, memory=memory, judged_days=compared, unjudged_days=unjudged)

    def _deliveries(self, context: CheckContext) -> Verdict:
        if not context.loads:
            return Verdict.skip("nothing has been delivered")
        snapshot, calendar = self.load.whole_table, context.calendar
        newest = _as_one(context.active_loads) if snapshot and context.active_loads else context.loads[-1]
        earlier = [load for load in context.loads if load.rank != newest.rank]
        memory = context.memory or {"through": -1, "tallies": []}
        known = {
            tally["place"]: DeliveryCount(tally["place"], tally["rows"], tally["marks"]) for tally in memory["tallies"]
        }
        standing = {newest.rank} if snapshot else {load.rank for load in context.active_loads}
        # A delivery that was replaced before it got through the gate is neither judged nor part of a baseline.
        loads = [
            load
            for load in (*earlier, newest)
            if load.rank in known
            or load is newest
            or (load.rank in standing and load.rank > memory["through"])
            or (context.memory is None and self.parts == 1 and calendar.day_of(load.landed) <= context.business_day)
        ]
        tallies = [known.get(load.rank) or DeliveryCount(load.rank, {TOTAL: load.stats.rows}, {}) for load in loads]
        if snapshot and self.settings.by and newest.rank not in known:
            rows = context.with_quarantined(set(context.counts_with_quarantined()))
            tallies[-1].rows.update(count_segments(context.engine, rows, self.settings.by).get(None, {}))
        judge = DeliveryJudge.over(tallies, self.settings, snapshot, context.new_normals)

        judged: list[Judged] = []
        for at, load in enumerate(loads):
            is_news = load is newest and calendar.day_of(load.landed) > context.business_day
            if load.rank not in known or (is_news and DayOutcome.WARNED in tallies[at].marks.values()):
                verdicts = judge.delivery(at)
                tallies[at] = replace(tallies[at], marks={one.segment: one.mark for one in verdicts if one.mark})
                judged += verdicts if load.rank in standing else []

        def finding(one: Judged) -> Finding:
            load = loads[one.at]
            day = None if snapshot else calendar.business_day(load.landed)  # A snapshot is never mere history.
            message = f"{one.segment} in {load.path}: {one}" if one.segment else f"{load.path}: {one}"
            return Finding(one.outcome, message, day, one.segment, identity(load.rank))

        kept = [
            {"place": tally.rank, "rows": tally.rows, "marks": tally.marks}
            for tally in tallies[-(SPREAD_OVER + LOOKBACK) :]
        ]
        memory = {"through": max(load.rank for load in context.loads), "tallies": kept}
        compared, unjudged = _days_of(judged, lambda one: calendar.business_day(loads[one.at].landed))
        verdict = _verdict(judged, judge.judge(TOTAL, len(loads) - 1), finding)
        return replace(verdict, memory=memory, judged_days=compared, unjudged_days=unjudged)


def _days_of(judged: Sequence[Judged], day_of: Callable[[Judged], date]) -> tuple[frozenset[date], frozenset[date]]:
    """The days whose total was compared with a baseline, and those that had too little to be compared with."""
    totals = [one for one in judged if one.segment == TOTAL]
    compared = frozenset(day_of(one) for one in totals if one.outcome is not Outcome.SKIP)
    return compared, frozenset(map(day_of, totals)) - compared


def _as_one(parts: Sequence[Load]) -> Load:
    last = max(parts, key=lambda part: part.rank)
    rows = sum(part.stats.rows for part in parts)
    return replace(last, path=" and ".join(part.path for part in parts), stats=replace(last.stats, rows=rows))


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
    worst = max((one for one in judged if one.mark in ALARMS), key=lambda one: one.gravity, default=None)
    return Verdict(
        findings,
        summary,
        skipped=not findings and headline.outcome is not Outcome.PASS,
        numbers=worst.numbers_as_told if worst else headline.numbers,
        overall=headline.numbers if worst else None,
        remedy="Deliver it again, complete",
    )
