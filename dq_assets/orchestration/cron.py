"""A cron expression, written so that Dagster reads it as dq does. Left alone, the two differ on the rarer forms."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from cronsim import CronSim


@dataclass(frozen=True)
class DagsterCron:
    text: str
    exact: bool
    """If not, Dagster has no way to name these days, and `text` has the right times on every day."""

    @classmethod
    def of(cls, cron: str) -> "DagsterCron":
        _, _, day, _, weekday = cron.upper().split()
        meant = CronSim(cron, datetime(2024, 1, 1))
        time = f"{_numbers(meant.minutes, 60)} {_numbers(meant.hours, 24)}"
        months = _numbers(meant.months, 12)
        if weekday == "*" and "L" not in day:
            return cls(f"{time} {_numbers(meant.days, 31)} {months} *", exact=True)
        if day == "*" and not re.search("[L#]", weekday):
            weekdays = {number % 7 for number in meant.weekdays if isinstance(number, int)}
            return cls(f"{time} * {months} {_numbers(weekdays, 7)}", exact=True)
        if (day, weekday) == ("L", "*") or (day == "*" and re.fullmatch("[0-6]#[1-4]", weekday)):
            return cls(f"{time} {day} {months} {weekday}", exact=True)
        return cls(f"{time} * {months} *", exact=False)


def _numbers(meant: Collection[int], possible: int) -> str:
    return "*" if len(meant) == possible else ",".join(map(str, sorted(meant)))
