"""Fetch a window from Postgres with COPY, in the same text as `row_by_row.py` gives.

DuckDB respells the usual values of the usual types. Any other value goes through the driver's own loader.
"""

import glob
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import Any

import duckdb
import psycopg
import sqlalchemy as sa
from duckdb.func import FunctionNullHandling
from duckdb.sqltypes import DOUBLE, INTEGER, VARCHAR
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format

from dq_assets.core.errors import BuildError
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.ingest.cells import cell
from dq_assets.ingest.database.cursor import Cursor
from dq_assets.ingest.database.window import LONGEST_ROW, Window, as_text, require_usable


@dataclass(frozen=True)
class _Spelling:
    """Templates over `{v}`, a value as Postgres writes it."""

    usual: str
    """The condition under which the other two hold."""
    text: str = "{v}"
    position: str = ""
    """As a cursor. Empty if Python must tell."""


_ORDINARY_YEAR = "{v} like '____-__-%' and {v} between '0003' and '9998' and {v} not like '%BC'"
_WALL_CLOCK, _INSTANT = "epoch_us(cast({v} as timestamp))", "epoch_us(cast({v} as timestamptz))"
_SPELLINGS = {
    **dict.fromkeys(("text", "varchar", "bpchar", "uuid", "numeric"), _Spelling("true")),
    **dict.fromkeys(("int2", "int4", "int8"), _Spelling("true", position="cast({v} as double)")),
    "bool": _Spelling("true", "case {v} when 't' then 'true' else 'false' end"),
    "date": _Spelling(_ORDINARY_YEAR, position=f"{_WALL_CLOCK} / 1e6"),
    "timestamp": _Spelling(_ORDINARY_YEAR, "if(strlen({v}) = 19, {v}, rpad({v}, 26, '0'))", f"{_WALL_CLOCK} / 1e6"),
    "timestamptz": _Spelling(
        _ORDINARY_YEAR,
        f"replace(strftime(make_timestamp({_INSTANT}), '%Y-%m-%d %H:%M:%S.%f+00:00'), '.000000', '')",
        f"{_INSTANT} / 1e6",
    ),
}
_SPELLING_OF_OID = {psycopg.postgres.types[kind].oid: spelling for kind, spelling in _SPELLINGS.items()}
_READ = (
    "read_csv({file}, columns = {{one: 'varchar', {columns}}}, auto_detect = false, header = false, delim = ',',"
    " quote = '\"', escape = '\"', new_line = '\\n', comment = '', allow_quoted_nulls = false, compression = 'none',"
    " hive_partitioning = false, strict_mode = true, parallel = false, max_line_size = {most}, buffer_size = {most})"
)


@dataclass(frozen=True)
class _Column:
    raw: Sql
    spelling: _Spelling
    load: Callable[[str], Any]

    def usually(self, template: str, otherwise: Sql | None) -> Sql:
        choice = f"case when {{v}} is null then null when {self.spelling.usual} then {template} else {{otherwise}} end"
        return sql(choice, v=self.raw, otherwise=otherwise)


def fetch(
    db: duckdb.DuckDBPyConnection, source: sa.Connection, query: sa.Select[Any], cursor: Cursor | None, folder: Path
) -> Window:
    source.exec_driver_sql("set local client_encoding = 'UTF8'")
    driver: Any = source.connection.driver_connection
    file = folder / "rows.csv"
    described = _copy_out(driver, query.compile(source), cursor, file)
    headers = [header for header, _ in described]
    columns = [_column(driver, name(f"raw{at}"), oid) for at, (_, oid) in enumerate(described)]
    declared = join(sql("{raw}: 'varchar'", raw=column.raw) for column in columns)
    rows = sql(_READ, file=glob.escape(str(file)), columns=declared, most=LONGEST_ROW)
    cells = _cells(db, columns)
    if cursor:
        _store_with_positions(db, cells, rows, cursor, columns[cursor.index_in(headers)])
    else:
        db.execute(sql("create table copied as select {c}, cast(null as double) as position from {r}", c=cells, r=rows))
    file.unlink()
    return Window(headers, Sql("copied"))


def _copy_out(driver: Any, query: sa.Compiled, cursor: Cursor | None, file: Path) -> list[tuple[str, int]]:
    """Gives each column's name and type. The transaction holds the tables' locks, so those cannot change meanwhile."""
    with driver.cursor() as session, file.open("wb") as out:
        session.execute(f"{query} limit 0", query.params)
        described = [(column.name, column.type_code) for column in session.description]
        require_usable([header for header, _ in described], cursor)
        # Without the 1, a lone NULL would be an empty line.
        with session.copy(f"copy (select 1, * from ({query}) as rows) to stdout (format csv)", query.params):
            _receive(driver.pgconn, out.write)
    return described


def _receive(libpq: Any, write: Callable[[bytes], object]) -> None:
    """psycopg's own loop costs three times as much for each row."""
    with DefaultSelector() as socket:
        socket.register(libpq.socket, EVENT_READ)
        while (row := libpq.get_copy_data(1))[0] >= 0:
            if row[0]:
                write(row[1])
            else:
                socket.select()
                libpq.consume_input()
    for result in list(iter(libpq.get_result, None)):
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)


def _column(driver: Any, raw: Sql, oid: int) -> _Column:
    load = Transformer(driver).get_loader(oid, Format.TEXT).load
    return _Column(raw, _SPELLING_OF_OID.get(oid, _Spelling("false")), lambda text: load(text.encode()))


def _cells(db: duckdb.DuckDBPyConnection, columns: list[_Column]) -> Sql:
    def text_of(at: int, raw: str) -> str | None:
        return as_text(columns[at].load(raw))

    db.create_function("text_of", text_of, [INTEGER, VARCHAR], VARCHAR, null_handling=FunctionNullHandling.SPECIAL)
    texts = (c.usually(c.spelling.text, sql("text_of({at}, {v})", at=at, v=c.raw)) for at, c in enumerate(columns))
    return join(sql("{text} as {c}", text=text, c=cell(at)) for at, text in enumerate(texts))


def _store_with_positions(
    db: duckdb.DuckDBPyConnection, cells: Sql, rows: Sql, cursor: Cursor, column: _Column
) -> None:
    """The cursor sees each unusual value, and the highest of the usual ones that its mark may follow."""
    faults: list[BuildError] = []

    def see(raw: str) -> float | None:
        try:
            return cursor.see(column.load(raw))
        except BuildError as fault:  # DuckDB would reword it.
            faults[:] = faults or [fault]
            return None

    db.create_function("see", see, [VARCHAR], DOUBLE, null_handling=FunctionNullHandling.SPECIAL, side_effects=True)
    seen, in_sql = sql("see({v})", v=column.raw), column.spelling.position
    position = column.usually(in_sql, seen) if in_sql else sql("if({v} is null, null, {s})", v=column.raw, s=seen)
    usual = column.usually("{v}", None) if in_sql else Sql("cast(null as varchar)")
    query = "create table copied as select {cells}, {position} as position, {usual} as usual from {rows}"
    db.execute(sql(query, cells=cells, position=position, usual=usual, rows=rows))
    if faults:
        raise faults[0]
    for (sample,) in db.execute("select usual from copied where usual is not null limit 1").fetchall():
        query = "select usual from copied where usual is not null and position <= {last} order by position desc limit 1"
        for (highest,) in db.execute(sql(query, last=cursor.present(column.load(sample)))).fetchall():
            cursor.see(column.load(highest))
