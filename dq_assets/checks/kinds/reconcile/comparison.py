"""Two tables' totals side by side, by day and group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite

from dq_assets.checks.timeline import Timeline
from dq_assets.core.days import Day
from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, empty, join, name, sql, where
from dq_assets.engines.dialect import expression
from dq_assets.engines.queries import QueryRunner
from dq_assets.relations.base import Relation

Amount = int | float | Decimal | None

ROUNDING = 1e-9


def binds(engine: QueryRunner, columns: dict[str, str], condition: Sql) -> bool:
    """Whether it can filter rows that have these columns."""
    try:
        engine.columns(where(empty(columns), condition))
    except QueryError:
        return False
    return True


def total_of(measure: str, rows: Relation) -> Sql:
    """A measure that is not an aggregate already is summed."""
    amount = expression(measure)
    per_row = rows.has([measure]) or binds(rows.engine, rows.columns, sql("{a} is null", a=amount))
    return sql("sum({a})", a=amount) if per_row else amount


@dataclass(frozen=True)
class Side:
    timeline: Timeline
    groups: Sequence[str]
    total: Sql
    condition: Sql | None = None

    def totals(self, days: Collection[Day], ours: bool) -> Sql:
        keys = [sql("cast({c} as varchar) as {n}", c=name(c), n=name(f"dq_{n}")) for n, c in enumerate(self.groups)]
        return sql(
            "select {day} as dq_day, {keys}, {ours} as dq_ours, {theirs} as dq_theirs from {rows} group by {positions}",
            day=self.timeline.day,
            keys=join([*keys, sql("{side} as dq_side", side=1 if ours else 2)]),
            ours=self.total if ours else None,
            theirs=None if ours else self.total,
            rows=where(self.timeline.on(days), self.condition),
            positions=join(range(1, len(keys) + 2)),
        )


@dataclass(frozen=True)
class Pair:
    day: Day
    group: tuple[str | None, ...]
    ours: Amount
    theirs: Amount
    in_ours: bool = True
    in_theirs: bool = True

    @property
    def gap(self) -> float:
        """As a share of theirs; infinite where there is nothing to divide or to compare."""
        if self.ours is None or self.theirs is None or not (isfinite(self.ours) and isfinite(self.theirs)):
            return float("inf")
        if isinstance(self.ours, float) or isinstance(self.theirs, float):
            difference = abs(float(self.ours) - float(self.theirs))
            if difference <= ROUNDING * max(abs(float(self.theirs)), 1):
                return 0
        else:
            difference = abs(float(self.ours - self.theirs))
        return difference / abs(float(self.theirs)) if self.theirs else float("inf") if difference else 0


class Comparison:
    """Only the groups that differ leave the engine, so a group may be as fine as one order."""

    def __init__(self, ours: Side, theirs: Side, days: Collection[Day]) -> None:
        self._engine = ours.timeline.rows.engine
        keys = join(name(f"dq_{key}") for key in ["day", *range(len(ours.groups))])
        query = (
            "(select {keys}, max(dq_ours) as dq_ours, max(dq_theirs) as dq_theirs, sum(dq_side) as dq_sides"
            " from ({ours} union all {theirs}) group by {keys})"
        )
        self._pairs = self._engine.materialize(
            sql(query, keys=keys, ours=ours.totals(days, ours=True), theirs=theirs.totals(days, ours=False))
        )

    def unequal(self) -> list[Pair]:
        query = (
            "select * from {p} where not coalesce(dq_ours = dq_theirs and abs(cast(dq_ours as double)) < 1e308, false)"
        )
        return [
            Pair(day, tuple(group), ours, theirs, sides != 2, sides != 1)
            for day, *group, ours, theirs, sides in self._engine.rows(sql(query, p=self._pairs))
        ]

    def by_day(self) -> dict[Day, tuple[int, Amount, Amount]]:
        """The number of groups, and the sum of each side."""
        query = "select dq_day, count(*), sum(dq_ours), sum(dq_theirs) from {p} group by 1"
        return {
            day: (groups, ours, theirs) for day, groups, ours, theirs in self._engine.rows(sql(query, p=self._pairs))
        }
