"""Snowflake, which dq only reads."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dq_assets.adapters import Adapter
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.dialect import Dialect, milliseconds


class Snowflake(Dialect):
    name = "snowflake"
    instants = ("TIMESTAMP_TZ", "TIMESTAMP_LTZ")

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [
            f"alter session set statement_timeout_in_seconds = {milliseconds(timeout) // 1000}, timezone = '{zone}'"
        ]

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


class SnowflakeAdapter(Adapter):
    dialect = Snowflake()
