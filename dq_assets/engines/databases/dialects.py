"""What each database spells in its own way. sqlglot translates the rest of the SQL that checks use."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import ClassVar
from zoneinfo import ZoneInfo

from dq_assets.core.errors import UsageError, suggest
from dq_assets.engines.databases.columns import DatabaseColumn


class Dialect:
    """Every argument and answer is SQL in the dialect, but for zones, whose names have no quotes in them."""

    name: ClassVar[str]
    """As sqlglot knows it."""
    has_nan: ClassVar[bool] = True
    is_a_number: ClassVar[str] = "{} <> cast('NaN' as float)"
    is_finite: ClassVar[str] = "1 = 1"
    """Of a time, where the driver would give infinity as a date."""
    instants: ClassVar[tuple[str, ...]] = ()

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


_NOT_AN_ABBREVIATION = {
    "CET": "Europe/Brussels",
    "MET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "WET": "Europe/Lisbon",
}
"""Postgres takes these for fixed offsets, with no summer time. The zone database makes each a link to that city."""


class Postgres(Dialect):
    name = "postgres"

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [
            "set transaction isolation level repeatable read, read only;"
            f" set local statement_timeout = {_ms(timeout)}; set local timezone = '{zone}';"
            " set local standard_conforming_strings = on; set local extra_float_digits = 1; set local jit = off;"
            " set local datestyle = iso;"
            " set local enable_nestloop = off"  # A table that was just loaded has no statistics, and looks empty.
        ]

    def hash(self, values: Sequence[str]) -> str:
        return f"hashtextextended(cast(row({', '.join(values)}) as text), 0)"

    def plain(self, value: str, column: DatabaseColumn) -> str:
        if column.declared == "MONEY":
            return f"cast({value} as numeric)"
        if column.type != "VARCHAR":
            return value
        as_text = f"cast({value} as text)"
        return f'{as_text} collate "default"' if "COLLATE" in column.declared else as_text

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        instant = f"timezone('{_NOT_AN_ABBREVIATION.get(stored_in, stored_in)}', {time})" if stored_in else time
        return f"timezone('{_NOT_AN_ABBREVIATION.get(zone, zone)}', {instant})"

    def time(self, moment: datetime) -> str:
        return f"{'timestamptz' if moment.tzinfo else 'timestamp'} '{moment.isoformat(' ')}'"


class DuckDB(Postgres):
    name = "duckdb"
    is_finite = "isfinite({})"

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return []

    def hash(self, values: Sequence[str]) -> str:
        return f"hash(hash({', '.join(values)}))"

    def plain(self, value: str, column: DatabaseColumn) -> str:
        return f'cast({value} as varchar) collate "binary"' if column.type == "VARCHAR" else value


class MySQL(Dialect):
    """Its sessions are in UTC, since a server need not know any zone by name."""

    name = "mysql"
    has_nan = False
    is_a_number = "{} is not null"
    instants = ("TIMESTAMP",)

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [
            f"set session max_execution_time = {_ms(timeout)}, lock_wait_timeout = {_ms(timeout) // 1000 + 1},"
            " sql_mode = 'ONLY_FULL_GROUP_BY', div_precision_increment = 12"
        ]

    def hash(self, values: Sequence[str]) -> str:
        row = f"cast(json_array({', '.join(values)}) as char)"
        return f"cast(conv(left(sha2({row}, 256), 15), 16, 10) as signed)"

    def plain(self, value: str, column: DatabaseColumn) -> str:
        return f"convert({value} using utf8mb4) collate utf8mb4_0900_bin" if column.type == "VARCHAR" else value

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        *changes, (_, first) = _offsets(stored_in or "UTC", zone)
        cases = " ".join(f"when {time} >= {self.time(since)} then {seconds}" for since, seconds in changes)
        return f"date_add({time}, interval {f'case {cases} else {first} end' if cases else first} second)"

    def time(self, moment: datetime) -> str:
        return super().time(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)


class Trino(Dialect):
    name = "trino"
    is_a_number = "not is_nan({})"

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [f"set session query_max_run_time = '{_ms(timeout)}ms'"]

    def hash(self, values: Sequence[str]) -> str:
        texts = ", ".join(f"format('%s', {value})" for value in values)
        return f"from_big_endian_64(xxhash64(to_utf8(json_format(cast(array[{texts}] as json))))) / 4294967296"

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        instant = f"with_timezone({time}, '{stored_in}')" if stored_in else time
        return f"cast(at_timezone({instant}, '{zone}') as timestamp(6))"


class Snowflake(Dialect):
    name = "snowflake"
    instants = ("TIMESTAMP_TZ", "TIMESTAMP_LTZ")

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [f"alter session set statement_timeout_in_seconds = {_ms(timeout) // 1000}, timezone = '{zone}'"]

    def hash(self, values: Sequence[str]) -> str:
        return f"hash({', '.join(values)})"

    def stored_name(self, name: str) -> str:
        return name.upper() if name.islower() else name

    def plain(self, value: str, column: DatabaseColumn) -> str:
        return f"collate({value}, '')" if column.type == "VARCHAR" else value

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        return f"convert_timezone({f'{stored_in!r}, ' if stored_in else ''}'{zone}', {time})"

    def time(self, moment: datetime) -> str:
        return f"cast('{moment.isoformat(' ')}' as {'timestamp_tz' if moment.tzinfo else 'timestamp_ntz'})"


class BigQuery(Dialect):
    name = "bigquery"
    is_a_number = "not is_nan({})"
    instants = ("TIMESTAMP",)

    def hash(self, values: Sequence[str]) -> str:
        return f"div(farm_fingerprint(to_json_string(struct({', '.join(values)}))), 1 << 32)"

    def plain(self, value: str, column: DatabaseColumn) -> str:
        return f"collate({value}, '')" if column.type == "VARCHAR" else value

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        return f"datetime({f'timestamp({time}, {stored_in!r})' if stored_in else time}, '{zone}')"

    def time(self, moment: datetime) -> str:
        return f"{'timestamp' if moment.tzinfo else 'datetime'} '{moment.isoformat(' ')}'"


class Databricks(Dialect):
    name = "databricks"
    instants = ("TIMESTAMP",)

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [f"set statement_timeout = {_ms(timeout) // 1000}", f"set time zone '{zone}'"]

    def hash(self, values: Sequence[str]) -> str:
        return f"shiftright(xxhash64(to_json(struct({', '.join(values)}))), 32)"

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        return f"convert_timezone('{stored_in}', '{zone}', {time})" if stored_in else time


DIALECTS: dict[str, Dialect] = {
    "postgresql": Postgres(),
    "duckdb": DuckDB(),
    "mysql": MySQL(),
    "trino": Trino(),
    "snowflake": Snowflake(),
    "bigquery": BigQuery(),
    "databricks": Databricks(),
}


def dialect_of(backend: str) -> Dialect:
    if backend not in DIALECTS:
        raise UsageError(f"dq cannot measure tables in {backend}. {suggest(backend, DIALECTS)}")
    return DIALECTS[backend]


def _ms(length: timedelta) -> int:
    return round(length.total_seconds() * 1000)


@cache
def _offsets(stored_in: str, zone: str) -> list[tuple[datetime, int]]:
    """Newest first: from which time on the first zone's clock, how many seconds ahead the second's is."""

    def ahead(time: datetime) -> int:
        there = time.replace(tzinfo=ZoneInfo(stored_in)).astimezone(ZoneInfo(zone))
        return round((there.replace(tzinfo=None) - time).total_seconds())

    def changes() -> Iterator[tuple[datetime, int]]:
        time, step = datetime(1990, 1, 1), timedelta(minutes=15)
        yield time, (last := ahead(time))
        while time.year < datetime.now().year + 2:
            if ahead(time + timedelta(5)) == last:
                time += timedelta(5)
                continue
            while ahead(time) == last:
                time += step
            yield time, (last := ahead(time))

    return list(changes())[::-1]
