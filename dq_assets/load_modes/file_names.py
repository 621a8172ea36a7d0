"""What a file's name hints at. A hint may order files, or choose what to ask, and it takes no row away."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from functools import lru_cache

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?=\D|$|\d{4}(?:\d\d)?(?!\d))")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)([-_.])(\d\d?)\2((?:19|20)\d\d)(?!\d)")
_PARTITIONS = re.compile(r"year=(\d{4})(/)month=(\d\d?)/day=(\d\d?)")


@lru_cache(maxsize=100_000)
def day_in_name(path: str) -> date | None:
    """The last, if there are several. Only where the year comes first, since 01-02-2025 is two different days."""
    for year, _, month, day in reversed(_YEAR_FIRST.findall(path) or _PARTITIONS.findall(path)):
        with suppress(ValueError):
            return date(int(year), int(month), int(day))
    return None


def days_in_names(paths: Collection[str]) -> dict[str, date]:
    """Also where the year comes last, if one order of day and month puts all the names closer together."""
    named = {path: day for path in paths if (day := day_in_name(path))}
    year_last = {path: found[-1] for path in paths if path not in named and (found := _YEAR_LAST.findall(path))}
    readings = {}
    for day_at, month_at in ((0, 2), (2, 0)) if year_last else ():
        with suppress(ValueError):
            days = {path: date(int(x[3]), int(x[month_at]), int(x[day_at])) for path, x in year_last.items()}
            readings[max(days.values()) - min(days.values())] = days
    return named | readings[min(readings)] if readings else named


def pattern_of(path: str) -> str:
    """What the names of a series have in common: all but their numbers."""
    return re.sub(r"\d+", "#", path)


def numbers_in(path: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,18}", path)]
