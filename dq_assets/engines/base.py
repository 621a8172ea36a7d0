"""What building a table asks of an engine, besides running queries: Parquet files, pandas and the clock."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

from dq_assets.core.sql import Sql, sql
from dq_assets.engines.queries import Columns, QueryRunner
from dq_assets.engines.types import Written

if TYPE_CHECKING:
    import duckdb


Files = Mapping[str, int]
"""All of a table's files, in order: the path of each, and its number of rows."""

Job = TypeVar("Job")
Answer = TypeVar("Answer")


class Engine(QueryRunner):
    is_embedded = True
    """It is DuckDB in this process, so it can write to this machine's disk, and a small file costs it little."""
    zone: ZoneInfo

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
    def apply(self, function: Callable[..., Any], inputs: Mapping[str, Sql], day_columns: Mapping[str, str]) -> Sql:
        """Call a pandas model; its result lasts as long as `materialize`'s.

        `day_columns` names the day column of each input that may be given to it a day at a time.
        """

    @abstractmethod
    def each(
        self, function: Callable[["duckdb.DuckDBPyConnection", Job], Answer], jobs: Sequence[Job]
    ) -> Iterator[Answer]:
        """Do independent jobs, each with a DuckDB connection in the project's time zone. Answers come in order."""

    def files_holding(self, files: Files, among: Set[str], key: Sequence[str], keys: Sql) -> Set[str]:
        """Those `among` a table's files that may hold a key of the relation `keys`: perhaps more, never fewer."""
        return among

    def repeated_hashes(self, files: Files, columns: Columns, key: Sequence[str]) -> Sql:
        """A query for the values of `any_hash(key)` that more than one row of the files has."""
        return self.scanned_repeated_hashes(files, columns, key)

    def scanned_repeated_hashes(self, files: Files, columns: Columns, key: Sequence[str]) -> Sql:
        """The same, from the files themselves, whatever index the engine has."""
        query = "select {h} from {r} group by 1 having count(*) > 1"
        return sql(query, h=self.any_hash(key), r=self.scan(list(files), columns))

    @abstractmethod
    def set_clock(self, now: datetime) -> None:
        """From here on `now()`, `current_date`, `business_day()` and their relatives give this moment."""

    def attach_storage(self, connect: Callable[["duckdb.DuckDBPyConnection"], None]) -> None:
        """`connect` teaches a DuckDB connection to read and write the warehouse's files."""

    @abstractmethod
    def close(self) -> None: ...
