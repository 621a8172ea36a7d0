"""Each source's rows per day, with the band that `volume` holds them to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.kinds.volume import Volume
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.day_judge import DayJudge
from dq_assets.checks.kinds.volume.memory import Remembered
from dq_assets.core.decisions import new_normals
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Numbers, Outcome
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report.charts import Reading
from dq_assets.project.tables import Table
from dq_assets.state.days import days_gone_without

MOST_SOURCES = 8


def volumes(
    oncall: OnCallContext, todays: Iterable[tuple[TableName, CheckResult]], days: Sequence[date], past: bool
) -> dict[TableName, dict[date, Reading]]:
    """Those in trouble come first, and then the largest."""
    last = {table: result for table, result in todays if result.kind == Volume.kind}

    def interest(source: tuple[Table, Volume]) -> tuple[int, float]:
        if not (result := last.get(source[0].name)):
            return Outcome.WARN.severity, 0
        return max(result.outcome.severity, Outcome.NOTE.severity), (result.overall or result.numbers).value or 0

    sources = [(t, check) for t in oncall.project.tables.values() for check in t.checks if isinstance(check, Volume)]
    found = {}
    for table, check in sorted(sources, key=interest, reverse=True)[:MOST_SOURCES]:
        if counts := daily_rows(oncall, table, check, days, past):
            found[table.name] = counts
    return found


def daily_rows(
    oncall: OnCallContext, table: Table, check: Volume, days: Sequence[date], past: bool = False
) -> dict[date, Reading]:
    """What was published is known day by day, and a day that is or was held from the result that held it."""
    history = oncall.state.history
    counts = _readings(history.last_of_each_day(table.name, check.name, days[0], days[-1]), check)
    if check.by_day and (published := rows_by_day(oncall, table, check, days)):
        held = {day: count for day, count in counts.items() if count.outcome is Outcome.BLOCK}
        counts = published | counts if past else held | published
    worst = _readings(history.worst_of_each_day(table.name, days[0], days[-1]).get(check.name, {}), check)
    for day, failure in worst.items():
        if failure.outcome not in (Outcome.WARN, Outcome.BLOCK):
            continue
        if day not in counts or counts[day].numbers.value == failure.numbers.value:
            counts[day] = replace(counts.get(day, failure), outcome=failure.outcome)
        else:
            counts[day] = replace(counts[day], cleared=failure)
    if check.by_day:  # A line drawn across a day that never came would show rows for it.
        for day in days_gone_without(oncall.state.versions.latest(table.name)):
            counts.setdefault(day, Reading(Numbers(value=0), Outcome.BLOCK))
    return {day: counts[day] for day in sorted(counts) if day in days}


def _readings(results: Mapping[date, CheckResult], check: Volume) -> dict[date, Reading]:
    """By the day that each result is about, which is not the business day for a file that came that same evening."""
    found = {}
    for business_day, result in results.items():
        numbers, about = result.overall or result.numbers, [finding.day for finding in result.findings if finding.day]
        if numbers.value is not None:
            found[max(about) if about and check.by_day else business_day] = Reading(numbers, result.outcome)
    return found


def rows_by_day(
    oncall: OnCallContext,
    table: Table,
    check: Volume,
    days: Sequence[date],
    segment: str = TOTAL,
    found: Mapping[date, Reading] | None = None,
) -> dict[date, Reading]:
    """Of the days that the check remembers, and of those `found` by a run that may have published nothing."""
    provenance, found = oncall.state.versions.latest(table.name).provenance, found or {}
    if not (memory := provenance.memory.get(check.name)):
        return dict(found)
    known = Remembered.read(memory)
    normals = new_normals(oncall.state.decisions.about(table.name))
    counts = {of: dict(known.counts.get(of, {})) for of in (TOTAL, segment)}
    judge = DayJudge.over(counts, check.settings, table.calendar, provenance.watermarks.excused, known.marks, normals)
    first = max(known.start, known.counted_from, min(counts[segment], default=known.through + 1))
    wanted = [day for day in days if first <= day.toordinal() <= known.through and judge.is_judged(day.toordinal())]
    judged = {day: judge.judge(segment, day.toordinal()) for day in wanted}
    readings = {day: Reading(one.numbers, one.outcome) for day, one in judged.items()}
    for day, reading in found.items():
        band = judge.judge(segment, day.toordinal()).numbers if counts[segment] else Numbers()
        readings[day] = replace(reading, numbers=replace(band, value=reading.numbers.value))
    return dict(sorted(readings.items()))
