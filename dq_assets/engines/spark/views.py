"""What Spark holds for one engine: a view behind each of the binder's stand-ins, and the functions they call."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import arrow_udf

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, empty
from dq_assets.engines.queries import Columns
from dq_assets.engines.spark.session import Cluster, explained
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.kinds import DataType, quoted
from dq_assets.engines.spark.translation.plans import Scan, translate
from dq_assets.engines.spark.translation.scalars import WorkerFunction
from dq_assets.engines.spark.workers import Worker


class Views:
    def __init__(self, cluster: Cluster, binder: Binder, worker: Worker) -> None:
        self.worker = worker
        self._cluster, self._binder = cluster, binder
        self._session: SparkSession | None = None
        self._scans: dict[object, str] = {}
        self._unread: dict[str, Sequence[str]] = {}
        self._functions: set[WorkerFunction] = set()
        self._kept: list[DataFrame] = []

    @property
    def spark(self) -> SparkSession:
        """Not started until something has to be computed."""
        self._session = self._session or self._cluster.connect(self.worker.timezone)
        return self._session

    def of_files(self, paths: Sequence[str], columns: Columns) -> str:
        """Spark hears of them only when a query reads them."""
        key = tuple(paths), tuple(columns.items())
        if key not in self._scans:
            self._scans[key] = self._binder.stand_in(empty(columns))
            self._unread[self._scans[key]] = paths
        return self._scans[key]

    def frame(self, query: Sql) -> tuple[DataFrame, list[DataType]]:
        translation = translate(query, self._binder)
        with explained():
            for table in translation.tables.keys() & self._unread.keys():
                self._read(table, translation.tables[table])
            for function in translation.functions - self._functions:
                self.spark.udf.register(function.name, _udf(self.worker, function))
                self._functions.add(function)
            for view, shared in translation.shared.items():
                self.persist(self.spark.sql(shared)).createTempView(view)
            return self.spark.sql(translation.query), translation.kinds

    def persist(self, frame: DataFrame) -> DataFrame:
        self._kept.append(frame.persist())
        return frame

    @contextmanager
    def scratch(self) -> Iterator[None]:
        before = len(self._kept)
        try:
            yield
        finally:
            self._forget(before)

    def close(self) -> None:
        self._forget(0)
        if self._session:
            with suppress(QueryError), explained():
                self._cluster.leave(self._session)

    def _read(self, table: str, scan: Scan) -> None:
        worker, paths, shape = self.worker, self._unread[table], schema(scan.columns)
        if "://" in paths[0]:
            # Spark reaches object storage only with more jars and settings of its own; the workers' DuckDB has dq's.
            kept = {c: (kind.duck, c in scan.used) for c, kind in scan.columns.items()}
            rows = self.spark.range(len(paths)).mapInArrow(lambda some: worker.read(paths, kept, some), shape)
        else:
            rows = self.spark.read.schema(shape).parquet(*(re.sub(r"([*?\[\]{}\\])", r"\\\1", p) for p in paths))
            del self._unread[table]
        rows.createOrReplaceTempView(table)

    def _forget(self, beyond: int) -> None:
        dropped, self._kept = self._kept[beyond:], self._kept[:beyond]
        with suppress(QueryError), explained():  # If Spark has gone, so has what it kept.
            for frame in reversed(dropped):
                frame.unpersist()


def schema(columns: Mapping[str, DataType]) -> str:
    return ", ".join(f"{quoted(column)} {kind.spark}" for column, kind in columns.items())


def _udf(worker: Worker, function: WorkerFunction) -> Any:
    returns = f"struct<value: {function.returns.spark}, error: string>"
    return arrow_udf(lambda *arrays: worker.compute(function.expression, *arrays), returns)
