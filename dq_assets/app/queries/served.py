"""What is known of the versions being served, beyond their tables' last results."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.connections import read_state
from dq_assets.pipeline.planning.record import StateRecord
from dq_assets.project.project import Project


class Served:
    def __init__(self, record: StateRecord) -> None:
        self._record = record

    def columns(self, table: TableName) -> Columns:
        return self._record.served(table).snapshots.rows.columns

    def last_checks(self, table: TableName, version: int) -> list[tuple[date, CheckResult]]:
        """What the checks last found of that version, each with its business day. Oldest first."""
        results = self._record.state.results.last_of_each_check(table, version)
        return [(recorded.business_day, check) for recorded in results for check in recorded.result.checks]


@contextmanager
def served(project: Project) -> Iterator[Served]:
    with read_state(project) as state:
        yield Served(StateRecord(state))
