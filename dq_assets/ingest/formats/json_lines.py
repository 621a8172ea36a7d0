"""The quick reading of JSON Lines. DuckDB would read 1.10 as a double, so it is given a copy that has "<mark>1.10".

A file that is faulty, or that DuckDB might read otherwise than Python, is left to `json_records.py`.
"""

import glob
import re
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import duckdb

from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.formats.spool import column_types
from dq_assets.ingest.formats.text import lines

DEEPEST = 16

_MARK = "\x7f"
# No mark, and no control character that DuckDB would write in capitals inside a nested value: \u001F.
_STRING = rf'"[^"\\\n{_MARK}]*+(?:\\(?!u00(?:[01][a-fA-F]|7[fF])).[^"\\\n{_MARK}]*+)*+"'
_SMALL_INTEGER = r"(?:0|-?[1-9]\d{0,17}+)(?![\d.eE])"
# DuckDB also takes `nan`, `inf` and a comma before a closing bracket, which are not JSON.
_HARMLESS = rf'(?:{_STRING}(?::|,(?="))?+|[\[\]{{}}: \t\n]++|,(?![ \t]*[\]}}])|{_SMALL_INTEGER}|true|false|null)*+'
_NUMBER = r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?(?=[ \t]*[,\]}]|\Z)"
_UP_TO_A_NUMBER = re.compile(rf"({_HARMLESS})({_NUMBER})|(?s:.+)", re.ASCII)

_KEYS = """
with shapes as (
    select case when regexp_full_match(json, {shallow}) then json_keys(json) end as keys, min(n) as n
    from (select json, row_number() over () as n from read_ndjson_objects({file}, {options})) group by 1
)
select key, bool_and(len(keys) = list_unique(keys))
from (select keys, n, unnest(coalesce(keys, [''])) as key, generate_subscripts(keys, 1) as place from shapes)
group by key order by min((n, place)) limit {most}"""
_OPTIONS = Sql("compression = 'uncompressed', hive_partitioning = false")


def quick_cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells | None:
    file = delivered.scratch()
    if not _copy_with_quoted_numbers(delivered, file) or not (keys := _keys(db, file)):
        file.unlink()
        return None

    def places(numbers: Sequence[int]) -> list[str]:
        with closing(lines(delivered)) as text:
            filled = (number for number, line in enumerate(text, 1) if line.strip())
            return [f"line {line}" for n, line in enumerate(islice(filled, numbers[-1]), 1) if n in numbers]

    type_of, decimal = column_types(delivered), delivered.contract.decimal
    texts = (_as_written(name(key), "." if type_of(key) == "text" else decimal) for key in keys)
    relation = sql(
        "(select {cells} from read_json({file}, format = 'nd', records = true, columns = {{{columns}}}, {options}))",
        cells=join(sql("{text} as {c}", text=text, c=cell(at)) for at, text in enumerate(texts)),
        file=glob.escape(str(file)),
        columns=join(sql("{key}: 'varchar'", key=name(key)) for key in keys),
        options=_OPTIONS,
    )
    return Cells(keys, relation, places)


def _copy_with_quoted_numbers(delivered: Delivered, target: Path) -> bool:
    """False at the first thing that is not plainly JSON, and at a line that may be too long."""
    size = limits.LINE_LENGTH // 4
    with delivered.file.open(encoding=delivered.contract.encoding) as text, target.open("wb") as out:
        try:
            block = text.read(size).removeprefix("\ufeff")
            while block:
                rest = text.readline(size)
                # With a number at the end, all of a sound block is pairs of other text and a number.
                pairs = _UP_TO_A_NUMBER.findall(f"{block}{rest}\n0.0")
                if len(rest) == size or not pairs[-1][1]:
                    return False
                out.write('"'.join(map(f'"{_MARK}'.join, pairs)).removesuffix(f'"{_MARK}0.0').encode())
                block = text.read(size)
        except UnicodeError:
            return False
    return True


def _keys(db: duckdb.DuckDBPyConnection, file: Path) -> list[str]:
    """In the order they are first seen. Empty unless each line is an object, and each key can name a column."""
    inside = plain = r'[^"\[\]{}]|"(?:[^"\\]|\\.)*"'
    for _ in range(DEEPEST - 1):
        inside = rf"{plain}|[\[{{](?:{inside})*[\]}}]"
    shallow = rf"\s*\{{(?:{inside})*\}}\s*"
    try:
        query = sql(_KEYS, shallow=shallow, file=glob.escape(str(file)), options=_OPTIONS, most=limits.COLUMNS + 1)
        found = db.execute(query).fetchall()
    except duckdb.InvalidInputException:
        return []
    usable = {key.lower() for key, never_twice in found if never_twice and key and key.isprintable()}
    return [key for key, _ in found] if len(usable) == len(found) <= limits.COLUMNS else []


def _as_written(value: Sql, decimal: str) -> Sql:
    return sql(
        "case when starts_with({v}, {mark}) then replace({v}[2:], '.', {decimal})"
        " when contains({v}, {mark}) then regexp_replace({v}, {quoted}, '\\1', 'g') when {v} <> '' then {v} end",
        v=value,
        mark=_MARK,
        decimal=decimal,
        quoted=f'"{_MARK}([^"]*)"',
    )
