"""Call a pandas model on the workers: once for each day, or once in all."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dq_assets.core.errors import BuildError, DqError
from dq_assets.core.sql import Sql, day_in, empty, join, name, names, sql
from dq_assets.engines.frames import register, to_frame
from dq_assets.engines.queries import Columns
from dq_assets.engines.spark.workers import Worker, typed
from dq_assets.engines.types import stored_type

RESULTS = "shape binary, rows binary"
"""What the calls give. Its columns are not known beforehand, so each batch of rows travels as bytes."""


@dataclass(frozen=True)
class Shape:
    columns: Columns
    with_values: frozenset[str]


def gathered(inputs: Mapping[str, Sql], columns: Mapping[str, Columns], day_columns: Mapping[str, str]) -> Sql:
    """All the inputs as one query: the day, and a struct for each input, of which a row fills one.

    Inputs that have no day column go with every day. Each day also has a row that fills none, so that a model
    whose inputs are empty is still called.
    """
    found = [sql("select {d} as d from {r}", d=name(column), r=inputs[key]) for key, column in day_columns.items()]
    days = sql("select distinct d from ({u})", u=join(found or [sql("select {d} as d", d=day_in(None))], " union all "))
    selects = [Sql("select d from dq_days")]
    for n, (key, relation) in enumerate(inputs.items()):
        members = join(sql("{f} := t.{c}", f=name(f"f{m}"), c=name(c)) for m, c in enumerate(columns[key]))
        day = sql("t.{d}", d=name(day_columns[key])) if key in day_columns else Sql("dq_days.d")
        query = "select {d} as d, struct_pack({m}) as {i} from {r} as t"
        if key not in day_columns:
            query += ", dq_days"
        selects.append(sql(query, d=day, m=members, i=name(f"i{n}"), r=relation))
    return sql("with dq_days as ({days}) {u}", days=days, u=join(selects, " union all by name "))


def call(worker: Worker, function: Callable[..., Any], columns: Mapping[str, Columns], rows: pa.Table) -> pa.Table:
    """`rows` are one day's of `gathered`. DuckDB makes the frames and reads the result, as it does when it is alone."""
    try:
        with worker.cursor() as db:
            frames = {}
            for n, key in enumerate(columns, 1):
                db.register("dq_rows", pa.Table.from_struct_array(rows.column(n).drop_null().combine_chunks()))
                frames[key] = to_frame(db, typed(Sql("dq_rows"), columns[key]))
            register(db, "dq_frame", function(**frames))
            given = db.sql("from dq_frame")
            stored = {c: stored_type(c, kind) for c, kind in zip(given.columns, given.types, strict=True)}
            casts = join(sql("cast({c} as {t}) as {c}", c=name(c), t=Sql(kind)) for c, kind in stored.items())
            result = db.sql(sql("select {casts} from dq_frame", casts=casts)).to_arrow_table(100_000)
    except DqError as error:
        return _results(error, [])
    filled = frozenset(c for c, values in zip(stored, result.columns, strict=True) if values.null_count < len(values))
    return _results(Shape(stored, filled), [pickle.dumps(batch) for batch in result.to_batches()])


def common(shapes: Sequence[Shape | DqError]) -> Sql:
    """An empty relation with the types that hold every day's values. A day with no value in a column has no say."""
    known = []
    for shape in shapes:
        if isinstance(shape, DqError):
            raise shape
        known.append(shape)
        if list(shape.columns) != list(known[0].columns):
            listed = f"{', '.join(shape.columns)}, or {', '.join(known[0].columns)}"
            raise BuildError(f"its columns depend on the days it is given: {listed}")
    filled = {column for shape in known for column in shape.with_values}
    selects = {
        sql(
            "select {c} from {r}",
            c=join(
                name(c) if c in s.with_values or c not in filled else sql("null as {c}", c=name(c)) for c in s.columns
            ),
            r=empty(s.columns),
        )
        for s in known
    }
    return sql("(select {c} from ({u}))", c=names(known[0].columns), u=join(sorted(selects), " union all "))


def unpack(worker: Worker, columns: Columns, packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    casts = join(
        sql("cast({c} as {t}) as {f}", c=name(c), t=Sql(kind), f=name(f"f{n}"))
        for n, (c, kind) in enumerate(columns.items())
    )
    for batch in packed:
        for rows in batch.column(0).to_pylist():
            with worker.cursor(dq_rows=pa.Table.from_batches([pickle.loads(rows)])) as db:
                yield from db.sql(sql("select {casts} from dq_rows", casts=casts)).to_arrow_table().to_batches()


def _results(shape: Shape | DqError, batches: Sequence[bytes]) -> pa.Table:
    shapes = [pickle.dumps(shape), *[None] * len(batches)]
    return pa.table({"shape": pa.array(shapes, pa.binary()), "rows": pa.array([None, *batches], pa.binary())})
