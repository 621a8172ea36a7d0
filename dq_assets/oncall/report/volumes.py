"""Each source's rows per day, with the band that `volume` holds them to."""

from dataclasses import dataclass
from datetime import date

from dq_assets.checks.kinds.volume import Volume
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.judges import DayJudge
from dq_assets.checks.kinds.volume.memory import Remembered
from dq_assets.core.names import TableName
from dq_assets.core.results import Numbers, Outcome
from dq_assets.oncall.context import OnCallContext
from dq_assets.project.tables import Table


@dataclass(frozen=True)
class Count:
    numbers: Numbers
    outcome: Outcome


def volumes(oncall: OnCallContext, days: list[date]) -> dict[TableName, dict[date, Count]]:
    found = {}
    for table in oncall.project.tables.values():
        for check in (check for check in table.checks if isinstance(check, Volume)):
            results = oncall.state.history.last_of_each_day(table.name, check.name, days[0], days[-1])
            counts = {day: Count(r.overall or r.numbers, r.outcome) for day, r in results.items()}
            counts = {day: count for day, count in counts.items() if count.numbers.value is not None}
            if check.by_day:
                # What was published is known day by day; a day that is held only from the result that holds it.
                held = {day: count for day, count in counts.items() if count.outcome is Outcome.BLOCK}
                counts = held | _published(oncall, table, check, days)
            found[table.name] = dict(sorted(counts.items()))
    return dict(sorted(((t, counts) for t, counts in found.items() if counts), key=_interest, reverse=True))


def _interest(source: tuple[TableName, dict[date, Count]]) -> tuple[int, float]:
    """Those in trouble come first, and then the largest."""
    latest = source[1][max(source[1])]
    return max(latest.outcome.severity, Outcome.NOTE.severity), latest.numbers.value or 0


def _published(oncall: OnCallContext, table: Table, check: Volume, days: list[date]) -> dict[date, Count]:
    provenance = oncall.state.versions.latest(table.name).provenance
    if not (memory := provenance.memory.get(check.name)):
        return {}
    known = Remembered.read(memory)
    normals = [a for d in oncall.state.decisions.about(table.name) if d.new_normal for a in d.accepted]
    totals = {TOTAL: known.counts.get(TOTAL, {})}
    judge = DayJudge.over(totals, check.settings, table.calendar, provenance.watermarks.excused, known.marks, normals)
    wanted = [day for day in days if known.start <= day.toordinal() <= known.through]
    judged = {day: judge.judge(TOTAL, day.toordinal()) for day in wanted if judge.is_judged(day.toordinal())}
    return {day: Count(one.numbers, one.outcome) for day, one in judged.items()}
