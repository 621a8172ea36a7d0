"""One run: what it was asked for, what it works with, and what it has done so far."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property

from dq_assets.core.listener import Listener
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.engines.base import Engine
from dq_assets.pipeline.databases import Databases
from dq_assets.pipeline.planning.plan import Request
from dq_assets.pipeline.planning.record import StateRecord
from dq_assets.project.project import Project
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.results import Recorded
from dq_assets.state.store import State
from dq_assets.state.verifications import Repair, Verification
from dq_assets.state.versions import Version
from dq_assets.storage.snapshot import Snapshot

Clock = Callable[[], datetime]


@dataclass(frozen=True, eq=False)
class Run:
    """Its maker holds the writer's lock for as long as it is used."""

    id: str
    project: Project
    state: State
    engine: Engine
    clock: Clock
    request: Request = field(default_factory=Request)
    listener: Listener = field(default_factory=Listener)
    results: dict[TableName, TableResult] = field(default_factory=dict)
    check_seconds: list[float] = field(default_factory=list)
    """For each table that has been checked."""
    takes_shortcuts: bool = True
    scanned: set[str] = field(default_factory=set)
    """The full path of each published file that it has read rows from."""
    view_of: "Run | None" = None
    """For a view: the run whose moment and records it shares."""
    other_databases: Databases | None = None
    """For a view that reads a staging area in place of a database."""

    @cached_property
    def verifications(self) -> dict[TableName, Verification]:
        """As they stood when the run began."""
        return self.view_of.verifications if self.view_of else self.state.verifications.all()

    @cached_property
    def record(self) -> StateRecord:
        if not self.view_of:
            return StateRecord(self.state)
        return StateRecord(self.state, self.view_of.record.versions, dict(self.view_of.record.supposed))

    @cached_property
    def now(self) -> datetime:
        """One moment for the whole run, so that midnight cannot fall between two tables."""
        return self.view_of.now if self.view_of else self.clock()

    @cached_property
    def databases(self) -> Databases:
        return self.other_databases or (self.view_of.databases if self.view_of else Databases(self.project, self.now))

    @property
    def business_day(self) -> date:
        return self.project.calendar.business_day(self.now)

    def view(self, databases: Databases | None = None) -> "Run":
        """For one unit of work. The run itself sees nothing that is supposed in the view."""
        return replace(self, results=dict(self.results), view_of=self, other_databases=databases)

    def suppose(self, result: TableResult, version: Version | None) -> None:
        """In a view: take this for what became of the table."""
        self.results[result.table] = result
        if version:
            self.record.suppose(version)

    def served(self, table: TableName) -> Version:
        return self.record.served(table)

    def result_of(self, table: TableName) -> TableResult | None:
        """In this run or, for a table outside it, in the last one."""
        if table in self.results:
            return self.results[table]
        return recorded.result if (recorded := self._earlier.get(table)) else None

    def relation(self, table: TableName, snapshot: Snapshot) -> ParquetRelation:
        indexed = self.takes_shortcuts and not self.distrusts(table)
        return ParquetRelation(self.engine, self.project.warehouse.locate(table), snapshot, indexed, self.scanned)

    def repair_of(self, table: TableName) -> Repair:
        """What verification has left for this run to do."""
        return self.verifications.get(table, Verification()).repair

    def request_for(self, table: TableName) -> Request:
        return replace(self.request, full_refresh=True) if self.repair_of(table).rebuild else self.request

    def distrusts(self, table: TableName) -> bool:
        """True if verification has found one of the table's shortcuts wrong, and it has not been edited since."""
        distrusted = self.verifications.get(table, Verification()).distrusted
        return (
            bool(distrusted) and table in self.project.tables and distrusted == self.project.tables[table].fingerprint
        )

    def recorded(self, result: TableResult) -> Recorded:
        return Recorded(self.id, self.project.settings.environment, self.business_day, self.clock(), result)

    @cached_property
    def _earlier(self) -> dict[TableName, Recorded]:
        return self.view_of._earlier if self.view_of else self.state.results.latest()
