"""The last rows of a delimited file, and whether the very last may have been cut off inside its last value."""

import csv
import re
from pathlib import Path

ENDING_BYTES = 16_000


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
