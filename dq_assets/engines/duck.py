"""The embedded engine: DuckDB, in memory, over Parquet files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, name, names, sql
from dq_assets.engines.base import Answer, Engine, Files, Job
from dq_assets.engines.clock import BUSINESS_DAY, stopped_at
from dq_assets.engines.duck_calls import configure, copy, explained, open_duckdb, parquet
from dq_assets.engines.frames import register, to_frame
from dq_assets.engines.key_index import KeyIndex
from dq_assets.engines.queries import Columns
from dq_assets.engines.types import Written, stored_type

_FOR_LOCAL_FILES = {"async_threads": 0}
"""The system reads ahead already, so threads that do it again cost CPU and memory."""


class DuckDBEngine(Engine):
    def __init__(
        self,
        timezone: str,
        cache: Path | None = None,
        settings: Mapping[str, object] | None = None,
        connection: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        """`cache` is a local folder for spills and the key index; all of it can be made again."""
        self.db = connection or open_duckdb()
        spill = _spill_setting(self.db, cache) if cache else {}
        configure(self.db, timezone, {**_FOR_LOCAL_FILES, **spill, **(settings or {})})
        self.db.execute(BUSINESS_DAY)
        self.zone = ZoneInfo(timezone)
        self._now: datetime | None = None
        self._index = KeyIndex(cache / "keys", self) if cache else None
        self._threads = self.row(sql("select current_setting('threads')"))[0]
        self._kept: list[Sql] = []
        self._numbers = count()

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        with explained():
            return self.db.execute(query).fetchall()

    def columns(self, relation: Sql) -> Columns:
        with explained():
            bound = self.db.sql(sql("select * from {r}", r=relation))
        return {column: stored_type(column, kind) for column, kind in zip(bound.columns, bound.types, strict=True)}

    def scan(self, paths: Sequence[str], columns: Columns) -> Sql:
        return parquet(paths)

    def write(self, jobs: Mapping[str, Sql]) -> Iterator[list[Written]]:
        written = self.each(lambda db, job: copy(db, job[1], f"{job[0]}.parquet"), list(jobs.items()))
        return ([file] if file else [] for file in written)

    def count_by(self, paths: Sequence[str], column: str) -> dict[str, dict[str, int]]:
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        path_of, files = {Path(path).name: path for path in paths}, parquet(paths, path_as="dq_path")
        query = sql("select dq_path, {c}, count(*) from {files} group by all", c=name(column), files=files)
        for file, value, rows in self.rows(query):
            counts[path_of[Path(file).name]]["" if value is None else str(value)] = rows
        return counts

    def materialize(self, relation: Sql) -> Sql:
        table = name(f"dq_kept_{next(self._numbers)}")
        self.rows(sql("create table {t} as select * from {r}", t=table, r=relation))
        self._kept.append(table)
        return table

    def apply(self, function: Callable[..., Any], inputs: Mapping[str, Sql], day_columns: Mapping[str, str]) -> Sql:
        with explained():
            frames = {key: to_frame(self.db, relation) for key, relation in inputs.items()}
            register(self.db, "dq_frame", function(**frames))
        try:
            return self.materialize(Sql("dq_frame"))
        finally:
            self.db.unregister("dq_frame")

    def each(
        self, function: Callable[[duckdb.DuckDBPyConnection, Job], Answer], jobs: Sequence[Job]
    ) -> Iterator[Answer]:
        def do(job: Job) -> Answer:
            with self.db.cursor() as db, explained():
                return function(db, job)

        pool = ThreadPoolExecutor(min(self._threads, 4))
        try:
            yield from pool.map(do, jobs)
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def scratch(self) -> Iterator[None]:
        before = len(self._kept)
        try:
            yield
        finally:
            while len(self._kept) > before:
                with suppress(QueryError):  # After a fatal error DuckDB refuses this too, which would hide that error.
                    self.rows(sql("drop table {t}", t=self._kept.pop()))

    def digest(self, columns: Sequence[str]) -> Sql:
        # The second hash() keeps values that swap rows from cancelling in the sum.
        return sql("sum(hash(hash({c})))", c=names(columns))

    def count_keys(self, relation: Sql, key: Sequence[str], is_null: Sql) -> tuple[int, int, bool]:
        # When nearly every value is its own group, sorting is quicker than grouping.
        """The rows, those with a NULL key, and whether two keys hash alike and so may repeat."""
        query = (
            "select count(*), count(*) - count(h), count_if(h = before) from (select h, lag(h) over (order by h) as"
            " before from (select case when not ({null}) then hash({k}) end as h from {r}))"
        )
        rows, nulls, alike = self.row(sql(query, null=is_null, k=names(key), r=relation))
        return rows, nulls, bool(alike)

    def files_holding(self, files: Files, among: Set[str], key: Sequence[str], keys: Sql) -> Set[str]:
        return self._index.files_holding(files, among, key, keys) if self._index else among

    def repeated_hashes(self, files: Files, columns: Columns, key: Sequence[str]) -> Sql:
        if not self._index:
            return super().repeated_hashes(files, columns, key)
        return _repeated(parquet(list(self._index.segments(files, files.keys(), key))))

    def scanned_repeated_hashes(self, files: Files, columns: Columns, key: Sequence[str]) -> Sql:
        return _repeated(sql("(select {h} as h from {r})", h=self.any_hash(key), r=self.scan(list(files), columns)))

    def set_clock(self, now: datetime) -> None:
        if now != self._now:
            with explained():
                self.db.execute(stopped_at(now.astimezone(self.zone))).fetchall()
            self._now = now

    def attach_storage(self, connect: Callable[[duckdb.DuckDBPyConnection], None]) -> None:
        local = self.db.list_filesystems()
        connect(self.db)
        if self.db.list_filesystems() != local:
            self.db.execute("reset global async_threads")

    def close(self) -> None:
        self.db.close()


def _spill_setting(db: duckdb.DuckDBPyConnection, cache: Path) -> dict[str, str]:
    """Each database spills to a folder of its own. One that an earlier engine has used cannot be given another."""
    [(current,)] = db.execute("select current_setting('temp_directory')").fetchall()
    return {} if Path(current).parent == cache else {"temp_directory": str(cache / f"tmp-spill-{token_hex(4)}")}


def _repeated(hashes: Sql) -> Sql:
    """When nearly every value is its own group, sorting is quicker than grouping, and takes less memory."""
    return sql("select h from {hashes} qualify h = lag(h) over (order by h)", hashes=hashes)
