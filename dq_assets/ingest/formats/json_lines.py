"""JSON Lines. Python parses it, because DuckDB passes each number through a float and so loses digits."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered
from dq_assets.ingest.formats.spool import column_types, spool
from dq_assets.ingest.formats.text import lines
from dq_assets.ingest.headers import Row, refuse_too_wide

_ONE_A_LINE = "Each line must be one whole object."


class _Number(str):
    """A number, as it was written."""

    __slots__ = ()


class _Object(tuple[tuple[str, Any], ...]):
    """An object's pairs, repeated keys and all."""

    __slots__ = ()


_decode = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=_Object
).decode


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    headers: list[str] = []
    return spool(db, delivered, headers, _rows(delivered, headers))


def _rows(delivered: Delivered, headers: list[str]) -> Iterator[Row]:
    """Adds each key to `headers` when it is first seen."""
    positions: dict[str, int] = {}
    marks: list[str] = []
    type_of, decimal = column_types(delivered), delivered.contract.decimal
    for number, line in enumerate(lines(delivered), 1):
        if not line.strip():
            continue
        try:
            record = _decode(line)
            if not isinstance(record, _Object):
                raise delivered.refused(f"it is not a JSON object. {_ONE_A_LINE}", f"line {number}")
            row: list[Any] = [None] * len(headers)
            for key, item in record:
                if (at := positions.get(key)) is None:
                    at = positions[key] = len(headers)
                    headers.append(key)
                    marks.append("." if type_of(key) == "text" else decimal)
                    row.append(None)
                    refuse_too_wide(delivered, len(headers), f"line {number}")
                if row[at] is not None:
                    raise delivered.refused(f'the key "{key}" is there twice.', f"line {number}")
                if type(item) is str:
                    row[at] = item
                elif type(item) is _Number:
                    row[at] = item.replace(".", marks[at])
                else:
                    row[at] = "" if item is None else _written(item, depth=2)
            if "\\ud" in line or "\\uD" in line:
                "".join(filter(None, [*headers, *row])).encode()  # Raises at half a pair, which JSON lets through.
        except json.JSONDecodeError as error:
            problem = "it opens an array" if line.strip() == "[" else f"{error.msg}: character {error.pos + 1}"
            cause = f"it is not valid JSON Lines ({problem}). {_ONE_A_LINE}"
            raise delivered.refused(cause, f"line {number}") from error
        except RecursionError as error:
            cause = f"it is nested deeper than the limit of {limits.JSON_DEPTH} levels."
            raise delivered.refused(cause, f"line {number}") from error
        except UnicodeEncodeError as error:
            raise delivered.refused(
                "it has half of a \\u escape pair, which is no character.", f"line {number}"
            ) from error
        yield number, row


def _written(item: Any, depth: int) -> str:
    """A nested value as JSON text."""
    if isinstance(item, _Object | list) and depth > limits.JSON_DEPTH:
        raise RecursionError
    if isinstance(item, _Object):
        return "{" + ",".join(f"{_written(key, depth)}:{_written(inner, depth + 1)}" for key, inner in item) + "}"
    if isinstance(item, list):
        return "[" + ",".join(_written(inner, depth + 1) for inner in item) + "]"
    return item if isinstance(item, _Number) else json.dumps(item, ensure_ascii=False)
