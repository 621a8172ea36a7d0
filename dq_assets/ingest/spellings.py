"""The ways in which people write dates and numbers: offered in messages, and tried by `dq init`."""

import re
from collections.abc import Iterable
from datetime import datetime

NULL_WORDS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N", "-", "--", "?", ".")
NUMBER_MARKS = ((".", None), (",", None), (".", ","), (",", "."), (",", " "), (".", " "), (".", "'"))
"""Pairs of `decimal` and `thousands`."""
TOTALS_STEMS = (
    *("total", "sum", "carried forward", "brought forward", "gesamt", "totaal", "totaux", "razem", "итого"),
    *("合計", "合计", "总计", "小計", "小计"),
)
_TOTAL = (
    r"((grand|sub|overall)[ -]?)?(total[es]?|totaal|totaux|sum|summe|gesamt(summe|betrag|ergebnis)?|zwischensumme"
    r"|carried forward|brought forward|razem|итого|合計|合计|总计|小計|小计)"
)
TOTALS_LABEL = rf"(?i)^\s*{_TOTAL}\s*(:.*)?$"
"""What a row of totals is called. Python and DuckDB read these patterns alike."""
TOTALS_PHRASE = rf"(?i)^(\s*{_TOTAL}([ :(-].{{0,60}})?|.{{1,60}} {_TOTAL}:?)$"
"""What may be one, or a name: `Total for June`, `East Total`, `Total Energies`."""

CURRENCY = (
    r"[A-Z]{0,3}\$|[€£¥₹₩₽₺₪₫฿₴₦₱]|zł|Kč|kr\.?|Fr\.|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF"
    "|RON|TRY|BRL|MXN|ZAR|SGD|HKD|KRW|ILS|AED"
)

_NUMBER = re.compile(rf"[-+(−]? ?({CURRENCY})? ?[-+(]?[.,]?\d[\d.,'’ \u00a0\u202f]*([eE][-+]?\d+)?({CURRENCY}|%)?[-)]?")
_DATE = re.compile(
    r"\d{1,4}([-/.]|\. )\d\d?\1\d{2,4}\b|\d{4}-\d\d-\d|\d\d?[ -][A-Za-z]{3,9}[ -]\d\d|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_RULE = re.compile(r"[-=_+|: ]*(---|===|___)[-=_+|: ]*")


def is_a_rule(cells: Iterable[str]) -> bool:
    """A line that is drawn across a table, and has no value."""
    return bool(_RULE.fullmatch("".join(cells).strip()))


def kinds(cells: Iterable[str]) -> list[str]:
    """What each looks like: a `date`, a `number`, `null`, `words`, or nothing."""

    def kind(text: str) -> str:
        if not text or text in NULL_WORDS:
            return text and "null"
        return "date" if _DATE.match(text) else "number" if _NUMBER.fullmatch(text) else "words"

    return [kind(text.strip()) for text in cells]


_DAYS = [
    *(
        mark.join(order)
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *(mark.join(("%Y", "%m", "%d")) for mark in ("-", "/", ".", "")),
    *(mark.join(order) + "." for mark in (".", ". ") for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"))),
    "%d. %m. %Y",
    "%Y年%m月%d日",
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
_ZONE = re.compile(r" ?\(?(UTC|GMT|[PMCE][SD]T|CES?T)\)?$")


def date_formats(text: str) -> list[str]:
    """Each format that reads this value. There are two if its day and month could be either way round."""
    text = text.strip()
    if fine := re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d\.\d{7,9}(Z|[+-][\d:]+)?", text):
        return [f"%Y-%m-%d{fine[1]}%H:%M:%S.%n{'%z' if fine[2] else ''}"]
    if not 6 <= len(text) <= 50 or not re.search(r"\d\d", text):
        return []
    if zone := _ZONE.search(text):
        return [pattern + zone[0] for pattern in date_formats(text[: zone.start()]) if "%M" in pattern]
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
