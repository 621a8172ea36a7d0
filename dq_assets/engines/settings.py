"""`engine:` in dq.yaml."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from dq_assets.core.errors import UsageError
from dq_assets.core.settings import Settings

if TYPE_CHECKING:
    import duckdb

    from dq_assets.engines.base import Engine

_ONLY_FOR = {"duckdb": ("memory", "threads"), "spark": ("master", "remote", "conf")}


class EngineSettings(Settings):
    type: Literal["duckdb", "spark"] = "duckdb"
    memory: str | None = Field(None, pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$")
    threads: int | None = Field(None, ge=1)
    master: str | None = Field(None, min_length=1)
    remote: str | None = Field(None, repr=False)
    conf: dict[str, str] = Field({}, repr=False)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for other, keys in _ONLY_FOR.items():
            if other != self.type and (given := [key for key in keys if getattr(self, key)]):
                raise ValueError(f"`{given[0]}` is a setting of `type: {other}`")
        if self.type == "spark":
            from dq_assets.engines.spark.conf import check

            check(self.master, self.remote, self.conf)
        return self

    def open(self, timezone: str, cache: Path | None, connection: "duckdb.DuckDBPyConnection | None") -> "Engine":
        if self.type == "spark":
            return self._spark(timezone)
        from dq_assets.engines.duck import DuckDBEngine

        limits = {key: value for key, value in {"memory_limit": self.memory, "threads": self.threads}.items() if value}
        return DuckDBEngine(timezone, cache, limits, connection)

    def rehearse(self, timezone: str) -> "Engine":
        """For tables with no rows: an engine that refuses the same SQL as this one, and starts nothing."""
        if self.type == "duckdb":
            return self.open(timezone, None, None)
        from dq_assets.engines.spark.rehearsal import Rehearsal

        return Rehearsal(timezone)

    def _spark(self, timezone: str) -> "Engine":
        if not all(map(find_spec, ("pyspark", "pyarrow"))):
            raise UsageError("`engine: {type: spark}` needs an extra: pip install 'dq-assets[spark]'")
        from dq_assets.engines.spark.engine import SparkEngine
        from dq_assets.engines.spark.session import Cluster

        return SparkEngine(timezone, Cluster(self.master, self.remote, self.conf))
