"""Where things go on a chart. Positions are percentages, so a chart fits any width while its text keeps its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from math import ceil, floor, isfinite, log10
from zoneinfo import ZoneInfo

from dq_assets.core import phrases
from dq_assets.core.results import Numbers, Outcome
from dq_assets.state.sla import SlaDay

TONES = {Outcome.WARN: "warn", Outcome.BLOCK: "bad"}
HEADROOM = 2
"""An earlier band is cut off at this many times the highest reading. A young feed's would flatten the line."""


@dataclass(frozen=True)
class Reading:
    """What a check measured on one day."""

    numbers: Numbers
    outcome: Outcome
    words: str = ""
    """Empty for a count of rows."""
    cleared: "Reading | None" = None
    """A failure of that day that has since been put right."""


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    tone: str
    tip: str


@dataclass(frozen=True)
class Chart:
    first: date
    last: date
    ticks: list[tuple[float, str]]
    marks: list[ChartPoint]
    bands: Sequence[str] = ()
    """The points of a polygon for each stretch of days that has a band."""
    limit: tuple[float, str] | None = None
    cleared: Sequence[ChartPoint] = ()
    """Failures that were put right, which are off the line."""

    @property
    def line(self) -> str:
        return " ".join(f"{mark.x},{mark.y}" for mark in self.marks)


def band_chart(readings: Mapping[date, Reading], days: Sequence[date]) -> Chart:
    """A band with no lower limit reaches the foot of the chart."""
    days = [day for day in days if day >= min(readings)]
    cleared = {day: reading.cleared for day, reading in readings.items() if reading.cleared}
    numbers = [reading.numbers for reading in (*readings.values(), *cleared.values())]
    figures = [figure for n in numbers for figure in (n.value, n.low, n.high) if figure and isfinite(figure)]
    above, below = max([0, *figures]), -min([0, *figures])
    if (highest := max((n.value or 0 for n in numbers), default=0)) > 0:
        newest = readings[max(readings)].numbers.high or 0
        above = min(above, max(HEADROOM * highest, newest))
    top, bottom = _round_up(above) if above or not below else 0, -_round_up(below) if below else 0

    def x(day: date, shift: float = 0) -> float:
        return _across((day - days[0]).days + shift, len(days))

    def y(figure: float | None) -> float:
        return round(100 * (top - min(max(figure or 0, bottom), top)) / (top - bottom), 2)

    bands = []
    for banded, stretch in groupby(readings.items(), lambda item: item[1].numbers.high is not None):
        edges = [(x(day, shift), reading.numbers) for day, reading in stretch for shift in (-0.25, 0.25)]
        outline = [f"{at},{y(n.high)}" for at, n in edges]
        outline += [f"{at},{100 if n.low is None else y(n.low)}" for at, n in reversed(edges)]
        if banded and any(n.high or n.low for _, n in edges):
            bands.append(" ".join(outline))

    def point(day: date, reading: Reading, remark: str = "") -> ChartPoint:
        tip = f"{short(day)}: {reading.words or in_words(reading)}{remark}"
        return ChartPoint(x(day), y(reading.numbers.value), TONES.get(reading.outcome, "plain"), tip)

    marks = [point(day, reading) for day, reading in readings.items()]
    earlier = [point(day, reading, "; since put right") for day, reading in cleared.items()]
    ticks = (bottom, 0 if bottom and top else (top + bottom) / 2, top)
    return Chart(days[0], days[-1], [(y(figure), _compact(figure)) for figure in ticks], marks, bands, cleared=earlier)


def readiness_chart(days: Sequence[SlaDay], zone: ZoneInfo) -> Chart:
    """The hour at which gold was ready on each day. A day on which it never was reaches the top."""

    def hour(moment: datetime) -> float:
        local = moment.astimezone(zone)
        return local.hour + local.minute / 60

    deadline = days[-1].due_at
    assert deadline
    hours = [hour(deadline), *(hour(day.ready_at) for day in days if day.ready_at)]
    low = max(floor(min(hours)) - 1, 0)
    high = low + 2 * ceil((max(hours) + 1 - low) / 2)

    def y(at: float) -> float:
        return round(100 * (high - at) / (high - low), 2)

    marks = []
    for n, day in enumerate(days):
        ready = f"ready at {day.ready_at.astimezone(zone):%H:%M}" if day.ready_at else "not ready that day"
        height, tone = (y(hour(day.ready_at)), "good" if day.met else "bad") if day.ready_at else (0, "bad never")
        marks.append(ChartPoint(_across(n, len(days)), height, tone, f"{short(day.business_day)}: {ready}"))
    ticks = [(y(at), f"{at % 24:02}:00") for at in (low, (low + high) // 2, high)]
    limit = y(hour(deadline)), f"due {deadline.astimezone(zone):%H:%M}"
    return Chart(days[0].business_day, days[-1].business_day, ticks, marks, limit=limit)


def in_words(count: Reading) -> str:
    numbers = count.numbers
    rows = phrases.count(round(numbers.value or 0), "row")
    if numbers.high is None:
        return rows
    return f"{rows}, usually " + " to ".join(
        dict.fromkeys(f"{limit:,.0f}" for limit in (numbers.low or 0, numbers.high))
    )


def short(day: date) -> str:
    return f"{day.day} {day:%b}"


def _across(place: float, places: int) -> float:
    return round(100 * (place + 0.5) / places, 2)


def _round_up(value: float) -> float:
    """Small counts get an even top, so that the tick at half of it is a whole number."""
    if value < 10 and value == int(value):
        return max(2 * ceil(value / 2), 2)
    unit = 10.0 ** floor(log10(value))
    return next((unit * step for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8) if unit * step >= value), unit * 10)


def _compact(figure: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(figure) >= size:
            return f"{figure / size:g}{letter}"
    return f"{figure:g}"
