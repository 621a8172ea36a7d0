"""Trino, which dq only reads."""

from collections.abc import Sequence
from datetime import timedelta

from dq_assets.adapters import Adapter
from dq_assets.engines.databases.dialect import Dialect, milliseconds


class Trino(Dialect):
    name = "trino"
    is_a_number = "not is_nan({})"

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [f"set session query_max_run_time = '{milliseconds(timeout)}ms'"]

    def hash(self, values: Sequence[str]) -> str:
        texts = ", ".join(f"format('%s', {value})" for value in values)
        return f"from_big_endian_64(xxhash64(to_utf8(json_format(cast(array[{texts}] as json))))) / 4294967296"

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        instant = f"with_timezone({time}, '{stored_in}')" if stored_in else time
        return f"cast(at_timezone({instant}, '{zone}') as timestamp(6))"


class TrinoAdapter(Adapter):
    dialect = Trino()
