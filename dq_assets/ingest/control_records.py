"""The records that open and close a batch file, such as `HDR` and `TRL`. They may be as wide as its rows."""

import re
from collections.abc import Sequence

import duckdb

from dq_assets.core.sql import sql
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered

_OPENS = re.compile(r"H|HDR|HEADER", re.IGNORECASE)
_CLOSES = re.compile(
    r"T|TRL|TRLR|TLR|TRAILER|FTR|FOOTER|EOF|(row|record|line)s?[ _]?count:?|(count|rows|records):?", re.IGNORECASE
)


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
