"""Served days whose rows must be sorted and judged again, because another table changed or the clock moved."""

from collections.abc import Collection, Iterable
from datetime import datetime

from dq_assets.checks.context import CheckContext
from dq_assets.core.days import Day
from dq_assets.core.errors import QueryError
from dq_assets.core.names import DAY
from dq_assets.core.sql import Sql, day_in, join, name, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import BadSql, Query, expression
from dq_assets.pipeline.builders.build import Build
from dq_assets.project.clock_use import clock_sql


def days_to_revisit(build: Build, deleted_when: str | None = None) -> set[Day]:
    plan = build.plan
    if plan.from_scratch or plan.edited or not (plan.table.quarantines or plan.clock):
        return set()
    served = build.served_context()
    able = (check for check in plan.table.quarantines if served.unavailable.keys().isdisjoint(check.tables()))
    days = {day for check in able for day in check.revisits(served)}
    days |= _days_aged(build, served, deleted_when)
    if plan.served.provenance.shortcuts is None:  # Release 1.0 built it.
        from dq_assets.pipeline.builders.upgrade import days_with_nan

        days |= days_with_nan(served)
    return days


def _days_aged(build: Build, served: CheckContext, deleted_when: str | None) -> set[Day]:
    """Those on which a check, or a source's `deleted_when`, now says something else of a row."""
    plan = build.plan
    if not plan.clock or not plan.clock_moved(plan.table.clock):
        return set()
    then, days = plan.served.provenance.clock, set[Day]()
    rows = served.with_quarantined(set(served.counts_with_quarantined()))
    for text in clock_sql(plan.table.checks):
        days |= _days_that_moved(build.engine, text, rows, served.day_column, then, plan.clock)
    for text in clock_sql(deleted_when):
        days |= _days_that_moved(build.engine, text, build.input(plan.table.inputs[0]).all(), DAY, then, plan.clock)
    return days


def _days_that_moved(
    engine: Engine, text: str, rows: Sql, day_column: str | None, then: datetime | None, now: datetime
) -> set[Day]:
    """Reads only the columns that the expression names. It leaves the engine's clock at `now`.

    If it is not known when they were last read, that is every day.
    A query gives no days, and nor does an expression about some other table: their checks run every time.
    """
    try:
        value = expression(text)
    except BadSql:
        return set()
    if then is None:
        return {day for (day,) in engine.rows(sql("select distinct {d} from {r}", d=day_in(day_column), r=rows))}
    columns = _named_in(text, engine.columns(rows))
    each_row = sql("(select {c} from {r})", c=join([*_day_and(value, day_column), *columns]), r=rows)
    digest = engine.digest(["dq_value", *(f"dq_{n}" for n in range(len(columns)))])
    for query in (
        sql("select dq_day, {digest} from {r} group by 1", digest=digest, r=each_row),
        sql(
            "select {c} from {r} group by 1", c=join(_day_and(sql("cast({v} as varchar)", v=value), day_column)), r=rows
        ),
    ):
        try:
            engine.set_clock(then)
            before = set(engine.rows(query))
            engine.set_clock(now)
            return {day for day, _ in before.symmetric_difference(engine.rows(query))}
        except QueryError:
            engine.set_clock(now)  # The second query is for an aggregate, such as a metric.
    return set()


def _day_and(value: Sql, day_column: str | None) -> Iterable[Sql]:
    return sql("{d} as dq_day", d=day_in(day_column)), sql("{v} as dq_value", v=value)


def _named_in(text: str, columns: Collection[str]) -> list[Sql]:
    """With these in the digest, one row that starts to pass cannot cancel another that stops."""
    nodes = Query.parse(f"select (\n{text}\n)").nodes
    words = {word.lower() for node in nodes for word in node.get("column_names", ())}
    named = [column for column in columns if column.lower() in words]
    return [sql("{c} as {n}", c=name(column), n=name(f"dq_{n}")) for n, column in enumerate(named)]
