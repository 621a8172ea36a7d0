"""The daily report as it stands, or as it stood on an earlier day. Nothing is sent."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from dq_assets.core.errors import UsageError
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.last_run import readable
from dq_assets.oncall.report import daily
from dq_assets.oncall.report.facts import facts
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project
from dq_assets.state.store import State

if TYPE_CHECKING:
    from jinja2 import Environment


@dataclass(frozen=True)
class RenderedReport:
    text: str
    json: dict[str, Any]
    html: str | None
    any_held: bool


@dataclass(frozen=True)
class ReportPage:
    contents: dict[str, Any]
    """For the template page.html."""
    first_day: date
    last_day: date
    """Of those that have a report."""


def report(
    project: Project, now: datetime | None = None, with_html: bool = False, day: str | None = None
) -> RenderedReport:
    with read_state(project) as state:
        today = OnCallContext(readable(project, state), state, now or datetime.now(UTC))
        oncall = _on_the_day(day, today, state)
        found, html = facts(oncall, past=oncall is not today), None
        if with_html:
            from dq_assets.oncall.report.page import as_html

            html = as_html(oncall, found, past=oncall is not today)
        return RenderedReport(daily.as_text(oncall, found), daily.as_json(found), html, bool(found.held))


def report_page(project: Project, now: datetime, day: str | None, quoting: bool) -> ReportPage:
    """Without `quoting`, it has no value from any row."""
    from dq_assets.oncall.report.page import contents

    with read_state(project) as state:
        today = OnCallContext(readable(project, state), state, now)
        oncall = _on_the_day(day, today, state)
        past = oncall is not today
        return ReportPage(contents(oncall, facts(oncall, past), past, quoting), _first_day(today), today.business_day)


def report_templates() -> "Environment":
    from dq_assets.oncall.report.page import templates

    return templates()


def _on_the_day(typed: str | None, today: OnCallContext, state: State) -> OnCallContext:
    """The last moment at which that was the business day."""
    try:
        day = date.fromisoformat(typed) if typed else today.business_day
    except ValueError:
        raise UsageError(f"`{typed}` is not a day such as {today.business_day}") from None
    if day == today.business_day:
        return today
    if not (first := _first_day(today)) <= day < today.business_day:
        raise UsageError(f"there is no report for {day}. Choose a day from {first} to {today.business_day}.")
    return OnCallContext(today.project, state, today.calendar.start_of(day + timedelta(2)) - timedelta(seconds=1))


def _first_day(today: OnCallContext) -> date:
    return today.calendar.business_day(today.watching_since())
