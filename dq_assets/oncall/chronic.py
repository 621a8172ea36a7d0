"""Checks that fail so often that people stop listening, and the edit that would end a repeated false alarm."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from dq_assets.core.incidents import Failure, Triage
from dq_assets.core.names import TableName
from dq_assets.oncall.context import OnCallContext

WINDOW_DAYS = 30
CHRONIC_FROM = 3
"""Days on which it failed."""


@dataclass(frozen=True)
class Chronic:
    table: TableName
    check: str
    days_failed: int
    days_checked: int
    triaged: dict[str, int]
    """How many of its incidents were put in each group."""


def chronic_checks(oncall: OnCallContext) -> list[Chronic]:
    """The worst first."""
    first = oncall.business_day - timedelta(WINDOW_DAYS - 1)
    incidents, found = oncall.incidents.all(), []
    for (table, check), days in oncall.state.history.outcomes(first, oncall.business_day).items():
        failed = sum(outcome.value in ("warn", "block") for outcome in days.values())
        if failed >= CHRONIC_FROM:
            groups = Counter(i.triage.value for i in incidents if i.triage and (i.table, i.check) == (table, check))
            found.append(Chronic(table, check, failed, len(days), dict(groups)))
    return sorted(found, key=lambda chronic: (-chronic.days_failed, chronic.table, chronic.check))


def edit_that_ends(oncall: OnCallContext, failure: Failure) -> str:
    """Empty until the check has failed on enough recent days, each time in an incident triaged as false."""
    table = oncall.project.tables.get(failure.table) if failure.table else None
    check = next((check for check in table.checks if check.name == failure.result.check), None) if table else None
    if table is None or check is None:
        return ""
    recent = oncall.incidents.open_since(oncall.now - timedelta(WINDOW_DAYS))
    false = [i for i in recent if (i.table, i.check, i.triage) == (table.name, check.name, Triage.FALSE_POSITIVE)]
    if not false:
        return ""
    business_day = oncall.calendar.business_day
    outcomes = oncall.state.history.worst_of_each_day(table.name, business_day(false[0].opened_at), oncall.business_day)
    results = [
        result
        for day, result in outcomes.get(check.name, {}).items()
        if result.outcome.value in ("warn", "block")
        if any(business_day(i.opened_at) <= day <= business_day(i.resolved_at or oncall.now) for i in false)
    ]
    if len(results) < CHRONIC_FROM or not (edit := check.edit_to_allow([*results, failure.result])):
        return ""
    return f"It has been a false alarm on {len(results)} days. To end that, in {table.file.shown}: {edit}."
