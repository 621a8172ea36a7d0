"""A warning about a day outlasts the run that found it, for as long as that day is served as it was."""

from dataclasses import replace

from dq_assets.checks.registry import kind_of
from dq_assets.core import phrases
from dq_assets.core.day_record import Mark, days_marked
from dq_assets.core.decisions import ReleasedFinding, released_findings
from dq_assets.core.incidents import Incident
from dq_assets.core.results import CheckResult, Finding, Outcome
from dq_assets.oncall.context import OnCallContext


def warnings_still_served(oncall: OnCallContext, incident: Incident) -> tuple[Finding, ...]:
    """The incident's findings whose days the record still has as warned, and that nobody has released.

    A check of rows says this for itself in every run. A check of totals speaks only of days just judged.
    """
    result = incident.failure.result
    if not incident.table or not result.releasable or not kind_of(result).about_history:
        return ()
    record = oncall.state.versions.latest(incident.table).provenance.days or ()
    warned = days_marked((one for one in record if one.check == result.check and not one.upstream), Mark.WARNED)
    released = released_findings(oncall.state.decisions.about(incident.table))
    return tuple(
        finding
        for finding in result.findings
        if finding.outcome is Outcome.WARN and finding.day and finding.day in warned
        if ReleasedFinding(result.check, *finding.identity) not in released
    )


def with_earlier(result: CheckResult, earlier: tuple[Finding, ...]) -> CheckResult:
    """A new failure, with what is still served of days that it says nothing about."""
    days = {finding.day for finding in result.findings if finding.outcome.severity >= Outcome.WARN.severity}
    return replace(result, findings=(*result.findings, *(finding for finding in earlier if finding.day not in days)))


def only_earlier(incident: Incident, earlier: tuple[Finding, ...]) -> CheckResult:
    """What is left of the incident's failure once its check has passed on other days."""
    result = incident.failure.result
    if earlier == result.findings:
        return result
    remedy = f'Correct those days. To accept them as they are: dq release {incident.table} --reason "..."'
    message = phrases.some(list(dict.fromkeys(finding.message for finding in earlier)))
    return replace(result, outcome=Outcome.WARN, message=message, findings=earlier, remedy=remedy)
