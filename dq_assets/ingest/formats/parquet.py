"""Parquet, whose columns come with types."""

import glob
import re

import duckdb

from dq_assets.core.sql import join, name, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.headers import refuse_too_wide


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    file = parquet([str(delivered.file)])
    bound = db.sql(sql("select * from {file}", file=file))
    headers = bound.columns
    refuse_too_wide(delivered, len(headers))
    columns = join(sql("{h} as {c}", h=name(header), c=cell(i)) for i, header in enumerate(headers))
    return Cells(
        _as_written(db, delivered, headers),
        sql("(select {columns} from {file})", columns=columns, file=file),
        lambda numbers: [f"row {number}" for number in numbers],
        types=[str(kind) for kind in bound.types],
    )


def _as_written(db: duckdb.DuckDBPyConnection, delivered: Delivered, headers: list[str]) -> list[str]:
    """DuckDB calls the second of `qty` and `QTY` `QTY_1`, which would hide that there are two."""
    lower = {header.lower() for header in headers}
    stems = {h: match[1] for h in headers if (match := re.fullmatch(r"(.*)_\d+", h)) and match[1].lower() in lower}
    if not stems:
        return headers
    query = sql("select name from parquet_schema({f})", f=glob.escape(str(delivered.file)))
    written = {header for (header,) in db.execute(query).fetchall()}
    return [header if header in written else stems.get(header, header) for header in headers]
