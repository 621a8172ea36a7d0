"""Silver source, by event time: rows reach the last day due."""

from datetime import timedelta

from dq_assets.checks.arrival import lateness, minutes_late
from dq_assets.checks.base import Check, Verdict, block
from dq_assets.checks.schema import replace_or_reject
from dq_assets.checks.subject import Subject
from dq_assets.core import phrases
from dq_assets.core.deadlines import Arrives
from dq_assets.core.results import Finding, Numbers, Outcome
from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import name, sql


class Freshness(Check):
    kind = "freshness"
    yields_to_corrections = True

    name: str = "freshness"
    arrives: Arrives | None
    event_time: str | None

    def is_due(self, subject: Subject) -> bool:
        return True

    def judge(self, subject: Subject) -> Verdict:
        if self.event_time is None:
            return Verdict.skip("the source has no `event_time`")
        if undated := subject.rows.counts.get(None, 0):
            files = [load.path for load in reversed(subject.loads) if load.reading.undated]
            message = f"{phrases.count(undated, 'row')} with no {self.event_time}, from {phrases.some(files)}"
            sample = subject.engine.sample(subject.rows.on([None]))
            remedy = replace_or_reject(files[0]) if files else ""
            finding = block(message, value=f"{undated} {fingerprint(sample)}")
            return Verdict((finding,), failed_records=undated, sample=sample, remedy=remedy)
        failure = Outcome.WARN if self.arrives and self.arrives.optional else Outcome.BLOCK
        counts = subject.counts_with_quarantined()
        today = subject.calendar.day_of(subject.now)
        newest = max((day for day in counts if day and day <= today), default=None)
        if newest is None:
            message = "every row is dated in the future" if counts else "the table has no rows"
            return Verdict((Finding(failure, message, today),))
        if self.arrives is None:
            return Verdict.skip(f"the source has no `arrives`; its rows reach {newest}")
        if self.arrives.every:
            return self._all_day(subject, self.arrives, self.arrives.every, self.event_time)
        if (due := subject.progress.due) is None:
            return Verdict.skip(f"no open day is due; its rows reach {newest}")
        numbers = Numbers(max((due - newest).days, 0), 0, high=0)
        if newest < due:
            return Verdict(
                (Finding(failure, f"rows reach {newest}, and {due} is due", due, value=str(newest)),), numbers=numbers
            )
        return Verdict(summary=f"rows reach {newest}; {due} is due", numbers=numbers)

    def _all_day(self, subject: Subject, arrives: Arrives, every: timedelta, event_time: str) -> Verdict:
        today = subject.calendar.day_of(subject.now)
        days = sorted(day for day in subject.counts_with_quarantined() if day and day <= today)[-2:]
        query = "select max(cast({t} as timestamptz)) from {r} where {t} <= {now}"
        (newest,) = subject.engine.row(
            sql(query, t=name(event_time), r=subject.with_quarantined(set(days)), now=subject.now)
        )
        if newest is None:
            return Verdict((block("every row is dated in the future", today),))
        late = subject.now - subject.calendar.open_time_after(newest, every)
        message = (
            f"the newest event is {phrases.duration(subject.now - newest)} old; expected {phrases.duration(every)}"
        )
        if (outcome := lateness(arrives, late)) is Outcome.NOTE:
            return Verdict(summary=message, numbers=minutes_late(arrives, late))
        return Verdict(
            (Finding(outcome, message, today, value=newest.isoformat()),), numbers=minutes_late(arrives, late)
        )
