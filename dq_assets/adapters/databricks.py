"""Databricks, which dq only reads."""

from collections.abc import Sequence
from datetime import timedelta

from dq_assets.adapters import Adapter
from dq_assets.engines.databases.dialect import Dialect, milliseconds


class Databricks(Dialect):
    name = "databricks"
    instants = ("TIMESTAMP",)

    def begin(self, timeout: timedelta, zone: str) -> list[str]:
        return [f"set statement_timeout = {milliseconds(timeout) // 1000}", f"set time zone '{zone}'"]

    def hash(self, values: Sequence[str]) -> str:
        return f"shiftright(xxhash64(to_json(struct({', '.join(values)}))), 32)"

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        return f"convert_timezone('{stored_in}', '{zone}', {time})" if stored_in else time


class DatabricksAdapter(Adapter):
    dialect = Databricks()
