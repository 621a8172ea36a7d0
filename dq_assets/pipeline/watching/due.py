"""When a table in a database needs a run that no schedule has asked for."""

from datetime import datetime, timedelta

from dq_assets.core.cron import ticks
from dq_assets.core.results import Status
from dq_assets.project.tables import Table
from dq_assets.project.watched import Watched
from dq_assets.state.results import Recorded

RETRY = timedelta(minutes=10)
RETRY_WHILE_FAILING = timedelta(hours=1)
"""A table that fails is measured in full, which is a burden on its database."""


def is_due(table: Table, last: Recorded | None, now: datetime) -> bool:
    """At each deadline, and again while it is not well."""
    arrives = table.settings.arrives if isinstance(table, Watched) else None
    if last is None:
        return arrives is not None and table.name.layer != "dbt"
    status, since = last.result.status, now - last.at
    if table.name.layer == "dbt":  # To look again is to run all of dbt.
        return status is Status.FAILED and since >= RETRY_WHILE_FAILING
    if status in (Status.WAITING, Status.FAILED):
        return since >= RETRY
    if status is Status.FAILING:
        return since >= RETRY_WHILE_FAILING
    if arrives and arrives.by:
        return last.at < next(ticks(arrives.by, table.calendar.zone, now + timedelta(seconds=1), reverse=True))
    return bool(arrives and arrives.every and since >= arrives.every)
