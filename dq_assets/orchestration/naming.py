"""What a project's things are called in Dagster."""

import re
from dataclasses import dataclass

import dagster as dg

from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName

LANDING = "landing"


@dataclass(frozen=True)
class Naming:
    prefix: str | None = None

    def __post_init__(self) -> None:
        if self.prefix is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", self.prefix):
            raise UsageError(f"`{self.prefix}` cannot be a prefix: use letters, digits and _, and start with a letter")

    def name(self, name: str) -> str:
        """Of a job, sensor, group or resource."""
        return f"{self.prefix}_{name}" if self.prefix else name

    def table(self, table: TableName) -> dg.AssetKey:
        return self._key(table.layer, table.name)

    def landing(self, source: TableName) -> dg.AssetKey:
        return self._key(LANDING, source.name)

    @property
    def duckdb(self) -> str:
        return self.name("dq_duckdb")

    def _key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, *path] if self.prefix else path)
