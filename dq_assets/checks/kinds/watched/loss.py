"""Watched table: the days that it had when it was last accepted are still there."""

from dataclasses import replace
from typing import Any

from dq_assets.checks.base import Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.loss import LossCheck
from dq_assets.checks.kinds.loss.causes import shrunk
from dq_assets.checks.kinds.loss.window import left_the_window
from dq_assets.core import phrases
from dq_assets.core.results import Numbers


class WatchedLoss(LossCheck):
    guarantee = "No day that the table had has vanished or lost most of its rows."
    plain_failure = "Figures that were there before have gone"

    def judge(self, context: CheckContext) -> Verdict:
        memory: dict[str, Any] = {**(context.memory or {}), "day": context.business_day.isoformat()}
        if not context.measured.observed or not (before := context.measured.observed.counts):
            return replace(Verdict.skip("no rows have been seen before"), memory=memory)
        after = context.rows.counts
        days = shrunk(before, after, by_day=bool(context.day_column))
        if rolled := days and left_the_window(before, after, days, context.business_day, self._days_passed(context)):
            days, memory["rolls"] = days - rolled, True
        changes = {day: f"{before[day]:,} rows to {after.get(day, 0):,}" for day in sorted(days, key=str)}
        rows_before, rows = sum(before.values()), sum(after.values())
        if not context.day_column or not rows:
            message = f"the table has gone from {rows_before:,} rows to {rows:,}"
        else:
            listed = phrases.some(
                [f"{day or 'no day'} from {change}" for day, change in changes.items()], separator=", "
            )
            message = f"{len(days):,} of {phrases.count(len(before), 'day')} lost most or all of their rows: {listed}"
        return Verdict(
            tuple(block(message, day, value=change) for day, change in changes.items()),
            f"{phrases.count(rows_before, 'row')} before, {rows:,} now; no day is lost",
            numbers=Numbers(rows, rows_before),
            remedy="Have the table's owner load them again. If it drains by design: `loss: {on_fail: report}`",
            memory=memory,
        )
