"""The engine itself. The driver holds no rows but those that `rows` asks for."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import duckdb
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import arrow_udf

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, empty, name, names, sql
from dq_assets.engines.base import Answer, Columns, Engine, Job, Written
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.duck_calls import explained as duckdb_explained
from dq_assets.engines.duck_calls import parquet
from dq_assets.engines.spark import frames
from dq_assets.engines.spark.session import Cluster, explained
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.kinds import Kind, quoted
from dq_assets.engines.spark.translation.native import DIGEST
from dq_assets.engines.spark.translation.plans import Scan, fields, translate
from dq_assets.engines.spark.translation.scalars import WorkerFunction
from dq_assets.engines.spark.workers import ANSWERS, Worker, heard, typed

WRITES_AT_ONCE = 8


class SparkEngine(Engine):
    def __init__(self, timezone: str, cluster: Cluster) -> None:
        """Spark is not started until something has to be computed."""
        self._cluster = cluster
        self._session: SparkSession | None = None
        self._worker = Worker(timezone)
        self._local = DuckDBEngine(timezone, settings={"threads": 1, "preserve_insertion_order": True})
        self._binder = Binder(self._local.db)
        self._scans: dict[object, str] = {}
        self._unread: dict[str, Sequence[str]] = {}
        self._functions: set[WorkerFunction] = set()
        self._kept: list[DataFrame] = []

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        frame, kinds = self._frame(query)
        with explained():
            found = frame.toArrow()
        columns = dict(zip(fields(len(kinds)), (kind.duck for kind in kinds), strict=True))
        with duckdb_explained():  # So that each value is the Python object that DuckDB would have given.
            self._local.db.register("dq_found", found)
        return self._local.rows(sql("from {r}", r=typed(Sql("dq_found"), columns)))

    def columns(self, relation: Sql) -> Columns:
        return self._local.columns(relation)

    def scan(self, paths: Sequence[str], columns: Columns) -> Sql:
        key = tuple(paths), tuple(columns.items())
        if key not in self._scans:
            self._scans[key] = self._binder.stand_in(empty(columns))
            self._unread[self._scans[key]] = paths
        return name(self._scans[key])

    def write(self, jobs: Mapping[str, Sql]) -> Iterator[list[Written]]:
        def writing(prefix: str, relation: Sql) -> DataFrame:
            worker, columns = self._worker, self.columns(relation)
            frame, _ = self._frame(sql("from {r}", r=relation))
            return frame.hint("rebalance").mapInArrow(lambda rows: worker.write(prefix, columns, rows), ANSWERS)

        pool = ThreadPoolExecutor(WRITES_AT_ONCE)
        try:
            with explained():
                yield from pool.map(heard, (writing(*job) for job in jobs.items()))
        finally:
            pool.shutdown(cancel_futures=True)

    def count_by(self, paths: Sequence[str], column: str) -> dict[str, dict[str, int]]:
        return dict(zip(paths, self.each(_count, [(path, column) for path in paths]), strict=True))

    def keep(self, relation: Sql) -> Sql:
        frame, _ = self._frame(sql("from {r}", r=relation))
        table = self._binder.stand_in(relation)
        with explained():
            self._persist(frame).createTempView(table)
        return name(table)

    def apply(self, function: Callable[..., Any], inputs: Mapping[str, Sql], day_columns: Mapping[str, str]) -> Sql:
        worker, given = self._worker, {key: self.columns(relation) for key, relation in inputs.items()}
        rows, _ = self._frame(frames.gathered(inputs, given, day_columns))
        with explained():
            calls = rows.groupBy("f0").applyInArrow(
                lambda day: frames.call(worker, function, given, day), frames.RESULTS
            )
            shapes = heard(self._persist(calls).where("shape is not null").select("shape"))
            if not shapes:  # No input has a day.
                return self.apply(function, inputs, {})
            table = self._binder.stand_in(frames.common(shapes))
            columns, kinds = self.columns(name(table)), translate(sql("from {t}", t=name(table)), self._binder).kinds
            schema = _schema(dict(zip(fields(len(kinds)), kinds, strict=True)))
            packed = calls.where("rows is not null").select("rows")
            packed.mapInArrow(lambda rows: frames.unpack(worker, columns, rows), schema).createTempView(table)
        return name(table)

    def each(
        self, function: Callable[[duckdb.DuckDBPyConnection, Job], Answer], jobs: Sequence[Job]
    ) -> Iterator[Answer]:
        worker = self._worker
        with explained():
            numbers = self._spark.range(len(jobs))
            answers = dict(heard(numbers.mapInArrow(lambda some: worker.do(function, jobs, some), ANSWERS)))
        for number in range(len(jobs)):
            if isinstance(answers[number], Exception):
                raise answers[number]
            yield answers[number]

    @contextmanager
    def scratch(self) -> Iterator[None]:
        before = len(self._kept)
        try:
            yield
        finally:
            self._forget(before)

    def digest(self, columns: Sequence[str]) -> Sql:
        return sql("sum(hash({any_hash}, {c}))", any_hash=DIGEST, c=names(columns))

    def reach(self, connect: Callable[[duckdb.DuckDBPyConnection], None]) -> None:
        self._worker = replace(self._worker, connect=connect)

    def close(self) -> None:
        self._forget(0)
        self._local.close()
        if self._session:
            with suppress(QueryError), explained():
                self._cluster.leave(self._session)

    @property
    def _spark(self) -> SparkSession:
        self._session = self._session or self._cluster.connect(self._worker.timezone)
        return self._session

    def _frame(self, query: Sql) -> tuple[DataFrame, list[Kind]]:
        translation = translate(query, self._binder)
        with explained():
            for table in translation.tables.keys() & self._unread.keys():
                self._read(table, translation.tables[table])
            for function in translation.functions - self._functions:
                self._spark.udf.register(function.name, _udf(self._worker, function))
                self._functions.add(function)
            for view, shared in translation.shared.items():
                self._persist(self._spark.sql(shared)).createTempView(view)
            return self._spark.sql(translation.query), translation.kinds

    def _read(self, table: str, scan: Scan) -> None:
        worker, paths, schema = self._worker, self._unread[table], _schema(scan.columns)
        if "://" in paths[0]:
            # Spark reaches object storage only with more jars and settings of its own; the workers' DuckDB has dq's.
            kept = {c: (kind.duck, c in scan.used) for c, kind in scan.columns.items()}
            rows = self._spark.range(len(paths)).mapInArrow(lambda some: worker.read(paths, kept, some), schema)
        else:
            rows = self._spark.read.schema(schema).parquet(*(re.sub(r"([*?\[\]{}\\])", r"\\\1", p) for p in paths))
            del self._unread[table]
        rows.createOrReplaceTempView(table)

    def _persist(self, frame: DataFrame) -> DataFrame:
        self._kept.append(frame.persist())
        return frame

    def _forget(self, beyond: int) -> None:
        dropped, self._kept = self._kept[beyond:], self._kept[:beyond]
        with suppress(QueryError), explained():  # If Spark has gone, so has what it kept.
            for frame in reversed(dropped):
                frame.unpersist()


def _schema(columns: Mapping[str, Kind]) -> str:
    return ", ".join(f"{quoted(column)} {kind.spark}" for column, kind in columns.items())


def _udf(worker: Worker, function: WorkerFunction) -> Any:
    returns = f"struct<value: {function.returns.spark}, error: string>"
    return arrow_udf(lambda *arrays: worker.compute(function.expression, *arrays), returns)


def _count(db: duckdb.DuckDBPyConnection, job: tuple[str, str]) -> dict[str, int]:
    query = sql("select {c}, count(*) from {file} group by all", c=name(job[1]), file=parquet([job[0]]))
    return {"" if value is None else str(value): rows for value, rows in db.execute(query).fetchall()}
