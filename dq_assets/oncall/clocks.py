"""How long an owner has."""

from datetime import UTC, date, datetime

from dq_assets.checks.registry import kind_of
from dq_assets.core.calendar import ONE_DAY
from dq_assets.core.results import CheckResult
from dq_assets.core.settings import WEEKDAYS
from dq_assets.project.oncall import WORKING_DAYS
from dq_assets.project.project import Project


def acknowledge_by(project: Project, result: CheckResult, start: datetime) -> datetime | None:
    return start + project.settings.clocks.acknowledge if result.blocks else None


def fix_by(project: Project, result: CheckResult, start: datetime) -> datetime:
    clocks = project.settings.clocks
    if result.blocks:
        return start + clocks.fix
    days = clocks.partial_days if kind_of(result).about_rows else clocks.other_days
    return _working_days_after(project, start, days)


def is_working_day(project: Project, day: date) -> bool:
    """The days of the SLA, which are also the ones that a clock counts."""
    days = project.settings.sla.days if project.settings.sla else WORKING_DAYS
    event = project.calendar.event_on(day)
    return WEEKDAYS[day.weekday()] in days and not project.calendar.is_holiday(day) and not (event and event.closed)


def _working_days_after(project: Project, start: datetime, days: int) -> datetime:
    local = start.astimezone(project.calendar.zone)
    while days:
        local += ONE_DAY
        if is_working_day(project, local.date()):
            days -= 1
    return local.astimezone(UTC)
