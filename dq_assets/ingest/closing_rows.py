"""The rows that end a table and are laid out unlike those above, as a total or an average is in any language."""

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
