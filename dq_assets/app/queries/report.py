"""The daily report as it stands. Nothing is sent."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report import daily
from dq_assets.oncall.report.facts import facts
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project


@dataclass(frozen=True)
class RenderedReport:
    text: str
    json: dict[str, Any]
    html: str | None
    any_held: bool


def report(project: Project, now: datetime | None = None, with_html: bool = False) -> RenderedReport:
    with read_state(project) as state:
        oncall = OnCallContext(project, state, now or datetime.now(UTC))
        found, html = facts(oncall), None
        if with_html:
            from dq_assets.oncall.report.page import as_html

            html = as_html(oncall, found)
        return RenderedReport(daily.as_text(oncall, found), daily.as_json(found), html, bool(found.held))
