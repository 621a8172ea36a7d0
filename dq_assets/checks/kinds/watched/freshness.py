"""Watched table: its rows reach the day that is due. Nobody knows when they were written, only that they are there."""

from dq_assets.checks.base import Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.arrival import BEHIND, lateness, minutes_late
from dq_assets.checks.kinds.freshness import Freshness
from dq_assets.core import phrases
from dq_assets.core.deadlines import Arrives, Deadline
from dq_assets.core.results import Finding, Numbers, Outcome
from dq_assets.core.sql import sql

LOAD_IT = "Have the table's owner load it"


class WatchedFreshness(Freshness):
    allows_null: bool = False

    def judge(self, context: CheckContext) -> Verdict:
        if self.event_time is None or context.source.standing is None:
            return Verdict.skip("the table has no `event_time`")
        counts, today = context.rows.counts, context.calendar.day_of(context.now)
        if (undated := counts.get(None, 0)) and not self.allows_null:
            empty = context.rows.on([None])
            (nulls,) = context.engine.row(sql("select count(*) from {r}", r=empty))
            faults = {
                f"with no {self.event_time}": nulls,
                f"whose {self.event_time} is out of range: infinite, or not in the years 1 to 9999": undated - nulls,
            }
            message = " and ".join(f"{phrases.count(rows, 'row')} {fault}" for fault, rows in faults.items() if rows)
            return Verdict(
                (block(message, value=undated),), failed_records=undated, sample=context.engine.sample(empty)
            )
        newest = max((day for day in counts if day and day <= today), default=None)
        reach = (
            f"its rows reach {newest}" if newest else "every row is dated in the future" if counts else "it has no rows"
        )
        if self.arrives and (unmet := context.source.standing.unmet):
            findings = tuple(self._unmet(context, self.arrives, deadline, reach) for deadline in unmet)
            numbers = minutes_late(self.arrives, context.now - unmet[0].at)
            waits = not self.arrives.optional and not self.arrives.every  # Nothing awaits a stream's next row.
            return Verdict(findings, numbers=numbers, waits=waits, remedy=LOAD_IT)
        if newest is None:
            return Verdict((block(reach, today),), remedy=LOAD_IT)
        if pace := context.source.standing.pace:
            message = f"{reach}, {phrases.count(pace.age, 'day')} ago; up to {pace.allowed} is usual"
            behind = (Finding(Outcome.WARN, message, value=f"{BEHIND} {newest}"),) if pace.behind else ()
            remedy = f"{LOAD_IT}, or say when it is due with `arrives`. If it has ended, release it"
            return Verdict(behind, message, numbers=Numbers(pace.age, high=pace.allowed), remedy=remedy)
        if not self.arrives:
            return Verdict.skip(f"the table has no `arrives`; {reach}")
        return Verdict(summary=f"{reach}, and nothing is overdue", numbers=Numbers(0, 0))

    def _unmet(self, context: CheckContext, arrives: Arrives, deadline: Deadline, reach: str) -> Finding:
        late, due = context.now - deadline.at, f"{deadline.at.astimezone(context.calendar.zone):%Y-%m-%d %H:%M}"
        wanted = "a newer row" if arrives.every else str(deadline.day)
        when = (
            f"was due by {due} and is {phrases.duration(late)} late"
            if context.now > deadline.at
            else f"is due by {due}"
        )
        return Finding(lateness(arrives, late), f"{wanted} {when}; {reach}", deadline.day)
