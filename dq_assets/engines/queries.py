"""Running a query, which is all that a check asks of an engine. SQL is in DuckDB's dialect, whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from math import isfinite
from typing import Any

from dq_assets.core.results import Cell, Sample
from dq_assets.core.sql import Sql, names, sql

Columns = dict[str, str]
"""Names, in order, with their types as DuckDB spells them."""


class QueryRunner(ABC):
    """A "relation" is SQL that can follow `from`. Failures are raised as QueryError."""

    @abstractmethod
    def rows(self, query: Sql) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def columns(self, relation: Sql) -> Columns:
        """Its columns, with the types that they would be stored as. Reads no rows."""

    @abstractmethod
    def materialize(self, relation: Sql) -> Sql:
        """Compute a relation once, for use until the enclosing `scratch` ends."""

    @abstractmethod
    def scratch(self) -> AbstractContextManager[None]:
        """Drops, when it ends, whatever was kept within it."""

    @abstractmethod
    def digest(self, columns: Sequence[str]) -> Sql:
        """An aggregate that tells apart two sets of rows. Comparable only within one process."""

    def lasting_digest(self, columns: Sequence[str]) -> Sql:
        """A digest that can be stored, at some cost in speed: every engine, and later versions, give the same."""
        return sql("sum(md5_number_upper(cast(json_array({c}) as varchar)))", c=names(columns))

    def row(self, query: Sql) -> tuple[Any, ...]:
        [row] = self.rows(query)
        return row

    def sample(self, relation: Sql, limit: int = 10) -> Sample:
        columns = self.columns(relation)
        found = self.rows(sql("select * from {r} order by all limit {n}", r=relation, n=limit))
        return as_sample(list(columns), found)


def as_sample(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Sample:
    return tuple(dict(zip(columns, map(cell, row), strict=True)) for row in rows)


def cell(value: object) -> Cell:
    """A value as it can be stored in JSON and shown in a table."""
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and isfinite(value)):
        return value
    return (f"{value:f}" if isinstance(value, Decimal) else str(value))[:500]
