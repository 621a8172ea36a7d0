"""The rows around a table that are not data, and may be as wide as its rows.

A total or an average is laid out unlike the rows above it, in any language. A batch file opens and closes with control
records, such as `HDR` and `TRL`.
"""

import re
from collections.abc import Sequence

import duckdb

from dq_assets.core.sql import sql
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered
from dq_assets.ingest.spellings import kinds

ROWS_COMPARED = 50
"""With fewer, a column that is now and then empty would often set the last row apart."""
MOST_CLOSING_ROWS = 6
"""A total, and a few statistics under it."""
_OPENS = re.compile(r"H|HDR|HEADER", re.IGNORECASE)
_CLOSES = re.compile(
    r"T|TRL|TRLR|TLR|TRAILER|FTR|FOOTER|EOF|(row|record|line)s?[ _]?count:?|(count|rows|records):?", re.IGNORECASE
)


def count_closing_rows(rows: Sequence[list[str]]) -> int:
    """How many of the last rows break the habit of a column: they have a gap, or a number where it has words."""
    layouts = [kinds(row) for row in rows[-ROWS_COMPARED:] if len(row) == len(rows[-1])]
    closing = 0
    for column in zip(*layouts, strict=True):
        usual = column.count(column[0])
        is_a_habit = usual > 1 and column[0] not in ("", "null") and column[0] not in column[usual:]
        if is_a_habit and len(column) - usual <= MOST_CLOSING_ROWS:
            closing = max(closing, len(column) - usual)
    return closing


def towers_over(row: list[str], others: Sequence[list[str]]) -> bool:
    """True if one of the row's numbers is large enough to be the sum of its column. Few rows of data are."""
    others = [other for other in others[-ROWS_COMPARED:] if len(other) == len(row)]
    for at, kind in enumerate(kinds(row)):
        if kind == "number" and len(others) > 1:
            size, sizes = _size(row[at]), [_size(other[at]) for other in others]
            if size >= max(sizes) and size * 2 > sum(sizes):
                return True
    return False


def _size(number: str) -> float:
    """Its whole part, whichever marks it is written with."""
    whole = re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", number)
    return float(re.sub(r"\D", "", whole) or 0)


def is_a_header_record(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """For `dq init`. `H` alone may be a code, unless the rows under it are tagged `D`, for detail."""
    if not cells or not _OPENS.fullmatch(tag := cells[0].strip()) or not re.search(r"\d", "".join(cells)):
        return False
    tags = [row[0].strip() for row in below if row]
    return tag not in tags and (len(tag) > 1 or tags[:1] == ["D"])


def is_a_trailer(cells: Sequence[str], above: Sequence[str]) -> bool:
    return bool(cells and _CLOSES.fullmatch(cells[0].strip())) and cells[:1] != above[:1]


def refuse_a_trailer(db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: Cells) -> None:
    """A tag may be a code, so the row must also count the others, or answer a header record."""
    ends, contract = [row for row in cells.ends if row], delivered.contract
    if len(ends) < 2 or contract.footer is not None or delivered.cuts_long_rows:
        return
    if not all(is_a_trailer(ends[-1], row) for row in ends[:-1] if row != ends[-1]):
        return
    if not _CLOSES.fullmatch(tag := ends[-1][0].strip()):
        return
    [(rows,)] = db.execute(sql("select count(*) from {r}", r=cells.relation)).fetchall()
    as_a_total = "select 1 from {r} where dq_row = {last} and not ({is_data})"
    if cells.is_data and db.execute(sql(as_a_total, r=cells.relation, last=rows, is_data=cells.is_data)).fetchall():
        return
    counts = {str(rows + more) for more in (-2, -1, 0, 1)} - {"0"}
    is_opened = contract.header_rows == 0 and is_a_header_record(ends[0], ends[1:])
    counts_the_rows = any(text.strip().lstrip("0") in counts for text in ends[-1][1:])
    if len(tag) == 1:  # Among other single letters, it is one more code.
        counts_the_rows &= len({row[0] for row in ends[1:-1]}) == 1
    if rows > 1 and (is_opened or counts_the_rows):
        cause = "it seems to be a trailer record. If so, say `footer: 1`. If it is data: `footer: 0`."
        if is_opened:
            cause += " To leave out the header record too, give the next line in `header_line`."
        raise BadDelivery(delivered.refused(cause, *cells.places([rows])).fault, {"footer": 1}, is_a_guess=True)
