"""One value of a column: as a case writes it, as SQL, and compared with another."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from math import isclose, isnan
from typing import Any
from zoneinfo import ZoneInfo

from dq_assets.core.results import Cell
from dq_assets.core.sql import Sql, join, literal, sql
from dq_assets.engines.queries import cell
from dq_assets.engines.types import TIMESTAMP

INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
FLOATS = ("FLOAT", "DOUBLE")
ROUNDING = 1e-9

_NUMBER = re.compile(r"[+-]?(\d{1,60}\.?\d{0,60}|\.\d{1,60})([eE][+-]?\d{1,2})?")
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
_IN_WORDS = {
    "BOOLEAN": "true or false",
    "DATE": "a date such as 2025-06-02",
    TIMESTAMP: "a timestamp such as 2025-06-02 14:30",
    "VARCHAR": "text",
    **dict.fromkeys(INTEGER_BITS, "an integer"),
    **dict.fromkeys(FLOATS, "a number"),
}


def is_number(kind: str) -> bool:
    return kind in INTEGER_BITS or kind in FLOATS or bool(_DECIMAL.fullmatch(kind))


def is_nested(kind: str) -> bool:
    return kind.endswith("[]") or kind.startswith(("STRUCT", "MAP"))


def parse(written: Any, kind: str, zone: ZoneInfo) -> Any:
    """What YAML gave, as a value of that type. Raises ValueError unless it fits exactly."""
    if written is None:
        return None
    if is_nested(kind):
        return _nested(written, kind, zone)
    try:
        if isinstance(written, str):
            return _scalar(written, kind, zone)
    except (ValueError, KeyError, OverflowError):
        pass
    raise ValueError(f"`{written}` is not {_IN_WORDS.get(kind) or f'a {kind.lower()}'}")


def _scalar(written: str, kind: str, zone: ZoneInfo) -> object:
    if is_number(kind):
        return _number(written, kind)
    if kind == "BOOLEAN":
        return {"true": True, "false": False}[written.lower()]
    if kind == "DATE":
        return date.fromisoformat(written)
    if kind == TIMESTAMP:
        moment = datetime.fromisoformat(written)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    return written.encode() if kind == "BLOB" else written


def _number(written: str, kind: str) -> int | float | Decimal:
    if kind in FLOATS and (_NUMBER.fullmatch(written) or written.lstrip("-") in ("inf", "nan")):
        return float(written)
    if _NUMBER.fullmatch(written):
        number = Fraction(written)
        if decimal := _DECIMAL.fullmatch(kind):
            digits, scaled = int(decimal[1]), number * 10 ** int(decimal[2])
            if scaled.denominator == 1 and abs(scaled) < 10**digits:
                return Decimal(written)
        elif number.denominator == 1 and -(limit := 2 ** (INTEGER_BITS[kind] - 1)) <= number < limit:
            return int(number)
    raise ValueError(written)


def _nested(written: Any, kind: str, zone: ZoneInfo) -> object:
    parts = _parts(kind)
    if kind.endswith("[]"):
        if isinstance(written, list):
            return [parse(item, kind[:-2], zone) for item in written]
    elif isinstance(written, dict):
        if kind.startswith("MAP"):
            return {parse(k, parts["key"], zone): parse(v, parts["value"], zone) for k, v in written.items()}
        if written.keys() <= parts.keys():
            return {field: parse(written.get(field), part, zone) for field, part in parts.items()}
    raise ValueError(f"`{written}` is not a {kind.lower()}")


def _parts(kind: str) -> dict[str, str]:
    import duckdb

    return {field: str(part) for field, part in duckdb.sqltype(kind).children}


def as_sql(value: Any, kind: str) -> Sql:
    """SQL that gives the value once it is cast to its type."""
    if value is None:
        return literal(None)
    if isinstance(value, bytes):
        return sql("unhex({h})", h=value.hex())
    if not is_nested(kind):
        return literal(as_text(value))
    if kind.endswith("[]"):
        built = sql("[{items}]", items=join(as_sql(item, kind[:-2]) for item in value))
    else:
        parts, is_map = _parts(kind), kind.startswith("MAP")
        pairs = (sql("{k}: {v}", k=as_text(k), v=as_sql(v, parts["value" if is_map else k])) for k, v in value.items())
        built = sql("map {{{pairs}}}" if is_map else "{{{pairs}}}", pairs=join(pairs))
    return sql("cast({built} as {kind})", built=built, kind=Sql(kind))


def as_text(value: object, zone: ZoneInfo | None = None) -> str:
    """With a zone, a timestamp is written as the clock there read, with its offset only if that is ambiguous."""
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case bytes():
            return value.decode(errors="replace")
        case datetime() if zone:
            local = value.astimezone(zone)
            twice = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
            return str(local if twice else local.replace(tzinfo=None))
    return str(value)


def alike(one: object, other: object) -> bool:
    """Equal; but floats only to rounding, and a date is its own midnight, since pandas has no other kind."""
    if isinstance(one, float) or isinstance(other, float):
        if not isinstance(one, int | float | Decimal) or not isinstance(other, int | float | Decimal):
            return False
        return (isnan(one) and isnan(other)) or isclose(one, other, rel_tol=ROUNDING, abs_tol=1e-12)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(alike, one, other))
    for moment, day in ((one, other), (other, one)):
        if isinstance(moment, datetime) and type(day) is date:
            return (moment.date(), moment.time()) == (day, time())
    return one == other


def as_json_row(row: Mapping[str, object] | None, zone: ZoneInfo) -> dict[str, Cell] | None:
    if row is None:
        return None
    return {c: as_text(value, zone) if isinstance(value, datetime) else cell(value) for c, value in row.items()}
