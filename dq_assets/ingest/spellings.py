"""The ways in which people write dates and numbers: offered in messages, and tried by `dq init`."""

import re
from datetime import datetime

NULL_WORDS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N", "-", "?", ".")
NUMBER_MARKS = ((".", None), (",", None), (".", ","), (",", "."), (",", " "), (".", " "), (".", "'"))
"""Pairs of `decimal` and `thousands`."""
TOTALS_LABEL = r"(?i)^\s*((grand )?totals?|sum):?\s*$"
"""What a row of totals is called. Python and DuckDB read this pattern alike."""

_DAYS = [
    *(
        mark.join(order)
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *(mark.join(("%Y", "%m", "%d")) for mark in ("-", "/", ".", "")),
    *(
        mark.join(("%d", month, year))
        for mark in (" ", "-", "/", "")
        for month in ("%b", "%B")
        for year in ("%Y", "%y")
    ),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
]
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%z", "%H:%M:%S %z")


def date_formats(text: str) -> list[str]:
    """Each format that reads this value. There are two if its day and month could be either way round."""
    text = text.strip()
    if fine := re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d\.\d{7,9}(Z|[+-][\d:]+)?", text):
        return [f"%Y-%m-%d{fine[1]}%H:%M:%S.%n{'%z' if fine[2] else ''}"]
    if not 6 <= len(text) <= 50 or not re.search(r"\d\d", text):
        return []
    clock = re.search(r"(T|,? |:)(\d\d?:\d\d.*)", text)
    days = [day for day in _DAYS if _reads(day, text[: clock.start()] if clock else text)]
    if not clock:
        return days
    return [day + clock[1] + time for day in days for time in _CLOCKS if _reads(time, clock[2])]


def _reads(pattern: str, text: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except ValueError:
        return False
    return pattern != "%Y%m%d" or len(text) == 8
