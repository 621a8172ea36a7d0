"""The day in a file's name."""

import re
from contextlib import suppress
from datetime import date

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?=\D|$|\d{4}(?:\d\d)?(?!\d))")
_PARTITIONS = re.compile(r"year=(\d{4})(/)month=(\d\d?)/day=(\d\d?)")


def day_in_name(path: str) -> date | None:
    """The last, if there are several. Only where the year comes first, since 01-02-2025 is two different days."""
    for year, _, month, day in reversed(_YEAR_FIRST.findall(path) or _PARTITIONS.findall(path)):
        with suppress(ValueError):
            return date(int(year), int(month), int(day))
    return None
