"""The rows that a pull asked for.

Every value is kept as its exact text, and gets its type from the contract as a file's does. So no decimal is rounded
and no instant moves, whatever the database's types are.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from decimal import Decimal
from typing import Any

from dq_assets.core.errors import BuildError, suggest
from dq_assets.core.sql import Sql
from dq_assets.ingest.database.cursor import Cursor

LONGEST_ROW = 64 << 20
"""In bytes."""


@dataclass(frozen=True)
class Window:
    headers: Sequence[str]
    rows: Sql
    """Has the column `cell(i)` for each header, and the cursor's `position`."""


def require_usable(headers: Sequence[str], cursor: Cursor | None) -> None:
    lowered = [header.lower() for header in headers]
    if twice := [header for header in headers if lowered.count(header.lower()) > 1]:
        raise BuildError(f"the query gives the column `{twice[0]}` twice. Rename one with `as`")
    if cursor and cursor.column.lower() not in lowered:
        raise BuildError(f"the cursor `{cursor.column}` is not among the columns. {suggest(cursor.column, headers)}")


def as_text(value: object) -> str | None:
    """Pulls are compared as text, so a new spelling would make old rows look new."""
    return _AS_TEXT.get(type(value), str)(value)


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
