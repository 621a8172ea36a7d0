"""What a database spells in its own way. sqlglot translates the rest of the SQL that checks use."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import ClassVar

from dq_assets.engines.databases.columns import DatabaseColumn


class Dialect:
    """Every argument and answer is SQL in the dialect, but for zones, whose names have no quotes in them."""

    name: ClassVar[str]
    """As sqlglot knows it."""
    has_nan: ClassVar[bool] = True
    decimals_have_nan: ClassVar[bool] = False
    is_a_number: ClassVar[str] = "{} <> cast('NaN' as float)"
    is_finite: ClassVar[str] = "1 = 1"
    """Of a time, where the driver would give infinity as a date."""
    instants: ClassVar[tuple[str, ...]] = ()
    duckdb_reads_its_text: ClassVar[bool] = False
    """A sample can be fetched as text, which is quicker than through the driver's values."""
    schemas_are_databases: ClassVar[bool] = False
    """So only the one that the URL names is searched for tables."""
    has_materialized_views: ClassVar[bool] = False
    partitions: ClassVar[str] = ""
    """A query for the schema and name of each table that is only a part of another."""

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        """What starts each transaction."""
        return []

    def hash(self, values: Sequence[str]) -> str:
        """An integer that tells NULL from any value. It is of 32 bits where a sum of larger ones would overflow."""
        raise NotImplementedError

    def stored_name(self, name: str) -> str:
        """Of a name as a user or SQLAlchemy gives it."""
        return name

    def is_instant(self, declared: str) -> bool:
        """Of a type of time that SQLAlchemy takes to have no zone."""
        return declared.partition("(")[0] in self.instants

    def plain(self, value: str, column: DatabaseColumn) -> str:
        """So that text is equal only to the same characters."""
        return value

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        """What a clock in `zone` read. `stored_in` is None for an instant."""
        raise NotImplementedError

    def time(self, moment: datetime) -> str:
        return f"timestamp '{moment.isoformat(' ')}'"


def milliseconds(length: timedelta) -> int:
    return round(length.total_seconds() * 1000)
