"""The types that a Delta table can hold, and how DuckDB's map onto them; and a file that has been written."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dq_assets.core.errors import BuildError
from dq_assets.core.sql import name

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

TIMESTAMP = "TIMESTAMP WITH TIME ZONE"
INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
FLOATS = ("FLOAT", "DOUBLE")

_DELTA = {
    "BOOLEAN": "boolean",
    "TINYINT": "byte",
    "SMALLINT": "short",
    "INTEGER": "integer",
    "BIGINT": "long",
    "FLOAT": "float",
    "DOUBLE": "double",
    "VARCHAR": "string",
    "BLOB": "binary",
    "DATE": "date",
    TIMESTAMP: "timestamp",
}
_STORED_AS = {
    # Parquet would hold a HUGEINT, which every integer sum is, as a lossy DOUBLE.
    "BIGINT": ("hugeint", "uhugeint", "utinyint", "usmallint", "uinteger", "ubigint", "bignum"),
    "VARCHAR": ("varchar", "uuid", "enum", "time", "null"),
    TIMESTAMP: ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamptz_ns"),
}


@dataclass(frozen=True)
class Written:
    path: str
    size: int
    rows: int


def is_number(kind: str) -> bool:
    return kind in (*INTEGERS, *FLOATS) or (kind.startswith("DECIMAL") and kind.endswith(")"))


def stored_type(column: str, kind: "DuckDBPyType") -> str:
    children: Any = kind.children if kind.id in ("list", "array", "map", "struct") else ()
    match kind.id:
        case "list" | "array":
            return stored_type(column, children[0][1]) + "[]"
        case "map":
            return f"MAP({', '.join(stored_type(column, child) for _, child in children)})"
        case "struct":
            return f"STRUCT({', '.join(f'{name(field)} {stored_type(column, child)}' for field, child in children)})"
    if kind.id == "decimal" or str(kind) in _DELTA:
        return str(kind)
    for stored, kinds in _STORED_AS.items():
        if kind.id in kinds:
            return stored
    raise BuildError(f"column {column} is {kind}, which a Delta table cannot hold. Cast it to a number or to text.")


def delta_schema(columns: dict[str, str]) -> dict[str, Any]:
    fields = [{"name": c, "type": _delta_type(kind), "nullable": True, "metadata": {}} for c, kind in columns.items()]
    return {"type": "struct", "fields": fields}


def _delta_type(kind: str) -> object:
    if kind in _DELTA or is_number(kind):
        return _DELTA.get(kind, kind.lower())
    import duckdb

    nested = duckdb.sqltype(kind)  # This starts a database, so plain types do without.
    children = {field: str(child) for field, child in nested.children}
    if nested.id == "struct":
        return delta_schema(children)
    *key, value = map(_delta_type, children.values())
    if key:
        return {"type": "map", "keyType": key[0], "valueType": value, "valueContainsNull": True}
    return {"type": "array", "elementType": value, "containsNull": True}
