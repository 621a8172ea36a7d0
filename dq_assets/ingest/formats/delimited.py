"""CSV and its kin. DuckDB parses a regular file; Python's reader finds the header, and takes over if DuckDB stops."""

import csv
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import duckdb

from dq_assets.core.phrases import count
from dq_assets.core.sql import sql
from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.formats.spool import read_csv, spool
from dq_assets.ingest.formats.text import is_utf8, lines, too_long
from dq_assets.ingest.headers import EMPTY, Header, Row, find_header, refuse_too_wide, unnamed

DELIMITERS = ",;\t|"

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    delimiter, header = _layout(delivered)
    header, place = _without_margin(header), f"line {header.line}"
    refuse_too_wide(delivered, len(header.names), place)

    def carefully() -> Cells:
        spooled = spool(db, delivered, header.names, _checked(delivered, delimiter, header))
        return replace(spooled, header_place=place, grid=True, unnamed=header.unnamed)

    def places(numbers: Sequence[int]) -> list[str]:
        with closing(_rows(delivered, delimiter, strict=False)) as rows:
            starts = (line for line, cells in islice(rows, header.index + 1, None) if cells or len(header.names) == 1)
            return [f"line {line}" for n, line in enumerate(islice(starts, numbers[-1]), 1) if n in numbers]

    # DuckDB takes the first line break that it meets, quoted or not, for the file's kind of line end.
    if _padded(header) or any("\n" in name or "\r" in name for name in header.names):
        return carefully()
    file = delivered.file
    if header.index or not is_utf8(delivered):
        # The two parsers need not agree on how many rows a title takes, so DuckDB is not shown one.
        file = delivered.scratch()
        with file.open("w", encoding="utf-8", newline="") as out:
            out.writelines(islice(lines(delivered), header.line - 1, None))
    options = sql("delim = {d}, max_line_size = {most}", d=delimiter, most=limits.LINE_LENGTH)
    relation = read_csv(file, map(cell, range(len(header.names))), options)
    return Cells(
        header.names, relation, places, place, grid=True, unnamed=header.unnamed, text=file, carefully=carefully
    )


def _layout(delivered: Delivered) -> tuple[str, Header]:
    """The delimiter is the one under which a row names the most columns of the contract."""
    with closing(lines(delivered)) as text:
        top = list(islice(text, limits.ROWS_ABOVE_HEADER + 1))
    found = []
    for delimiter in sorted(DELIMITERS, key=lambda mark: mark == delivered.contract.decimal):
        rows = list(_parse(delivered, iter(top), delimiter, strict=False))
        if header := find_header(rows, delivered.contract):
            if header.score == len(delivered.contract.columns) > 1:
                return delimiter, header
            regular = sum(len(cells) == len(header.names) > 1 for _, cells in rows[header.index :])
            found.append(((header.score, len(header.names) > 1, regular, len(header.names)), delimiter, header))
    if not found:
        raise delivered.refused(EMPTY)
    _, delimiter, header = max(found, key=lambda candidate: candidate[0])
    return delimiter, header


def _without_margin(header: Header) -> Header:
    """Spreadsheets save empty columns on the right. They are no columns, so a row that spills into them is too long."""
    names = list(header.names)
    while not names[-1].strip() and unnamed(len(names) - 1) not in header.unnamed:
        names.pop()
    return replace(header, names=names)


def _padded(header: Header) -> bool:
    """In `sku, qty, net`, the space belongs to the delimiter."""
    first, *others = header.names
    return bool(others) and first == first.strip() and all(name == " " + name.strip() for name in others)


def _rows(delivered: Delivered, delimiter: str, strict: bool) -> Generator[Row]:
    with closing(lines(delivered)) as text:
        yield from _parse(delivered, text, delimiter, strict)


def _parse(
    delivered: Delivered, text: Iterator[str], delimiter: str, strict: bool, line: int = 1, padded: bool = False
) -> Iterator[Row]:
    reader, first = csv.reader(text, delimiter=delimiter, strict=strict, skipinitialspace=padded), line
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a quote is never closed, or a value is past the limit of {limits.LINE_LENGTH:,} characters."
        elif "end of data" in str(error):
            cause = "a quote is never closed. Was the file cut short?"
        else:
            cause = 'text follows a closing quote. A quote inside a quoted value is written twice: "".'
        raise delivered.refused(cause, f"line {line}") from error


def _checked(delivered: Delivered, delimiter: str, header: Header) -> Iterator[Row]:
    width = len(header.names)
    with closing(lines(delivered)) as text:
        table = islice(text, header.line - 1, None)
        rows = _parse(delivered, table, delimiter, strict=True, line=header.line, padded=_padded(header))
        for line, cells in islice(rows, 1, None):
            joined = "".join(cells)
            if not joined.strip():
                continue
            if len(joined) > limits.LINE_LENGTH:
                raise too_long(delivered, line)
            if len(cells) < width or "".join(cells[width:]).strip():
                hint = "Was it cut short?" if len(cells) < width else f"A value with {delimiter!r} in it needs quotes."
                cause = f"the row has {count(len(cells), 'field')} and the header has {width}. {hint}"
                raise delivered.refused(cause, f"line {line}")
            yield line, cells[:width]
