"""The report as one page that needs nothing else: no script, no font and no request."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from dq_assets.checks.registry import kind_of
from dq_assets.core import phrases
from dq_assets.core.calendar import days_between
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome
from dq_assets.oncall import alert_messages, snoozes
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report import charts
from dq_assets.oncall.report.facts import Acceptance, Report
from dq_assets.oncall.report.grid import grid
from dq_assets.oncall.report.verdict import long, plainly, verdict
from dq_assets.oncall.report.volumes import volumes
from dq_assets.state.sla import last_judged

DAYS_SHOWN = 30


@cache
def templates() -> Environment:
    """The console's pages share these, for their look and their charts."""
    loader = FileSystemLoader(Path(__file__).parent)
    found = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    found.filters |= {"long": long, "short": charts.short, "counted": phrases.count, "plainly": plainly}
    found.filters |= {"month": lambda month: f"{date.fromisoformat(month + '-01'):%B %Y}", "breakable": _breakable}
    found.filters |= {"in_words": charts.in_words, "described": alert_messages.describe}
    return found


def as_html(oncall: OnCallContext, report: Report, past: bool = False) -> str:
    return templates().get_template("page.html").render(contents(oncall, report, past))


def contents(oncall: OnCallContext, report: Report, past: bool, quoting: bool = True) -> dict[str, Any]:
    """What page.html shows. Without `quoting`, it has no value from any row."""
    days, judged = days_shown(oncall), last_judged(report.history)
    told = _first_finding if quoting else _without_values
    if not quoting:
        checks = {(table, check.check): check for table, check in report.checks}
        report = replace(
            report, accepted=[replace(a, message=_accepted_without_values(a, checks)) for a in report.accepted]
        )
    tracked = {(incident.table, incident.check) for incident in report.incidents}
    counted = volumes(oncall, report.checks, days, past)
    return {
        "settings": oncall.settings,
        "now": oncall.now.astimezone(oncall.calendar.zone),
        "clock": oncall.clock,
        "told": told,
        "report": report,
        "verdict": verdict(report),
        "other_warnings": [(t, c) for t, c in report.with_outcome(Outcome.WARN) if (t, c.check) not in tracked],
        "snoozes": [(snooze, snoozes.is_planned(snooze, oncall.now)) for snooze in report.snoozes],
        "readiness": charts.readiness_chart(judged, oncall.calendar.zone) if judged else None,
        "volumes": [(t, max(rows.items()), charts.band_chart(rows, days)) for t, rows in counted.items()],
        "days": days,
        "grid": grid(oncall, days),
    }


def days_shown(oncall: OnCallContext) -> list[date]:
    return days_between(oncall.business_day - timedelta(DAYS_SHOWN - 1), oncall.business_day)


def _first_finding(result: CheckResult) -> str:
    return result.findings[0].message if result.findings else result.message


def _without_values(result: CheckResult) -> str:
    """A message may quote a key, a segment or a cell, so only its figures are given."""
    numbers, day = result.overall or result.numbers, result.findings[0].day if result.findings else None
    if kind_of(result).about_the_clock and not result.failed_records:
        return _first_finding(result)
    if kind_of(result).about_history and numbers.value is not None and numbers.expected:
        figures = f"{phrases.number(numbers.value)}, against an expected {phrases.number(numbers.expected)}"
    elif result.failed_records:
        figures = f"{phrases.count(result.failed_records, 'record')} at fault"
    else:
        figures = "its owner has the details"
    return f"{day}: {figures}" if day else figures


def _accepted_without_values(accepted: Acceptance, checks: dict[tuple[TableName, str], CheckResult]) -> str:
    result = checks.get((accepted.table, accepted.check))
    return _without_values(result) if result and result.findings else f"a failure of {accepted.check}"


def _breakable(name: str) -> Markup:
    """A long name may go on to the next line after a dot, an underscore or a slash."""
    text = escape(name)
    for mark in "/._":
        text = text.replace(mark, Markup("{}<wbr>").format(mark))
    return text
