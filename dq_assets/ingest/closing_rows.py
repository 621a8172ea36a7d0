"""The rows that end a table and are laid out unlike those above, as a total or an average is in any language."""

import re
from collections.abc import Sequence

from dq_assets.ingest.spellings import kinds

ROWS_COMPARED = 50
"""With fewer, a column that is now and then empty would often set the last row apart."""
MOST_CLOSING_ROWS = 6
"""A total, and a few statistics under it."""


def count_closing_rows(rows: Sequence[list[str]]) -> int:
    """How many of the last rows break the habit of a column: they have a gap, or a number where it has words."""
    looks = [kinds(row) for row in rows[-ROWS_COMPARED:] if len(row) == len(rows[-1])]
    closing = 0
    for column in zip(*looks, strict=True):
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
