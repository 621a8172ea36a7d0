"""Hand rows that Python has parsed to DuckDB through a plain file, so they stream and are typed like any other."""

import csv
import glob
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.closing_rows import ROWS_COMPARED
from dq_assets.ingest.headers import Header, Names, Row, require_sound
from dq_assets.ingest.rows import data_rows


def read_csv(file: Path, columns: Iterable[Sql], options: Sql) -> Sql:
    """Nothing is left for DuckDB to guess."""
    return sql(
        "read_csv({file}, columns = {{{columns}}}, auto_detect = false, header = true, quote = '\"', escape = '\"', "
        "comment = '', compression = 'none', hive_partitioning = false, strict_mode = true, {options})",
        file=glob.escape(str(file)),
        columns=join(sql("{c}: 'varchar'", c=column) for column in columns),
        options=options,
    )


def spool(
    db: duckdb.DuckDBPyConnection, delivered: Delivered, headers: Sequence[str], rows: Iterable[Row], unit: str = "line"
) -> Cells:
    """`headers` may grow while the rows are read; the rows before are then short."""
    file = delivered.scratch()
    with file.open("w", encoding="utf-8", newline="") as out:
        out.write("line\r\n")
        csv.writer(out).writerows((line, *cells) for line, cells in rows)
    options = sql(
        "delim = ',', null_padding = true, parallel = false, max_line_size = {most}, buffer_size = {buffer}",
        most=4 * limits.LINE_LENGTH,
        buffer=16 * limits.LINE_LENGTH,
    )
    relation = read_csv(file, [name("line"), *map(cell, range(len(headers)))], options)

    def places(numbers: Sequence[int]) -> list[str]:
        query = "select line from (select row_number() over () as n, line from {r}) where n in ({ns}) order by n"
        return [f"{unit} {line}" for (line,) in db.execute(sql(query, r=relation, ns=join(numbers))).fetchall()]

    return Cells(headers, relation, places, text=file)


def spool_table(
    db: duckdb.DuckDBPyConnection,
    delivered: Delivered,
    header: Header,
    rows: Iterable[Row],
    unit: str,
    separator: str = "",
) -> Cells:
    """`rows` follow the header, and may end in a footer."""
    require_sound(delivered, header, unit)
    ends: list[list[str]] = []
    filled = kept = 0

    def counted() -> Iterator[Row]:
        nonlocal filled
        for row in rows:
            filled += bool("".join(row[1]).strip())
            yield row

    def noting_the_ends() -> Iterator[Row]:
        nonlocal kept
        for row in data_rows(delivered, counted(), len(header.names), unit, separator):
            kept += 1
            ends.append(row[1])
            del ends[1:-ROWS_COMPARED]
            yield row

    spooled = spool(db, delivered, header.names, noting_the_ends(), unit)
    return replace(
        spooled,
        header_place=f"{unit} {header.line}",
        grid=True,
        unnamed=header.unnamed,
        ends=ends,
        not_data=header.titles + filled - kept,
    )


def column_types(delivered: Delivered) -> Callable[..., str]:
    """The contract's type for a header, so that a cell that holds a true number can be spelled as the source's are."""
    names, columns = Names(delivered.contract), delivered.contract.columns
    return lambda header, at=-1: columns[column].type if (column := names.column(header, at)) else "text"
