"""Fetch a window from any database, through its driver's Python values."""

import json
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import duckdb
import sqlalchemy as sa

from dq_assets.core.sql import empty, join, sql
from dq_assets.engines.duck_calls import copy, parquet
from dq_assets.ingest.cells import cell
from dq_assets.ingest.database.cursor import Cursor
from dq_assets.ingest.database.window import LONGEST_ROW, Window, as_text, require_usable

ROWS_AT_ONCE = 10_000
ROWS_IN_A_PART = 200_000
_SHAPE = {"cells": "VARCHAR[]", "position": "DOUBLE"}
_READ = "read_json({f}, format = 'nd', columns = {{cells: 'VARCHAR[]', position: 'DOUBLE'}}, maximum_object_size = {n})"


def fetch(
    db: duckdb.DuckDBPyConnection, source: sa.Connection, query: sa.Select[Any], cursor: Cursor | None, folder: Path
) -> Window:
    result = source.execute(query.execution_options(yield_per=ROWS_AT_ONCE))
    headers = list(result.keys())
    require_usable(headers, cursor)
    at = cursor.index_in(headers) if cursor else 0

    def line(row: Sequence[Any]) -> str:
        return json.dumps({"cells": [*map(as_text, row)], "position": cursor and cursor.see(row[at])}) + "\n"

    lines, parts, rows = folder / "lines.json", [], iter(result)
    for number in count():
        with lines.open("w") as out:
            out.writelines(map(line, islice(rows, ROWS_IN_A_PART)))
        if not lines.stat().st_size:
            break
        parts.append(str(folder / f"part-{number}.parquet"))
        copy(db, sql(_READ, f=str(lines), n=LONGEST_ROW), parts[-1])
    cells = join(sql("cells[{n}] as {c}", n=n + 1, c=cell(n)) for n in range(len(headers)))
    spooled = parquet(parts) if parts else empty(_SHAPE)
    return Window(headers, sql("(select {cells}, position from {spooled})", cells=cells, spooled=spooled))
