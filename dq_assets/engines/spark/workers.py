"""What runs on the workers, each with a DuckDB of its own. Rows come and go as Arrow."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from secrets import token_hex
from typing import Any

import duckdb
import pyarrow as pa

from dq_assets.core.errors import DqError, QueryError
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.duck_calls import copy, explained, open_duckdb, parquet

FILE_BYTES = 256 << 20
"""In memory, before compression."""

ANSWERS = "answer binary"
"""The schema of what a task tells the driver."""


@dataclass(frozen=True)
class Worker:
    timezone: str
    connect: Callable[[duckdb.DuckDBPyConnection], None] = field(default=lambda db: None)

    @contextmanager
    def cursor(self, **tables: pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
        with _shared(self.timezone).cursor() as db, explained():
            for table, rows in tables.items():
                db.register(table, rows)
            yield db

    @contextmanager
    def _reading(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A database of its own, so that the files it caches are freed with the task."""
        with _database(self.timezone) as db, explained():
            self.connect(db)
            yield db

    def do(
        self, function: Callable[..., Any], jobs: Sequence[Any], numbers: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """An error that the user can mend is an answer, since trying the task again would not help."""
        with self._reading() as database:
            for number in _each(numbers):
                try:
                    with database.cursor() as db, explained():
                        answer = function(db, jobs[number])
                except (DqError, OSError) as error:
                    answer = error
                yield told((number, answer))

    def write(self, prefix: str, columns: Mapping[str, str], batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
        """Each attempt at a task names its files anew, and only those of the attempt that succeeds are told."""
        for rows in _chunks(batches):
            with self.cursor(dq_rows=rows) as db:
                self.connect(db)
                yield told(copy(db, typed(Sql("dq_rows"), columns), f"{prefix}-{token_hex(4)}.parquet"))

    def read(
        self, paths: Sequence[str], columns: Mapping[str, tuple[Sql, bool]], numbers: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """`columns` gives each one's type, and whether it is needed. The others come as NULL."""
        chosen = join(
            sql("cast({v} as {t}) as {c}", v=name(c) if needed else None, t=kind, c=name(c))
            for c, (kind, needed) in columns.items()
        )
        with self._reading() as db:
            for number in _each(numbers):
                query = sql("select {chosen} from {file}", chosen=chosen, file=parquet([paths[number]]))
                yield from db.sql(query).to_arrow_reader(100_000)

    def compute(self, expression: Sql, *arrays: pa.Array) -> pa.Array:
        """The body of a WorkerFunction."""
        rows = pa.table({**{f"a{n}": a for n, a in enumerate(arrays)}, "n": pa.arange(0, len(arrays[0]))})

        def answer(query: str, **parts: object) -> pa.Array:
            with self.cursor(batch=rows) as db:
                return db.sql(sql(query, e=expression, **parts)).to_arrow_table().column(0).combine_chunks()

        try:
            return answer("select struct_pack(value := {e}, error := cast(null as varchar)) from batch order by n")
        except QueryError as error:
            if "dq_group" in expression:  # An aggregate, which `try` cannot hold.
                raise
            return answer(
                "select struct_pack(value := tried.value, error := case when tried is null then {error} end)"
                " from (select n, try(struct_pack(value := {e})) as tried from batch) order by n",
                error=str(error),
            )


def typed(rows: Sql, columns: Mapping[str, str]) -> Sql:
    """Spark's columns, by position, with the names and types that DuckDB gave them."""
    chosen = (
        sql("cast({f} as {t}) as {c}", f=name(f"f{n}"), t=Sql(kind), c=name(column))
        for n, (column, kind) in enumerate(columns.items())
    )
    return sql("(select {chosen} from {rows})", chosen=join(chosen), rows=rows)


def told(answer: object) -> pa.RecordBatch:
    return pa.record_batch({"answer": [pickle.dumps(answer)]})


def heard(answers: Any) -> list[Any]:
    return [pickle.loads(row[0]) for row in answers.collect()]


def _database(timezone: str) -> duckdb.DuckDBPyConnection:
    return open_duckdb(timezone, {"threads": 1})  # Spark gives a task one core.


_shared = cache(_database)


def _each(numbers: Iterable[pa.RecordBatch]) -> Iterator[int]:
    return (number for batch in numbers for number in batch.column(0).to_pylist())


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= FILE_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if any(batch.num_rows for batch in held):
        yield pa.Table.from_batches(held)
