"""Compare two relations day by day. Only a count and a digest for each day leave the engine."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from dq_assets.checks.row_checks import steady
from dq_assets.core import phrases, quoting
from dq_assets.core.days import Day
from dq_assets.core.results import Sample
from dq_assets.core.sql import Sql, day_in, join, name, names, one_of, sql, union, where
from dq_assets.engines.queries import Columns, QueryRunner
from dq_assets.engines.types import FLOATS

Counts = Mapping[Day, tuple[int, int]]
"""For each day that differs: the rows that were found, and the rows that there should be."""

DECIMALS = 6
"""A sum of floats that should be 0 comes out as 1e-12 in one order and as 0 in another."""
ROWS_SHOWN = 5
"""Of those that are missing, and again of those that should not be there."""


@dataclass(frozen=True)
class Sides:
    engine: QueryRunner
    found: Sql
    expected: Sql
    columns: Columns
    day_column: str | None
    is_computed: bool = False
    """Its floats come from arithmetic. Otherwise they were only copied, and every digit must agree."""

    def differing_days(self) -> Counts:
        """Floats are summed in no fixed order. They differ only if they do both before and after rounding."""
        if not self.is_computed:
            return self._differing(names(self.columns))
        differing = self._differing(steady(self.columns))
        if not differing or not set(FLOATS) & set(self.columns.values()):
            return differing
        rounded = join(
            sql("try_cast(round({c}, {n}) as float) as {c}", c=name(c), n=DECIMALS) if kind in FLOATS else name(c)
            for c, kind in self.columns.items()
        )
        return self.on(differing)._differing(rounded)

    def on(self, days: Collection[Day]) -> "Sides":
        if not self.day_column:
            return self
        condition = one_of(name(self.day_column), sorted(days, key=str))
        return replace(self, found=where(self.found, condition), expected=where(self.expected, condition))

    def sample(self, differing: Counts) -> Sample:
        """Some rows of the newest day that differs, with what is wrong with each. Sensitive values are hidden."""
        sides, rows = self.on([max(differing, key=lambda day: (day is not None, day))]), Sample()
        for fault, faulty in sides._faulty_rows().items():
            rows += self.engine.sample(sql("(select {f} as dq_fault, * from {r})", f=fault, r=faulty), ROWS_SHOWN)
        return quoting.current().sample(rows)

    def keys(self, key: Sequence[str]) -> Sql:
        """Of the rows that differ."""
        return self.engine.materialize(union(self._faulty_rows().values(), key))

    def _faulty_rows(self) -> dict[str, Sql]:
        query, columns = "(select {c} from {a} except all select {c} from {b})", names(self.columns)
        return {
            "missing": sql(query, c=columns, a=self.expected, b=self.found),
            "wrong": sql(query, c=columns, a=self.found, b=self.expected),
        }

    def _differing(self, values: Sql) -> Counts:
        query = "select dq_day, count(*), {digest} from (select {day} as dq_day, {values} from {rows}) group by 1"
        digest, day = self.engine.digest(list(self.columns)), day_in(self.day_column)
        found, expected = (
            {row[0]: row[1:] for row in self.engine.rows(sql(query, digest=digest, day=day, values=values, rows=rows))}
            for rows in (self.found, self.expected)
        )
        days = (day for day in found.keys() | expected.keys() if found.get(day) != expected.get(day))
        return {day: (found.get(day, (0,))[0], expected.get(day, (0,))[0]) for day in days}


def describe(differing: Counts) -> str:
    """`2025-06-02 has 58 rows, and should have 60; ...`, newest first."""

    def of_day(day: Day) -> str:
        found, expected = differing[day]
        what = f"{day or 'it'} has {phrases.count(found, 'row')}"
        return f"{what}, with other values" if found == expected else f"{what}, and should have {expected:,}"

    return phrases.some([of_day(day) for day in sorted(differing, key=str, reverse=True)])
