"""Two tables' totals side by side, by day and group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from typing import Any

from dq_assets.checks.rows_by_day import RowsByDay
from dq_assets.core.days import Day
from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, join, name, sql, where
from dq_assets.relations.base import Relation
from dq_assets.relations.keys import as_key

Amount = int | float | Decimal | None

ROUNDING = 1e-9
MOST_FETCHED = 500_000


def total_of(measure: str, rows: Relation) -> Sql:
    """A measure that is not an aggregate already is summed."""
    amount = name(measure) if rows.has([measure]) and rows.engine.is_remote else rows.engine.expression(measure)
    per_row = rows.has([measure]) or rows.engine.is_of_one_row(measure, rows.columns)
    return sql("sum({a})", a=amount) if per_row else amount


@dataclass(frozen=True)
class Side:
    timeline: RowsByDay
    groups: Sequence[str]
    total: Sql
    condition: Sql | None = None

    def fetch(self, days: Collection[Day]) -> dict[tuple[Day, tuple[str | None, ...]], Amount]:
        keys = [self.timeline.day, *map(name, self.groups)]
        query = sql(
            "select {keys}, {total} from {rows} group by {positions} limit {most}",
            keys=join(keys),
            total=self.total,
            rows=where(self.timeline.on(days), self.condition),
            positions=join(range(1, len(keys) + 1)),
            most=MOST_FETCHED + 1,
        )
        found = self.timeline.rows.engine.rows(query)
        if len(found) > MOST_FETCHED:
            raise QueryError(
                f"`by` gives over {MOST_FETCHED:,} totals to bring from a database. Choose coarser columns"
            )
        return {(day, tuple(map(as_key, group))): total for day, *group, total in found}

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


class FetchedComparison(Comparison):
    """For a table that is in a database. Each side is summed where it is, and only the totals meet."""

    def __init__(self, ours: Side, theirs: Side, days: Collection[Day]) -> None:
        here, there = ours.fetch(days), theirs.fetch(days)
        self._fetched = [
            Pair(key[0], key[1], here.get(key), there.get(key), key in here, key in there) for key in here | there
        ]

    def unequal(self) -> list[Pair]:
        return [pair for pair in self._fetched if pair.gap]

    def by_day(self) -> dict[Day, tuple[int, Amount, Amount]]:
        found: dict[Day, tuple[int, Amount, Amount]] = {}
        for pair in self._fetched:
            groups, ours, theirs = found.get(pair.day, (0, None, None))
            found[pair.day] = groups + 1, _plus(ours, pair.ours), _plus(theirs, pair.theirs)
        return found


def compare(ours: Side, theirs: Side, days: Collection[Day]) -> Comparison:
    remote = ours.timeline.rows.engine.is_remote or theirs.timeline.rows.engine.is_remote
    return (FetchedComparison if remote else Comparison)(ours, theirs, days)


def _plus(total: Any, amount: Any) -> Any:
    return total if amount is None else amount if total is None else total + amount
