"""What the pipeline asks of an engine. All SQL is in DuckDB's dialect, whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from math import isfinite
from typing import TYPE_CHECKING, Any, TypeVar

from dq_assets.core.results import Cell, Sample
from dq_assets.core.sql import Sql, names, sql

if TYPE_CHECKING:
    import duckdb

Columns = dict[str, str]
"""Names, in order, with their types as DuckDB spells them."""

Files = Mapping[str, int]
"""All of a table's files, in order: the path of each, and its number of rows."""

Job = TypeVar("Job")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Written:
    path: str
    size: int
    rows: int


class Engine(ABC):
    """A "relation" is SQL that can follow `from`. Failures are raised as QueryError."""

    @abstractmethod
    def rows(self, query: Sql) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def columns(self, relation: Sql) -> Columns:
        """Its columns, with the types that they would be stored as. Reads no rows."""

    @abstractmethod
    def scan(self, paths: Sequence[str], columns: Columns) -> Sql:
        """Parquet files, at least one, as a relation."""

    @abstractmethod
    def write(self, jobs: Mapping[str, Sql]) -> Iterator[list[Written]]:
        """For each relation in turn, the Parquet files it was written to, whose paths begin with its key."""

    @abstractmethod
    def count_by(self, paths: Sequence[str], column: str) -> dict[str, dict[str, int]]:
        """For each file, the number of rows for each value of a column, as text; NULL is ""."""

    @abstractmethod
    def materialize(self, relation: Sql) -> Sql:
        """Compute a relation once, for use until the enclosing `scratch` ends."""

    @abstractmethod
    def apply(self, function: Callable[..., Any], inputs: Mapping[str, Sql], day_columns: Mapping[str, str]) -> Sql:
        """Call a pandas model; its result lasts as long as `materialize`'s.

        `day_columns` names the day column of each input that may be given to it a day at a time.
        """

    @abstractmethod
    def each(
        self, function: Callable[["duckdb.DuckDBPyConnection", Job], Answer], jobs: Sequence[Job]
    ) -> Iterator[Answer]:
        """Do independent jobs, each with a DuckDB connection in the project's time zone. Answers come in order."""

    @abstractmethod
    def scratch(self) -> AbstractContextManager[None]:
        """Drops, when it ends, whatever was kept within it."""

    @abstractmethod
    def digest(self, columns: Sequence[str]) -> Sql:
        """An aggregate that tells apart two sets of rows. Comparable only within one process."""

    def lasting_digest(self, columns: Sequence[str]) -> Sql:
        """A digest that can be stored, at some cost in speed: every engine, and later versions, give the same."""
        return sql("sum(md5_number_upper(cast(json_array({c}) as varchar)))", c=names(columns))

    def files_holding(self, files: Files, among: Set[str], key: Sequence[str], keys: Sql) -> Set[str]:
        """Those `among` a table's files that may hold a key of the relation `keys`: perhaps more, never fewer."""
        return among

    def repeated_hashes(self, files: Files, columns: Columns, key: Sequence[str]) -> Sql:
        """A query for the values of `hash(key)` that more than one row of the files has."""
        query = "select hash({k}) from {r} group by 1 having count(*) > 1"
        return sql(query, k=names(key), r=self.scan(list(files), columns))

    @abstractmethod
    def set_clock(self, now: datetime) -> None:
        """From here on `now()`, `current_date`, `business_day()` and their relatives give this moment."""

    def attach_storage(self, connect: Callable[["duckdb.DuckDBPyConnection"], None]) -> None:  # noqa: B027
        """`connect` teaches a DuckDB connection to read and write the warehouse's files."""

    def row(self, query: Sql) -> tuple[Any, ...]:
        [row] = self.rows(query)
        return row

    def sample(self, relation: Sql, limit: int = 10) -> Sample:
        columns = self.columns(relation)
        found = self.rows(sql("select * from {r} order by all limit {n}", r=relation, n=limit))
        return as_sample(list(columns), found)

    @abstractmethod
    def close(self) -> None: ...


def as_sample(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Sample:
    return tuple(dict(zip(columns, map(cell, row), strict=True)) for row in rows)


def cell(value: object) -> Cell:
    """A value as it can be stored in JSON and shown in a table."""
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and isfinite(value)):
        return value
    return (f"{value:f}" if isinstance(value, Decimal) else str(value))[:500]
