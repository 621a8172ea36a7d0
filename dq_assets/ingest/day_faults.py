"""An event time at either end of the calendar is a placeholder, and no day can be counted back or on from it."""

from collections.abc import Iterable
from datetime import date

from dq_assets.core import phrases
from dq_assets.core.deliveries import Fault

FIRST_DAY, LAST_DAY = date(100, 1, 1), date(9899, 12, 31)
"""A century inside what Python can hold, which is more than any window or baseline reaches."""


def day_fault(counts: Iterable[tuple[date | str | None, int]], column: str | None, path: str) -> Fault | None:
    """`counts` has the rows of each day. DuckDB gives a day as text if Python cannot hold it."""
    odd = [(day, rows) for day, rows in counts if isinstance(day, str) or (day and not FIRST_DAY <= day <= LAST_DAY)]
    if not odd:
        return None
    rows = sum(rows for _, rows in odd)
    return Fault(
        f"{path}, column {column}: {phrases.count(rows, 'row is', 'rows are')} dated at an end of the calendar, such"
        f" as {odd[0][0]}. If that stands for no date, list it in the column's `null_values`, as the file writes it.",
        rows,
    )
