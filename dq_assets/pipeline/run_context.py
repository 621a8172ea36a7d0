"""One run: what it was asked for, what it works with, and what it has done so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from dq_assets.pipeline.planning.supposed import SupposedRecord
from dq_assets.project.project import Project
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.results import Recorded
from dq_assets.state.store import State
from dq_assets.state.verifications import Repair, Verification
from dq_assets.state.versions import Version
from dq_assets.storage.snapshot import Snapshot

Clock = Callable[[], datetime]


@dataclass(eq=False)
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
    check_seconds: float = 0
    takes_shortcuts: bool = True
    scanned: set[str] = field(default_factory=set)
    """The full path of each published file that it has read rows from."""

    @cached_property
    def verifications(self) -> dict[TableName, Verification]:
        """As they stood when the run began."""
        return self.state.verifications.all()

    @cached_property
    def record(self) -> StateRecord:
        return StateRecord(self.state)

    @cached_property
    def now(self) -> datetime:
        """One moment for the whole run, so that midnight cannot fall between two tables."""
        return self.clock()

    @cached_property
    def databases(self) -> Databases:
        return Databases(self.project, self.now)

    @property
    def business_day(self) -> date:
        return self.project.calendar.business_day(self.now)

    @contextmanager
    def supposing(self) -> Iterator[SupposedRecord]:
        """Meanwhile, whatever is put in this record passes for served."""
        record = self.record
        self.record = supposed = SupposedRecord(self.state, record.versions)
        try:
            yield supposed
        finally:
            self.record = record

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
        return self.state.results.latest()
