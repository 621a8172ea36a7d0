"""`engine:` in dq.yaml."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from dq_assets.core.settings import Settings

if TYPE_CHECKING:
    import duckdb

    from dq_assets.engines.base import Engine


class EngineSettings(Settings):
    type: Literal["duckdb"] = "duckdb"
    memory: str | None = Field(None, pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$")
    threads: int | None = Field(None, ge=1)

    def open(self, timezone: str, cache: Path | None, connection: "duckdb.DuckDBPyConnection | None") -> "Engine":
        from dq_assets.engines.duck import DuckDBEngine

        limits = {key: value for key, value in {"memory_limit": self.memory, "threads": self.threads}.items() if value}
        return DuckDBEngine(timezone, cache, limits, connection)
