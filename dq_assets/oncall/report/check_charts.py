"""A check's history against its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import isfinite

from dq_assets.checks.base import Check
from dq_assets.checks.kinds.volume import Volume
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.core.results import CheckResult, Numbers
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report.charts import Chart, Reading, band_chart
from dq_assets.oncall.report.volumes import daily_rows, rows_by_day
from dq_assets.project.tables import Table

MOST_SEGMENTS = 3


@dataclass(frozen=True)
class CheckChart:
    title: str
    chart: Chart


def history_of(
    oncall: OnCallContext, table: Table, check: Check, results: Mapping[date, CheckResult], days: Sequence[date]
) -> list[CheckChart]:
    """Empty if there would be nothing to see: no band, and only zeros or one day."""
    if isinstance(check, Volume):
        return _charted({"Rows": daily_rows(oncall, table, check, days)}, days)
    readings = {day: Reading(r.numbers, r.outcome, r.message) for day, r in results.items()}
    return _charted({"Rows at fault" if check.about_rows else "What it measured": readings}, days)


def failure_of(
    oncall: OnCallContext, table: Table, result: CheckResult, found_on: date, days: Sequence[date]
) -> list[CheckChart]:
    """The history that led to this result. For `volume`, that of each segment at fault."""
    if not (check := next((check for check in table.checks if check.name == result.check), None)):
        return []
    if not isinstance(check, Volume) or not check.by_day:
        results = oncall.state.history.worst_of_each_day(table.name, days[0], days[-1]).get(check.name, {})
        return history_of(oncall, table, check, results | {found_on: result}, days)
    found: dict[str, dict[date, Reading]] = {}
    for finding in result.findings:
        if finding.day and finding.day in days and finding.value.isdecimal():
            reading = Reading(Numbers(int(finding.value)), finding.outcome)
            found.setdefault(finding.segment, {})[finding.day] = reading
    segments = sorted(found, key=lambda segment: segment == TOTAL)[:MOST_SEGMENTS] or [TOTAL]
    series = {
        f"Rows of {s}" if s else "All rows": rows_by_day(oncall, table, check, days, s, found.get(s)) for s in segments
    }
    return _charted(series, days)


def _charted(series: Mapping[str, Mapping[date, Reading]], days: Sequence[date]) -> list[CheckChart]:
    charts = []
    for title, readings in series.items():
        shown = {day: readings[day] for day in days if day in readings}
        measured = {d: r for d, r in shown.items() if r.numbers.value is not None and isfinite(r.numbers.value)}
        numbers = [reading.numbers for reading in measured.values()]
        if any(n.high for n in numbers) or (len(numbers) > 1 and any(n.value for n in numbers)):
            charts.append(CheckChart(title, band_chart(measured, days)))
    return charts
