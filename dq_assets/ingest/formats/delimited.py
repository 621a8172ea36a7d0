"""CSV and its kin. DuckDB parses a regular file; Python's reader finds the header, and takes over if DuckDB stops."""

import csv
import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb

from dq_assets.core.sql import sql
from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.closing_rows import count_closing_rows
from dq_assets.ingest.formats.fixed_width import widths_of
from dq_assets.ingest.formats.spool import read_csv, spool_table
from dq_assets.ingest.formats.stray_quotes import has_a_quoted_line_break, refuse_swallowed_rows
from dq_assets.ingest.formats.text import is_utf8, lines, too_long
from dq_assets.ingest.headers import EMPTY, Header, Row, find_header, require_sound, unnamed
from dq_assets.ingest.rows import has_rules, is_a_remark, is_bare
from dq_assets.ingest.spellings import is_a_rule

DELIMITERS = ",;\t|"

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
ENDING_BYTES = 16_000


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    delimiter, header, first_row = _layout(delivered)
    header, file = _without_margin(header, delivered), delivered.file
    require_sound(delivered, header, "line")
    if header.index or not is_utf8(delivered):
        # The two parsers need not agree on how many rows a title takes, so DuckDB is not shown one.
        file = delivered.scratch()
        with file.open("w", encoding="utf-8", newline="") as out:
            out.writelines(islice(lines(delivered), header.line - 1, None))
    if not delivered.cuts_long_rows and has_a_quoted_line_break(file):
        with closing(_rows(delivered, delimiter, strict=False)) as parsed:
            refuse_swallowed_rows(delivered, islice(parsed, header.rows_before_data, None), delimiter)
    last, character = last_rows(file, delimiter)
    cut = may_be_cut(last, character) and not delivered.contract.footer
    ending = character in "\r\n", "its last line has no line break, and its last value may be cut off" * cut

    def carefully() -> Cells:
        rows = _checked(delivered, delimiter, header)
        return replace(spool_table(db, delivered, header, rows, "line", delimiter), ending=ending)

    def places(numbers: Sequence[int]) -> list[str]:
        with closing(_rows(delivered, delimiter, strict=False)) as rows:
            starts = (line for line, cells in islice(rows, header.index + 1, None) if cells or len(header.names) == 1)
            return [f"line {line}" for n, line in enumerate(islice(starts, numbers[-1]), 1) if n in numbers]

    # DuckDB takes the first line break that it meets, quoted or not, for the file's kind of line end.
    irregular = _padded(header) or any("\n" in name or "\r" in name for name in header.names)
    irregular |= header.is_drawn or any(map(is_a_rule, [first_row, *last]))
    ends = [first_row, *last[1:]]  # In a short file, `last` starts with the first row.
    irregular |= bool(count_closing_rows(ends)) and is_a_remark(ends[-1], first_row)
    if irregular or has_rules(delivered) or (last and is_bare(last[-1], len(header.names))):
        return carefully()
    options = sql("delim = {d}, max_line_size = {most}", d=delimiter, most=limits.LINE_LENGTH)
    relation = read_csv(file, map(cell, range(len(header.names))), options)
    quick = Cells(header.names, relation, places, f"line {header.line}", grid=True, unnamed=header.unnamed, text=file)
    return replace(quick, carefully=carefully, ends=ends, ending=ending, not_data=header.titles)


def _layout(delivered: Delivered) -> tuple[str, Header, list[str]]:
    """The delimiter, the header and the first row. The delimiter is the one under which the most columns are named."""
    contract = delivered.contract
    with closing(lines(delivered)) as text:
        top = list(islice(text, limits.rows_to_search(contract.header_line)))
    found = []
    for delimiter in sorted(contract.delimiter or DELIMITERS, key=lambda mark: mark == contract.decimal):
        rows = list(_parse(delivered, iter(top), delimiter, strict=False))
        if header := find_header(rows, contract):
            is_ruled = any(is_a_rule(cells) for _, cells in rows[max(header.index - 1, 0) : header.index + 2])
            header = replace(header, is_drawn=delimiter == "|" and is_ruled)
            table = [cells for _, cells in rows[header.index :] if cells and not is_a_rule(cells)] or [header.names]
            fits = header.is_data and len(header.names) == len(contract.columns)
            width = max(n for n, name in enumerate(header.names, 1) if name.strip())
            regular = sum(1 < width <= len(cells) <= len(header.names) + 1 for cells in table)
            clean = not any(mark in name for name in header.names for mark in ";\t|")
            merit = header.score, fits, width > 1, clean, header.rows > 0 and regular > 1, regular, width
            found.append(
                (merit, delimiter, header, next((cells for _, cells in rows[header.index + 1 :] if cells), []))
            )
            if header.score == len(contract.columns) > 1:
                break
    if not found:
        raise delivered.refused(EMPTY)
    (score, _, several, _, _, regular, _), delimiter, header, first_row = max(found, key=lambda candidate: candidate[0])
    is_irregular = not several or regular * 2 < sum(not is_a_rule([line]) for line in top)
    if not score and not contract.delimiter and is_irregular and len(contract.columns) != 1:
        _refuse_other_layouts(delivered, top)
    return delimiter, header, first_row


def _refuse_other_layouts(delivered: Delivered, top: list[str]) -> None:
    filled = [line.strip() for line in top if line.strip()]
    if widths := widths_of(top):
        raise delivered.refused(f"its columns stand at fixed places: `widths: {widths}`.", widths=widths)
    for mark in "~^:\x01\x1f¦ ":
        counts = {line.count(mark) for line in filled}
        if len(filled) > 2 and len(counts) == 1 and counts != {0} and (mark not in ": " or min(counts) > 1):
            named = "space" if mark == " " else mark
            raise delivered.refused(
                f"its values are parted by {mark!r}: `delimiter: {json.dumps(named)}`.", delimiter=named
            )


def _without_margin(header: Header, delivered: Delivered) -> Header:
    """Spreadsheets save empty columns on the right. They are no columns, so a row that spills into them is too long."""
    names = list(header.names)
    placed = delivered.contract.positions.values()
    while not names[-1].strip() and unnamed(len(names) - 1) not in header.unnamed and len(names) - 1 not in placed:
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
    with closing(lines(delivered)) as text:
        table: Iterator[str] = islice(text, header.line - 1, None)
        if delimiter != "\t":  # Some put a tab after a value, to keep a spreadsheet from taking it for a number.
            table = (re.sub(rf'(?<!")"\t(?={re.escape(delimiter)}|\r?$)', '"', x) if "\t" in x else x for x in table)
        if isinstance(footer := delivered.contract.footer, str):
            table = _with_a_well_formed_footer(table, footer, delimiter)
        rows = _parse(delivered, table, delimiter, strict=True, line=header.line, padded=_padded(header))
        for line, cells in islice(rows, 0 if header.is_data else 1, None):
            if sum(map(len, cells)) > limits.LINE_LENGTH:
                raise too_long(delivered, line)
            yield line, [text.strip() for text in cells] if header.is_drawn else cells


def _with_a_well_formed_footer(text: Iterator[str], footer: str, delimiter: str) -> Iterator[str]:
    """A footer may have stray quotes. Its lines are only counted, so they lose them."""
    in_quotes = False
    for line in text:
        if not in_quotes and line.lstrip(f'" {delimiter}').startswith(footer):
            yield line.replace('"', "")
            yield from (rest.replace('"', "") for rest in text)
        else:
            in_quotes ^= line.count('"') % 2 == 1
            yield line


def last_rows(file: Path, delimiter: str) -> tuple[list[list[str]], str]:
    """Of a UTF-8 file, as near as can be told from its end; and its last character."""
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - ENDING_BYTES, 0))
        text = stream.read().decode(errors="ignore")
    rows = (next(csv.reader([line], delimiter=delimiter), []) for line in re.split(r"[\r\n]+", text)[1:])
    return [row for row in rows if "".join(row).strip()], text[-1:]


def may_be_cut(rows: list[list[str]], last_character: str) -> bool:
    """Unless its last value is plainly whole: closed by a quote, or written just as those above it are."""
    if not rows or last_character in '\r\n"':
        return False
    value, others = rows[-1][-1], {row[-1] for row in rows[:-1] if len(row) == len(rows[-1])}
    if not others:
        return True
    if decimals := _decimals(value):
        return {_decimals(other) for other in others if other} != {decimals}
    if {len(other) for other in others} == {len(value)}:
        return False
    return value not in others or any(other != value and other.startswith(value) for other in others)


def _decimals(text: str) -> int:
    fraction = re.search(r"\d[.,](\d+)$", text)
    return len(fraction[1]) if fraction else 0
