"""For `dq validate`: DuckDB, refusing whatever Spark would refuse. It needs neither Java nor pyspark."""

from typing import Any

from dq_assets.core.sql import Sql, sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.queries import Columns
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.plans import translate


class Rehearsal(DuckDBEngine):
    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        if query.startswith(("select", "with", "from", "(")):
            translate(query, Binder(self.db))
        return super().rows(query)

    def columns(self, relation: Sql) -> Columns:
        translate(sql("from {r}", r=relation), Binder(self.db))
        return super().columns(relation)

    def materialize(self, relation: Sql) -> Sql:
        translate(sql("from {r}", r=relation), Binder(self.db))
        return super().materialize(relation)
