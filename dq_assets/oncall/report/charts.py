"""Where things go on a chart. Positions are percentages, so a chart fits any width while its text keeps its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from math import ceil, floor, log10
from zoneinfo import ZoneInfo

from dq_assets.core.results import Outcome
from dq_assets.oncall.report.volumes import Count
from dq_assets.state.sla import SlaDay

TONES = {Outcome.WARN: "warn", Outcome.BLOCK: "bad"}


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

    @property
    def line(self) -> str:
        return " ".join(f"{mark.x},{mark.y}" for mark in self.marks)


def volume_chart(counts: Mapping[date, Count], days: Sequence[date]) -> Chart:
    days = [day for day in days if day >= min(counts)]
    top = _round_up(max(max(count.numbers.value or 0, count.numbers.high or 0) for count in counts.values()))

    def x(day: date, shift: float = 0) -> float:
        return _across((day - days[0]).days + shift, len(days))

    def y(rows: float | None) -> float:
        return round(100 - 100 * (rows or 0) / top, 2)

    bands = []
    for banded, stretch in groupby(counts.items(), lambda item: item[1].numbers.high is not None):
        edges = [(x(day, shift), count.numbers) for day, count in stretch for shift in (-0.25, 0.25)]
        outline = [f"{at},{y(n.high)}" for at, n in edges] + [f"{at},{y(n.low)}" for at, n in reversed(edges)]
        if banded:
            bands.append(" ".join(outline))
    marks = [
        ChartPoint(
            x(day), y(count.numbers.value), TONES.get(count.outcome, "plain"), f"{short(day)}: {in_words(count)}"
        )
        for day, count in counts.items()
    ]
    return Chart(days[0], days[-1], [(y(rows), _compact(rows)) for rows in (0, top / 2, top)], marks, bands)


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


def in_words(count: Count) -> str:
    numbers = count.numbers
    usual = f", usually {numbers.low:,.0f} to {numbers.high:,.0f}" if numbers.high is not None else ""
    return f"{numbers.value:,.0f} rows{usual}"


def short(day: date) -> str:
    return f"{day.day} {day:%b}"


def _across(place: float, places: int) -> float:
    return round(100 * (place + 0.5) / places, 2)


def _round_up(value: float) -> float:
    unit = 10 ** floor(log10(max(value, 10)))
    return float(next(unit * step for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if unit * step >= value))


def _compact(rows: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rows >= size:
            return f"{rows / size:g}{letter}"
    return f"{rows:g}"
