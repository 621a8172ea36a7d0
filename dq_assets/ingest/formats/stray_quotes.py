"""An opening quote that an inch mark closes some rows later makes one valid value of all the rows between."""

import re
from collections.abc import Iterable
from pathlib import Path

from dq_assets.ingest import limits
from dq_assets.ingest.cells import Delivered
from dq_assets.ingest.headers import Row
from dq_assets.ingest.spellings import kinds

_ALL_BUT_QUOTES_AND_BREAKS = bytes(set(range(256)) - set(b'"\r\n'))


def has_a_quoted_line_break(file: Path) -> bool:
    """True if some line of a UTF-8 file has an odd number of quotes. This spares nearly every file a second parsing."""
    with file.open("rb") as stream:
        while block := stream.read(1 << 20) + stream.readline(limits.LINE_LENGTH):
            if b'"' in block and b'"' in block.translate(None, _ALL_BUT_QUOTES_AND_BREAKS).replace(b'""', b""):
                return True
    return False


def refuse_swallowed_rows(delivered: Delivered, rows: Iterable[Row], delimiter: str) -> None:
    for line, cells in rows:
        for at, text in enumerate(cells):
            if delimiter in text and ("\n" in text or "\r" in text) and _is_whole_rows(cells, at, delimiter):
                cause = (
                    "a quote opens here and closes on a later line, and the lines between read as rows of the table."
                    ' Put a value that has a quote inside quotes, and write its quote twice: "".'
                )
                raise delivered.refused(cause, f"line {line}")


def _is_whole_rows(cells: list[str], at: int, delimiter: str) -> bool:
    """Without its quotes, the value gives rows that are all as wide as this one, and laid out alike."""
    first, *others = (text.split(delimiter) for text in re.split(r"[\r\n]+", cells[at]))
    rows = [[*cells[:at], *first], *others[:-1], [*others[-1], *cells[at + 1 :]]]
    if any(len(row) != len(cells) for row in rows):
        return False
    columns = [set(column) for n, column in enumerate(zip(*map(kinds, rows), strict=True)) if n != at]
    if any(len(column - {"", "null"}) > 1 for column in columns):
        return False
    # In a table of words only, the lines of an address may fit by chance. There, only an inch mark is evidence.
    ends_in_inches = cells[at][-1].isdigit() and f"{delimiter} " not in cells[at]
    return '"' not in cells[at] and (ends_in_inches or {"number"} in columns or {"date"} in columns)
