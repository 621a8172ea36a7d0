"""MySQL, which dq only reads."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from dq_assets.adapters import Adapter
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.dialect import Dialect, milliseconds


class MySQL(Dialect):
    """Its sessions are in UTC, since a server need not know any zone by name."""

    name = "mysql"
    has_nan = False
    schemas_are_databases = True
    is_a_number = "{} is not null"
    instants = ("TIMESTAMP",)

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        limit = milliseconds(timeout)
        return [
            f"set session max_execution_time = {limit}, lock_wait_timeout = {limit // 1000 + 1},"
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


class MySQLAdapter(Adapter):
    dialect = MySQL()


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
