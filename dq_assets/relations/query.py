"""A relation that is any SQL: a table in a database, rows written out as VALUES, or no rows at all."""

from collections.abc import Iterable

from dq_assets.core.days import Day
from dq_assets.core.sql import Sql, day_in, one_of, sql, where
from dq_assets.engines.queries import Columns, QueryRunner
from dq_assets.relations.base import Relation


class QueryRelation(Relation):
    def __init__(
        self,
        engine: QueryRunner,
        rows: Sql,
        day_column: str | None = None,
        columns: Columns | None = None,
        counts: dict[Day, int] | None = None,
    ) -> None:
        """`columns` and `counts` are asked of the engine unless they are given."""
        self._engine, self._rows, self._day_column = engine, rows, day_column
        self._columns, self._counts = columns, counts

    @property
    def engine(self) -> QueryRunner:
        return self._engine

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            self._columns = self.engine.columns(self._rows)
        return self._columns

    @property
    def day_column(self) -> str | None:
        return self._day_column

    @property
    def counts(self) -> dict[Day, int]:
        if self._counts is None:
            query = sql("select {d}, count(*) from {r} group by 1", d=day_in(self.day_column), r=self._rows)
            self._counts = dict(self.engine.rows(query))
        return self._counts

    def all(self) -> Sql:
        return self._rows

    def on(self, days: Iterable[Day]) -> Sql:
        wanted = set(days)
        if wanted >= self.counts.keys():
            return self._rows
        return where(self._rows, one_of(day_in(self.day_column), sorted(wanted, key=str)))
