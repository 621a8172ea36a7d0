"""JSON Lines, an array of records, or one under a key. Python parses what `json_lines.py` does not take."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import duckdb

from dq_assets.core.column_names import IDENTIFIER, Meaning
from dq_assets.ingest import limits
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered
from dq_assets.ingest.formats.json_lines import quick_cells
from dq_assets.ingest.formats.spool import column_types, spool
from dq_assets.ingest.formats.text import lines, too_long
from dq_assets.ingest.headers import Names, Row, refuse_too_wide

_ABOUT_THE_PAGE = Meaning(
    "page pagination paging next previous prev more cursor offset limit count total size meta metadata link url href"
    " object kind type success ok error message status request version schema context crs bbox"
)
_TOO_DEEP = f"it is nested deeper than the limit of {limits.JSON_DEPTH} levels."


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
    if _is_one_document(delivered):
        unit, records = "record", _of_document(delivered)
    elif not delivered.contract.records and (quick := quick_cells(db, delivered)):
        return quick
    else:
        unit, records = "line", _of_lines(delivered)
    return spool(db, delivered, headers, _rows(delivered, records, headers, unit), unit)


def _is_one_document(delivered: Delivered) -> bool:
    with closing(lines(delivered, longest=limits.JSON_DOCUMENT_BYTES)) as text:
        top = list(islice(filter(str.strip, text), 2))
    if not top or delivered.path.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return False
    first = top[0].strip()
    return len(top) == 1 or not (first.startswith("{") and first.endswith("}"))


def _of_lines(delivered: Delivered) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(delivered), 1):
        if line.strip() == "[" or line.lstrip().startswith("[{"):
            cause = "it is not a JSON object. A file that is one array is read when it is named .json."
            raise delivered.refused(cause, f"line {number}")
        if line.strip():
            value = _parsed(delivered, line, number)
            yield from ((number, r) for r in (_under_key(delivered, value) if delivered.contract.records else [value]))


def _of_document(delivered: Delivered) -> Iterator[tuple[int, Any]]:
    if delivered.file.stat().st_size > (most := limits.JSON_DOCUMENT_BYTES):
        raise delivered.refused(f"it is over {most // 10**6} MB, the limit for one JSON document. Send JSON Lines.")
    value = _parsed(delivered, "".join(lines(delivered, longest=most)), 1)
    if delivered.contract.records:
        value = _under_key(delivered, value)
    elif isinstance(value, _Object):
        _require_a_record(delivered, value)
    yield from enumerate(value if isinstance(value, list) else [value], 1)


def _require_a_record(delivered: Delivered, document: _Object) -> None:
    """An object that has a list of objects is a page of records, or is one record with its lines."""
    columns, names = delivered.contract.columns, Names(delivered.contract)
    arrays = sorted(_arrays(document, depth=3), key=lambda found: -found[1])
    named = {names.column(key) for key, _ in document} - {None}
    if not arrays or (named and named >= {name for name, column in columns.items() if not column.optional}):
        return
    path = arrays[0][0]
    own = [key for key, _ in document if key != path.partition(".")[0] and not _ABOUT_THE_PAGE(key)]
    if not own and len(arrays) == 1:
        raise delivered.refused(f"its records are under a key: `records: {path}`.", records=path)
    if columns or not any(IDENTIFIER(key) for key in own):
        cause = f"its records may be under a key: `records: {path}`. That leaves out all else that the file has."
        raise BadDelivery(delivered.refused(cause).fault, {"records": path}, is_a_guess=True)


def _parsed(delivered: Delivered, text: str, line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        place = f"line {line + min(error.lineno - 1, text.rstrip().count(chr(10)))}"
        raise delivered.refused(f"it is not valid JSON ({error.msg}: character {error.colno}).", place) from error
    except RecursionError as error:
        raise delivered.refused(_TOO_DEEP, f"line {line}") from error


def _under_key(delivered: Delivered, value: Any) -> list[Any]:
    for key in (delivered.contract.records or "").split("."):
        value = dict(value).get(key) if isinstance(value, _Object) else None
    if not isinstance(value, list):
        raise delivered.refused(f"it has no array under `records: {delivered.contract.records}`.")
    return value


def _arrays(value: _Object, depth: int) -> Iterator[tuple[str, int]]:
    """The path and the length of each array of objects."""
    for key, item in value:
        if isinstance(item, list) and item and all(isinstance(record, _Object) for record in item):
            yield key, len(item)
        elif isinstance(item, _Object) and depth > 1:
            yield from ((f"{key}.{path}", length) for path, length in _arrays(item, depth - 1))


def _rows(delivered: Delivered, records: Iterator[tuple[int, Any]], headers: list[str], unit: str) -> Iterator[Row]:
    """Adds each key to `headers` when it is first seen."""
    positions: dict[str, int] = {}
    marks: list[str] = []
    type_of, decimal = column_types(delivered), delivered.contract.decimal
    for number, record in records:
        if not isinstance(record, _Object):
            raise delivered.refused("it is not a JSON object.", f"{unit} {number}")
        try:
            row: list[Any] = [None] * len(headers)
            for key, item in record:
                if (at := positions.get(key)) is None:
                    at = positions[key] = len(headers)
                    headers.append(key)
                    marks.append("." if type_of(key) == "text" else decimal)
                    row.append(None)
                    refuse_too_wide(delivered, len(headers), f"{unit} {number}")
                    key.encode()
                if row[at] is not None:
                    raise delivered.refused(f'the key "{key}" is there twice.', f"{unit} {number}")
                if type(item) is str:
                    row[at] = item
                elif type(item) is _Number:
                    row[at] = item.replace(".", marks[at])
                else:
                    row[at] = "" if item is None else _written(item, depth=2)
            # Encoding raises at half a pair, which JSON lets through.
            if len("".join(filter(None, row)).encode()) > 4 * limits.LINE_LENGTH:
                raise too_long(delivered, number)
        except RecursionError as error:
            raise delivered.refused(_TOO_DEEP, f"{unit} {number}") from error
        except UnicodeEncodeError as error:
            cause = "it has half of a \\u escape pair, which is no character."
            raise delivered.refused(cause, f"{unit} {number}") from error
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
