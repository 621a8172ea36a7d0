"""What a table has to catch up with."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.core.decisions import Decision
from dq_assets.core.names import DAY, TableName
from dq_assets.core.sql import any_of, day_in, name, sql
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.clock import Reads
from dq_assets.engines.types import FLOATS
from dq_assets.pipeline.clock_days import days_that_moved
from dq_assets.pipeline.publishing import missing_files
from dq_assets.pipeline.run import Run
from dq_assets.project.clock_use import clock_sql
from dq_assets.project.tables import Bronze, Silver, Table
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.decisions import pinned_by, rejected
from dq_assets.state.versions import Snapshots, Version
from dq_assets.storage.snapshot import Day
from dq_assets.storage.stage import Stage


@dataclass(frozen=True, eq=False)
class Change:
    table: Table
    run: Run
    inputs: dict[TableName, Version]
    """The version to use of each table that it depends on."""
    only_correct: bool = False
    """Take back what was rejected or rolled back, and take in nothing new."""

    @classmethod
    def to_latest(cls, table: Table, run: Run) -> "Change":
        return cls(table, run, {name: run.served(name) for name in table.depends_on})

    @classmethod
    def to_corrections(cls, table: Table, run: Run) -> "Change | None":
        """For a table that cannot move on: it must still stop serving what has been taken back. None if it does not."""
        served, versions = run.served(table.name), run.state.versions
        used = served.provenance.inputs
        if not served.number or not used.keys() >= set(table.depends_on):
            return None
        wanted = {name: _corrected(name, used[name], run) for name in table.depends_on}
        due = any(wanted[name] != used[name] for name in wanted)
        if isinstance(table, Bronze):
            withdrawn = rejected(run.state.decisions.about(table.name))
            due = any(load.content in withdrawn for load in served.provenance.loads)
        elif isinstance(table, Silver):
            bronze = run.served(table.inputs[0])
            wanted[bronze.table] = bronze.number
            due = due or not served.provenance.taken_in.keys() <= {load.content for load in bronze.provenance.loads}
        if not due:
            return None
        inputs = {name: version for name, number in wanted.items() if (version := versions.get(name, number))}
        return cls(table, run, inputs, only_correct=True) if len(inputs) == len(wanted) else None

    @property
    def goes_first(self) -> bool:
        """A correction is published apart from new rows, so that a descendant can follow it without accepting them."""
        if isinstance(self.table, Bronze) or self.edited or len(self.run.project.downstream([self.table.name])) == 1:
            return False
        if isinstance(self.table, Silver):
            loads = self.inputs[self.table.inputs[0]].provenance.loads
            if any(self.served.provenance.taken_in.get(load.content) != load.rank for load in loads):
                return True
        behind = any(version.number != self.run.served(name).number for name, version in self.inputs.items())
        return behind or self.run.request.full_refresh

    @cached_property
    def served(self) -> Version:
        return self.run.served(self.table.name)

    @cached_property
    def decisions(self) -> list[Decision]:
        return self.run.state.decisions.about(self.table.name)

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.run.engine, self.run.project.warehouse, self.table.name, self.run.id)

    @cached_property
    def quarantine(self) -> Stage:
        name = self.table.name.in_layer("quarantine")
        return Stage(self.run.engine, self.run.project.warehouse, name, self.run.id)

    @property
    def refreshes(self) -> bool:
        return self.run.request.full_refresh and not self.only_correct

    @property
    def from_scratch(self) -> bool:
        return not self.served.number or self.lost or (self.refreshes and not self.keeps_history)

    @cached_property
    def lost(self) -> bool:
        """Files of the served version are no longer in the storage."""
        return bool(missing_files(self.run.project.warehouse, self.served))

    @property
    def keeps_history(self) -> bool:
        same_days = (self.served.snapshots.rows.sliced_by or "").lower() == (self.table.day_column or "").lower()
        return "history" in self.table.shortcuts and bool(self.served.number) and same_days and not self.lost

    @property
    def edited(self) -> bool:
        return self.served.provenance.fingerprint != self.table.fingerprint or self._dropped_a_shortcut

    @property
    def _dropped_a_shortcut(self) -> bool:
        return not (self.served.provenance.shortcuts or {}).items() <= self.table.shortcuts.items()

    @property
    def clock(self) -> datetime | None:
        """The moment that the table's SQL reads, if it reads one. Moving it on would be taking in something new."""
        if not self.table.clock:
            return None
        return (self.served.provenance.clock if self.only_correct else None) or self.run.now

    def set_clock(self) -> None:
        if self.clock:
            self.run.engine.set_clock(self.clock)

    def clock_moved(self, reads: Reads) -> bool:
        """Whether code that reads so much of it would now see something else than for the served version."""
        then, now, day_of = self.served.provenance.clock, self.clock, self.table.calendar.day_of
        if not reads or not now:
            return False
        return then is None or (then != now if reads is Reads.TIME else day_of(then) != day_of(now))

    @property
    def asked_days(self) -> frozenset[Day]:
        return frozenset(() if self.only_correct else self.run.request.days.get(self.table.name, ()))

    def used(self, name: TableName) -> int:
        """The version of that table which the served one accounts for."""
        return self.served.provenance.inputs.get(name, 0)

    @cached_property
    def others(self) -> dict[TableName, Upstream]:
        return {name: self._upstream(version) for name, version in self.inputs.items()}

    def context(self, snapshots: Snapshots, days: frozenset[Day], watermarks: Watermarks) -> CheckContext:
        return CheckContext(
            self.table.name,
            self.run.engine,
            self.run.now,
            self.table.calendar,
            self.stage.contents(snapshots.rows),
            self.quarantine.contents(snapshots.quarantined) if snapshots.quarantined else None,
            days,
            self.stage.contents(self.served.snapshots.rows) if self.served.number and not self.lost else None,
            watermarks,
            self.others,
            self.table.key,
        )

    def days_to_revisit(self) -> set[Day]:
        """Days whose rows must be sorted and judged again, because another table changed or the clock moved."""
        if self.from_scratch or self.edited or not (self.table.quarantines or self.clock):
            return set()
        context = self.context(self.served.snapshots, frozenset(), self.served.provenance.watermarks)
        days = {day for check in self.table.quarantines for day in check.revisits(context)} | self._days_aged(context)
        return days | self._days_with_nan(context) if self.served.provenance.shortcuts is None else days

    def _days_with_nan(self, served: CheckContext) -> set[Day]:
        """Release 1.0 let NaN and infinity past a check that quarantines."""
        floats = [column for column, kind in served.rows.columns.items() if kind in FLOATS]
        odd = any_of(sql("abs({c}) >= {inf}", c=name(column), inf=float("inf")) for column in floats)
        query = sql("select distinct {d} from {r} where {o}", d=day_in(served.day_column), r=served.rows.all(), o=odd)
        return {day for (day,) in self.run.engine.rows(query)} if floats else set()

    def _days_aged(self, served: CheckContext) -> set[Day]:
        """Those on which a check, or `deleted_when`, now says something else of a row."""
        if not self.clock or not self.clock_moved(self.table.clock):
            return set()
        held = set(served.counts_with_quarantined())
        places = [(text, served.with_quarantined(held), served.day_column) for text in clock_sql(self.table.checks)]
        if isinstance(self.table, Silver):
            delivered = self.others[self.table.inputs[0]].rows.all()
            places += [(text, delivered, DAY) for text in clock_sql(self.table.source.deleted_when)]
        days: set[Day] = set()
        for text, rows, day_column in places:
            days |= days_that_moved(self.run.engine, text, rows, day_column, self.served.provenance.clock, self.clock)
        return days

    def working(self, doing: str, done: int = 0, total: int = 0) -> None:
        self.run.listener.working(self.table.name, doing, done, total)

    def _upstream(self, version: Version) -> Upstream:
        changed = version.number != self.used(version.table)
        key = self.run.project.tables[version.table].key
        rows = self.run.contents(version.table, version.snapshots.rows)
        return Upstream(rows, version.provenance.watermarks, key, changed, lambda: self._as_used(version.table))

    def _as_used(self, name: TableName) -> ParquetRelation | None:
        version = self.run.state.versions.get(name, self.used(name))
        if version is None or missing_files(self.run.project.warehouse, version):
            return None
        return self.run.contents(name, version.snapshots.rows)


def _corrected(table: TableName, used: int, run: Run) -> int:
    """The furthest that a reader of that version can move on without taking in anything new."""
    rollback = pinned_by(run.state.decisions.about(table))
    if rollback and rollback.restored < used:
        return run.served(table).number
    return run.state.versions.corrections_after(table, used)
