"""The statistics of a profile: how each is compared, how much it may always move, and how a change reads."""

from dataclasses import dataclass, replace
from math import asin, exp, sqrt
from typing import NamedTuple

from dq_assets.core import phrases

TABLE = ""
"""The column of a statistic that is about whole rows."""


@dataclass(frozen=True)
class Statistic:
    name: str
    floor: float
    """A change of this size is always noise. Shares are compared by the arcsine of their root."""
    words: str
    is_share: bool = True
    least: float = 0.1
    """No smaller change in the value itself is worth a word."""
    gross: float | None = None
    """A change of form, from this size on. None for a statistic of behaviour, which only warns."""
    only_rises: bool = False
    of_one_value: bool = False
    """It means something even in a column that has one value a day, such as the month."""

    def scaled(self, value: float) -> float:
        return asin(sqrt(min(max(value, 0), 1))) if self.is_share else value

    def noise(self, rows: float) -> float:
        """What chance alone does to it over so few rows."""
        return max(self.floor, (1 if self.is_share else 0.7) / sqrt(rows))


NULLS = Statistic(
    "null",
    0.05,
    "{column} is empty in {today} of rows (typically {usual})",
    gross=0.25,
    only_rises=True,
    of_one_value=True,
)
BLANKS = replace(
    NULLS, name="blank", words="{column} is blank or zero in {today} of rows (typically {usual})", gross=0.4
)
NEGATIVE = Statistic("negative", 0.06, "{column} is negative in {today} of rows (typically {usual})", gross=0.4)
SIZE = Statistic("size", 0.07, "{column} is about {ratio} its usual size", is_share=False, least=0.17, gross=0.85)
SEGMENT_SIZE = replace(
    SIZE,
    name="segment size",
    floor=0.1,
    least=0.3,
    gross=1.3,
    words="{column} is about {ratio} its usual size where {label}",
)
SPREAD = Statistic(
    "spread",
    0.06,
    "{column} has far more very large and very small values than usual",
    is_share=False,
    least=0.2,
    only_rises=True,
)
CAPITALS = Statistic("capitals", 0.05, "{column} is all in capitals in {today} of rows (typically {usual})", gross=0.5)
SMALL_LETTERS = replace(
    CAPITALS, name="small letters", words="{column} is all in small letters in {today} of rows (typically {usual})"
)
DIGITS = replace(CAPITALS, name="digits", words="{column} has digits in {today} of rows (typically {usual})")
PADDED = replace(
    CAPITALS,
    name="padded",
    words="{column} is padded with zeros or spaces in {today} of rows (typically {usual})",
    only_rises=True,
)
LENGTH = Statistic(
    "length", 0.07, "{column} is {today} characters long (typically {usual})", is_share=False, least=0.25
)
MIX = Statistic("mix", 0.09, "{label} is in {today} of rows (typically {usual})", least=0.2)
REPEATED = Statistic(
    "repeated",
    0.04,
    "{today} of rows repeat another in all but the key (typically {usual})",
    gross=0.3,
    only_rises=True,
    of_one_value=True,
)
GAPS = Statistic(
    "gaps",
    0.03,
    "{column} skips {today} of its running numbers (typically {usual}), as when rows are left out",
    is_share=False,
    least=0.35,
    only_rises=True,
)
"""The logarithm of how many numbers are used up for each row, so that losing half the rows always adds as much."""
CUT_OFF = Statistic(
    "cut off",
    0.04,
    "it ends at {label}, before {today} of the day's usual activity, as a file that was cut off does",
    least=0.12,
    is_share=False,
    gross=0.4,
    only_rises=True,
    of_one_value=True,
)
SHIFTED = Statistic(
    "shifted",
    0.04,
    "its times fit the usual day better if moved by {label}, as in another time zone",
    is_share=False,
    least=0.12,
    gross=0.3,
    only_rises=True,
    of_one_value=True,
)

BY_NAME = {statistic.name: statistic for statistic in vars().copy().values() if isinstance(statistic, Statistic)}


class ColumnStatistic(NamedTuple):
    """One statistic of one column."""

    column: str
    statistic: str
    label: str = ""
    """A segment, such as `channel=web`."""


def in_words(measure: ColumnStatistic, today: float, usual: float, label: str, discreet: bool) -> str:
    statistic = BY_NAME[measure.statistic]
    if statistic in (SIZE, SEGMENT_SIZE):
        factor = (
            float(f"{10 ** abs(today - usual):.1g}") if abs(today - usual) > 0.7 else round(10 ** abs(today - usual), 1)
        )
        ratio = f"{factor:,g} times" if today > usual else f"1/{factor:,g} of"
        figures = "" if discreet else f" (typically {phrases.number(10**usual)}, today {phrases.number(10**today)})"
        return statistic.words.format(column=measure.column, ratio=ratio, label=label) + figures
    if statistic is GAPS:
        today, usual = 1 - exp(-today), 1 - exp(-usual)
    now, then = (f"{exp(value):.0f}" if statistic is LENGTH else f"{value:.0%}" for value in (today, usual))
    return statistic.words.format(column=measure.column, today=now, usual=then, label=label)
