"""The engine itself. The driver holds no rows but those that `rows` asks for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import Any

import duckdb
from pyspark.sql import DataFrame

from dq_assets.core.sql import Sql, name, names, sql
from dq_assets.engines.base import Answer, Engine, Job
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.duck_calls import explained as duckdb_explained
from dq_assets.engines.duck_calls import parquet
from dq_assets.engines.queries import Columns
from dq_assets.engines.spark import frames
from dq_assets.engines.spark.session import Cluster, explained
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.native import DIGEST
from dq_assets.engines.spark.translation.plans import fields, translate
from dq_assets.engines.spark.views import Views, schema
from dq_assets.engines.spark.workers import ANSWERS, Worker, heard, typed
from dq_assets.engines.types import Written

WRITES_AT_ONCE = 8


class SparkEngine(Engine):
    is_embedded = False

    def __init__(self, timezone: str, cluster: Cluster) -> None:
        self._local = DuckDBEngine(timezone, settings={"threads": 1, "preserve_insertion_order": True})
        self._binder = Binder(self._local.db)
        self.zone = self._local.zone
        self._views = Views(cluster, self._binder, Worker(timezone))

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        frame, kinds = self._views.frame(query)
        with explained():
            found = frame.toArrow()
        columns = dict(zip(fields(len(kinds)), (kind.duck for kind in kinds), strict=True))
        with duckdb_explained():  # So that each value is the Python object that DuckDB would have given.
            self._local.db.register("dq_found", found)
        return self._local.rows(sql("from {r}", r=typed(Sql("dq_found"), columns)))

    def columns(self, relation: Sql) -> Columns:
        return self._local.columns(relation)

    def scan(self, paths: Sequence[str], columns: Columns) -> Sql:
        return name(self._views.of_files(paths, columns))

    def write(self, jobs: Mapping[str, Sql]) -> Iterator[list[Written]]:
        def writing(prefix: str, relation: Sql) -> DataFrame:
            worker, columns = self._views.worker, self.columns(relation)
            frame, _ = self._views.frame(sql("from {r}", r=relation))
            return frame.hint("rebalance").mapInArrow(lambda rows: worker.write(prefix, columns, rows), ANSWERS)

        pool = ThreadPoolExecutor(WRITES_AT_ONCE)
        try:
            with explained():
                yield from pool.map(heard, (writing(*job) for job in jobs.items()))
        finally:
            pool.shutdown(cancel_futures=True)

    def count_by(self, paths: Sequence[str], column: str) -> dict[str, dict[str, int]]:
        return dict(zip(paths, self.each(_count, [(path, column) for path in paths]), strict=True))

    def materialize(self, relation: Sql) -> Sql:
        frame, _ = self._views.frame(sql("from {r}", r=relation))
        table = self._binder.stand_in(relation)
        with explained():
            self._views.persist(frame).createTempView(table)
        return name(table)

    def apply(self, function: Callable[..., Any], inputs: Mapping[str, Sql], day_columns: Mapping[str, str]) -> Sql:
        worker, given = self._views.worker, {key: self.columns(relation) for key, relation in inputs.items()}
        rows, _ = self._views.frame(frames.gathered(inputs, given, day_columns))
        with explained():
            calls = rows.groupBy("f0").applyInArrow(
                lambda day: frames.call(worker, function, given, day), frames.RESULTS
            )
            shapes = heard(self._views.persist(calls).where("shape is not null").select("shape"))
            if not shapes:  # No input has a day.
                return self.apply(function, inputs, {})
            table = self._binder.stand_in(frames.common(shapes))
            columns, kinds = self.columns(name(table)), translate(sql("from {t}", t=name(table)), self._binder).kinds
            shape = schema(dict(zip(fields(len(kinds)), kinds, strict=True)))
            packed = calls.where("rows is not null").select("rows")
            packed.mapInArrow(lambda rows: frames.unpack(worker, columns, rows), shape).createTempView(table)
        return name(table)

    def each(
        self, function: Callable[[duckdb.DuckDBPyConnection, Job], Answer], jobs: Sequence[Job]
    ) -> Iterator[Answer]:
        worker = self._views.worker
        with explained():
            numbers = self._views.spark.range(len(jobs))
            answers = dict(heard(numbers.mapInArrow(lambda some: worker.do(function, jobs, some), ANSWERS)))
        for number in range(len(jobs)):
            if isinstance(answers[number], Exception):
                raise answers[number]
            yield answers[number]

    def scratch(self) -> AbstractContextManager[None]:
        return self._views.scratch()

    def digest(self, columns: Sequence[str]) -> Sql:
        return sql("sum({h})", h=self.any_hash(columns))

    def any_hash(self, columns: Sequence[str]) -> Sql:
        return sql("hash({any_hash}, {c})", any_hash=DIGEST, c=names(columns))

    def set_clock(self, now: datetime) -> None:
        self._local.set_clock(now)  # Plans are bound there, so Spark is given the moment as a constant.

    def attach_storage(self, connect: Callable[[duckdb.DuckDBPyConnection], None]) -> None:
        self._views.worker = replace(self._views.worker, connect=connect)

    def close(self) -> None:
        self._views.close()
        self._local.close()


def _count(db: duckdb.DuckDBPyConnection, job: tuple[str, str]) -> dict[str, int]:
    query = sql("select {c}, count(*) from {file} group by all", c=name(job[1]), file=parquet([job[0]]))
    return {"" if value is None else str(value): rows for value, rows in db.execute(query).fetchall()}
