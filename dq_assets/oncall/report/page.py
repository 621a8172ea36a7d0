"""The report as one page that needs nothing else: no script, no font and no request."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dq_assets.checks.registry import kind_of
from dq_assets.core import phrases
from dq_assets.core.calendar import days_between
from dq_assets.core.names import TableName
from dq_assets.core.results import Outcome
from dq_assets.oncall import alert_messages
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report import charts
from dq_assets.oncall.report.facts import Report
from dq_assets.oncall.report.volumes import volumes
from dq_assets.state.sla import last_judged

DAYS_SHOWN = 30

OTHER_FAILURES = {
    "build": "A table could not be built",
    "storage": "A table's files were deleted",
    "rollback": "A table was put back to an earlier version",
    "run": "The run did not finish",
    "project": "The run cannot start",
    "channel": "Alerts are not getting through",
}
"""Those that no kind of check finds, in a reader's words."""
"""What each kind of failure means to someone who does not know the checks."""


@dataclass(frozen=True)
class Headline:
    tone: str
    headline: str
    detail: str


def as_html(oncall: OnCallContext, report: Report) -> str:
    days = days_between(oncall.business_day - timedelta(DAYS_SHOWN - 1), oncall.business_day)
    judged = last_judged(report.history)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"clock": oncall.clock, "long": _long, "short": charts.short, "counted": phrases.count}
    templates.filters |= {"month": lambda month: f"{date.fromisoformat(month + '-01'):%B %Y}"}
    templates.filters |= {"in_words": charts.in_words, "described": alert_messages.describe}
    templates.filters |= {"plainly": lambda result: OTHER_FAILURES.get(result.kind) or kind_of(result).plain_failure}
    tracked = {(incident.table, incident.check) for incident in report.incidents}
    return templates.get_template("page.html").render(
        settings=oncall.settings,
        now=oncall.now.astimezone(oncall.calendar.zone),
        report=report,
        verdict=_verdict(oncall, report),
        other_warnings=[
            (t, check) for t, check in report.with_outcome(Outcome.WARN) if (t, check.check) not in tracked
        ],
        readiness=charts.readiness_chart(judged, oncall.calendar.zone) if judged else None,
        volumes=[
            (t, max(counts.items()), charts.volume_chart(counts, days)) for t, counts in volumes(oncall, days).items()
        ],
        days=days,
        check_history=_check_history(oncall, days),
    )


def _verdict(oncall: OnCallContext, report: Report) -> Headline:
    day, figures = report.day, f"The figures for {_long(report.day.business_day)}"
    if report.in_doubt:
        detail = "They were published, and something found since has put them on hold. Do not rely on them yet."
        return Headline("bad", f"{figures} are in doubt", detail)
    if not day.ready_at:
        throughs = [result.through if result else None for result in report.served.values()]
        detail = "Nothing has been published yet."
        if known := [through for through in throughs if through]:
            detail = f"Reports still show the last figures that passed their checks, through {_long(min(known))}."
        if day.missed or report.held:
            return Headline("bad", f"{figures} are not ready", detail)
        return Headline("warn", f"{figures} are not ready yet", detail)
    remarks = ["They have passed their checks, and can be used."]
    if report.accepted:
        remarks = ["They did not pass every check.", *(f"{acceptance}." for acceptance in report.accepted[:3])]
    if day.missed and day.due_at:
        remarks.append(f"They came {phrases.duration(day.ready_at - day.due_at)} late.")
    if warnings := report.counts["warnings"]:
        remarks.append(f"{phrases.count(warnings, 'warning is', 'warnings are')} listed below.")
    headline = f"{figures} are ready" + (f", with {_exceptions(report)}" if report.accepted else "")
    return Headline("warn" if day.missed or report.accepted else "good", headline, " ".join(remarks))


def _exceptions(report: Report) -> str:
    return phrases.count(len(report.accepted), "accepted failure")


def _check_history(oncall: OnCallContext, days: list[date]) -> dict[TableName, list[tuple[str, str]]]:
    """For each table, gold first: a tone and a tip for each day."""
    outcomes = oncall.state.history.outcomes(days[0], days[-1])

    def cell(checks: dict[str, dict[date, Outcome]], day: date) -> tuple[str, str]:
        seen = {check: by_day[day] for check, by_day in checks.items() if by_day.get(day, Outcome.SKIP) != Outcome.SKIP}
        for outcome, verb in ((Outcome.BLOCK, "failed"), (Outcome.WARN, "warned")):
            if names := [check for check in seen if seen[check] is outcome]:
                return charts.TONES[outcome], f"{charts.short(day)}: {', '.join(names)} {verb}"
        return (
            ("good", f"{charts.short(day)}: passed") if seen else ("none", f"{charts.short(day)}: nothing new to check")
        )

    history = {}
    for table in sorted(
        oncall.project.tables,
        key=lambda name: (("publish", "gold", "watched", "silver", "bronze").index(name.layer), name),
    ):
        checks = {check: by_day for (of, check), by_day in outcomes.items() if of == table}
        history[table] = [cell(checks, day) for day in days]
    return history


def _long(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B}"
