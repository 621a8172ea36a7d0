"""A look inside a workbook before calamine loads it whole: its size, and the cells that it would read as empty."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile

from dq_assets.ingest import limits
from dq_assets.ingest.cells import Delivered
from dq_assets.ingest.formats.compressed import too_large

Unread = dict[int, str | None]
"""In one row, by column from 0: an error's text, or None for a formula that has no result."""

_CELL = re.compile(rb'<(?:\w+:)?c\s([^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*)(?<!/)>(.*?)</(?:\w+:)?c>', re.DOTALL)
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)")
_ERROR = 5
"""xlrd's kind of cell."""
_FORMULA = re.compile(rb"<(?:\w+:)?f\b")


def unread_cells(delivered: Delivered) -> dict[str, dict[int, Unread]]:
    """By sheet and row: errors such as #DIV/0!, and formulas that were never calculated. Neither may pass for NULL."""
    with ZipFile(delivered.file) as book:
        most = min(limits.expanded(delivered.file.stat().st_size), limits.WORKBOOK_BYTES)
        if sum(part.file_size for part in book.infolist()) > most:
            raise too_large(delivered, most)
        # A program that calculates nothing asks for that on loading, and saves 0 for every result.
        zero_is_none = bool(re.search(rb'fullCalcOnLoad="(1|true)"', book.read("xl/workbook.xml")))
        return {sheet: _scan(delivered, sheet, book.read(part), zero_is_none) for sheet, part in _sheets(book)}


def old_error_cells(delivered: Delivered) -> dict[str, dict[int, Unread]]:
    """The same of an .xls file, whose format keeps it small."""
    import xlrd

    try:
        book = xlrd.open_workbook(delivered.file, logfile=io.StringIO(), ragged_rows=True)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, LookupError, AssertionError) as error:
        raise BadZipFile("not in Excel's format") from error
    return {
        sheet.name: {
            number: errors
            for number, row in enumerate(sheet.get_rows(), 1)
            if (errors := {n: xlrd.error_text_from_code[c.value] for n, c in enumerate(row) if c.ctype == _ERROR})
        }
        for sheet in book.sheets()
    }


def _sheets(book: ZipFile) -> Iterator[tuple[str, str]]:
    links = {link.get("Id"): link.get("Target", "") for link in fromstring(book.read("xl/_rels/workbook.xml.rels"))}
    for sheet in fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id") and (target := links[link]):
                yield sheet.get("name", ""), target[1:] if target.startswith("/") else f"xl/{target}"


def _scan(delivered: Delivered, sheet: str, xml: bytes, zero_is_none: bool) -> dict[int, Unread]:
    unread: dict[int, Unread] = defaultdict(dict)
    columns, rows = set(), set()
    for match in _CELL.finditer(xml):
        attributes, letters, row, body = match.groups()
        columns.add(letters)
        rows.add(row)
        if b't="e"' in attributes and (error := _VALUE.search(body)):
            unread[int(row)][_column(letters)] = error[1].decode(errors="replace")
        elif _FORMULA.search(body) and b't="str"' not in attributes and _has_no_result(body, zero_is_none):
            unread[int(row)][_column(letters)] = None
    # calamine sets aside memory for every cell up to the last, filled or not.
    if rows and (area := max(map(int, rows)) * (max(map(_column, columns)) + 1)) > limits.SHEET_CELLS:
        cause = f"it spans {area:,} cells, and the limit is {limits.SHEET_CELLS:,}. Is there a stray cell far out?"
        raise delivered.refused(cause, f'sheet "{sheet}"')
    return unread


def _has_no_result(body: bytes, zero_is_none: bool) -> bool:
    return not (result := _VALUE.search(body)) or (zero_is_none and result[1] == b"0")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * int(26**power) for power, letter in enumerate(reversed(letters))) - 1
