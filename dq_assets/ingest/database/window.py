"""The rows that a pull asked for, spooled to disk.

Every value is kept as its exact text, and gets its type from the contract as a file's does. So no decimal is rounded
and no instant moves, whatever the database's types are.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from decimal import Decimal
from itertools import count, islice
from pathlib import Path
from typing import Any

import duckdb

from dq_assets.core.errors import BuildError, suggest
from dq_assets.core.sql import Sql, empty, sql
from dq_assets.engines.duck_calls import copy, parquet
from dq_assets.ingest.database.connecting import Rows
from dq_assets.ingest.database.cursor import Cursor

BATCHES_IN_A_PART = 20
LONGEST_ROW = 64 << 20
"""In bytes."""
_SHAPE = {"cells": "VARCHAR[]", "position": "DOUBLE"}
_READ = "read_json({f}, format = 'nd', columns = {{cells: 'VARCHAR[]', position: 'DOUBLE'}}, maximum_object_size = {n})"


@dataclass(frozen=True)
class Window:
    headers: Sequence[str]
    rows: Sql
    """A relation of `cells`, a list in the order of the headers, and the cursor's `position`."""


def spool(
    db: duckdb.DuckDBPyConnection, headers: list[str], batches: Iterable[Rows], cursor: Cursor | None, folder: Path
) -> Window:
    lowered = [header.lower() for header in headers]
    if twice := [header for header in headers if lowered.count(header.lower()) > 1]:
        raise BuildError(f"the query gives the column `{twice[0]}` twice. Rename one with `as`")
    if cursor and cursor.column.lower() not in lowered:
        raise BuildError(f"the cursor `{cursor.column}` is not among the columns. {suggest(cursor.column, headers)}")
    at = lowered.index(cursor.column.lower()) if cursor else 0

    def line(row: Sequence[Any]) -> str:
        cells = [_AS_TEXT.get(type(value), str)(value) for value in row]
        return json.dumps({"cells": cells, "position": cursor and cursor.see(row[at])}) + "\n"

    lines, parts, batches = folder / "lines.json", [], iter(batches)
    for number in count():
        with lines.open("w") as out:
            for batch in islice(batches, BATCHES_IN_A_PART):
                out.writelines(map(line, batch))
        if not lines.stat().st_size:
            break
        parts.append(str(folder / f"part-{number}.parquet"))
        copy(db, sql(_READ, f=str(lines), n=LONGEST_ROW), parts[-1])
    return Window(headers, parquet(parts) if parts else empty(_SHAPE))


def _nested(value: object) -> str:
    """As `json.dumps` would write it, but with every digit of a decimal."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_nested(str(key))}: {_nested(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_nested, value))}]"
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, default=str, ensure_ascii=False)


def _instant(value: datetime) -> str:
    in_range = MINYEAR < value.year < MAXYEAR
    return (value.astimezone(UTC) if value.tzinfo and in_range else value).isoformat(" ")


_AS_TEXT: dict[type, Callable[[Any], str | None]] = {
    type(None): lambda _: None,
    bool: lambda value: "true" if value else "false",
    Decimal: "{:f}".format,
    datetime: _instant,
    bytes: bytes.hex,
    memoryview: memoryview.hex,
    dict: _nested,
    list: _nested,
}
