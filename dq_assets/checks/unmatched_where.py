"""A blocking check whose `where` matches no row guards nothing. After a few such nights, its owner is told."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby

from dq_assets.checks.base import Check, Declared, Verdict
from dq_assets.checks.context import CheckContext
from dq_assets.core.results import Finding, Outcome
from dq_assets.core.sql import day_in, sql

NIGHTS = 3
LOOKED_BACK = timedelta(days=90)


def watched(check: Check, context: CheckContext, verdict: Verdict, nights: list[str]) -> tuple[Verdict, list[str]]:
    """`nights` are the last few business days, in a row, on which rows were written and none matched."""
    if not isinstance(check, Declared) or not check.where or check.on_fail in ("warn", "report"):
        return verdict, []
    if not verdict.skipped:
        return verdict, []
    if any(context.rows.counts.get(day) for day in context.days):
        if context.engine.rows(sql("select 1 from {r} limit 1", r=check.in_scope(context.written(), context.engine))):
            return verdict, []
        nights = sorted({*nights, context.business_day.isoformat()})[-NIGHTS:]
    if len(nights) < NIGHTS or _is_rare(check, context):
        return verdict, nights
    message = f"its `where` has matched no row on {NIGHTS} nights in a row, so it guards nothing"
    remedy = "Correct the `where`, or the values that it should match. If no such rows are expected, release it"
    return replace(verdict, findings=(Finding(Outcome.WARN, message, value="unmatched"),), remedy=remedy), nights


def _is_rare(check: Declared, context: CheckContext) -> bool:
    """It has gone about as long without a match before."""
    newest = max(filter(None, context.rows.counts), default=date.max)
    days = sorted(day for day in context.rows.counts if day and newest - day <= LOOKED_BACK)
    matching = check.in_scope(context.rows.on(days), context.engine)
    query = sql("select distinct {d} from {r}", d=day_in(context.day_column), r=matching)
    matched = {day for (day,) in context.engine.rows(query)}
    *earlier, current = [len(list(run)) for hit, run in groupby(days, matched.__contains__) if not hit] or [0]
    return current <= 2 * max(earlier, default=0) and bool(matched)
