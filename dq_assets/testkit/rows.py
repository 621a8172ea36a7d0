"""A few rows held in memory, which a model or a check can read as if they were a table."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, empty, join, name, names, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.evaluate import evaluate
from dq_assets.project.tables import Model
from dq_assets.relations.base import QueryRelation, Relation
from dq_assets.testkit.values import as_sql

MOST_ROWS = 2_000

Row = Mapping[str, Any]


class TooManyRows(DqError):
    """A model made more of its few rows than a test can look at."""


@dataclass(frozen=True)
class Rows:
    columns: Columns
    records: tuple[Row, ...] = ()
    """A column that a record lacks is NULL."""

    @classmethod
    def fetch(cls, engine: Engine, relation: Sql, columns: Columns) -> "Rows":
        found = engine.rows(sql("select {c} from {r} limit {n}", c=names(columns), r=relation, n=MOST_ROWS + 1))
        if len(found) > MOST_ROWS:
            raise TooManyRows(f"it gives more than the {MOST_ROWS:,} rows that a test may have")
        return cls(columns, tuple(dict(zip(columns, row, strict=True)) for row in found))

    def __len__(self) -> int:
        return len(self.records)

    def having(self, records: Iterable[Row]) -> "Rows":
        return Rows(self.columns, tuple(records))

    def spelled(self, column: str | None) -> str | None:
        """The column that SQL would take that name for."""
        return next((own for own in self.columns if column and own.lower() == column.lower()), None)

    def values(self, column: str | None) -> list[Any]:
        own = self.spelled(column)
        return [record.get(own) if own else None for record in self.records]

    def on(self, day_column: str | None, days: Iterable[date | None]) -> "Rows":
        wanted = set(days)
        return self.having(r for r, day in zip(self.records, self.values(day_column), strict=True) if day in wanted)

    @cached_property
    def relation(self) -> Sql:
        if not self.records:
            return empty(self.columns)
        rows = (join(as_sql(record.get(c), kind) for c, kind in self.columns.items()) for record in self.records)
        return sql(
            "(select {typed} from (values {rows}) as dq_given({names}))",
            typed=join(sql("cast({c} as {t}) as {c}", c=name(c), t=Sql(kind)) for c, kind in self.columns.items()),
            rows=join(sql("({row})", row=row) for row in rows),
            names=names(self.columns),
        )

    def contents(self, engine: Engine, day_column: str | None) -> Relation:
        counts = dict(Counter(self.values(day_column)))
        return QueryRelation(engine, self.relation, self.spelled(day_column), self.columns, counts)


def run_model(model: Model, engine: Engine, tables: Mapping[TableName, Rows], known: Columns | None = None) -> Rows:
    """What the model's code gives, before any check has seen it."""
    with engine.scratch():
        output = evaluate(model, engine, [{table: tables[table].relation for table in model.inputs}], known)
        return Rows.fetch(engine, output.relations[0], output.columns)
