"""Checks that fail so often that people stop listening."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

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
