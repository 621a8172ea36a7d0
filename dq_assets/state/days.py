"""Each table's days: the record of the version being served, and what runs have kept back since."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from dq_assets.core.day_record import DayState, DayStatus, Mark, Remark, days_marked
from dq_assets.core.days import Day
from dq_assets.core.incidents import Failure, Incident
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status, TableResult
from dq_assets.state.store import State
from dq_assets.state.versions import Version

EXCEPTIONS = (DayState.MISSING, DayState.HELD, DayState.ACCEPTED)
"""The states that a reader is told of, however old the day."""
WITHOUT_DAYS = ("bronze", "publish")
"""Bronze holds deliveries, and a published copy has the days of the tables that it carries."""


@dataclass(frozen=True)
class TableDays:
    version: Version
    held: frozenset[date] = frozenset()
    overdue: frozenset[date] = frozenset()
    doubted: frozenset[Day] = frozenset()
    """Served days on which a check now blocks. None stands for the newest."""

    def alike(self) -> list[tuple[DayStatus, list[date]]]:
        """All its days, in groups of which the same is known, each with the status of its first.

        A table with no days lists the business day that it has reached, and any day with a remark.
        """
        unfinished = {day for day in self._listed if day > self._complete_through}
        groups = [self._listed]
        dividing: list[Collection[Day]] = [
            unfinished,
            {self._newest},
            self.held,
            self.overdue,
            self._missing,
            self.doubted,
        ]
        for days in (*dividing, *(remark.days for remark in self._remarks)):
            groups = [part for group in groups for part in (group.intersection(days), group.difference(days)) if part]
        return [(self.on(min(group)), sorted(group)) for group in groups]

    def recent(self, most: int) -> list[DayStatus]:
        """The newest first."""
        return [self.on(day) for day in sorted(self._listed, reverse=True)[:most]]

    def exceptions(self) -> list[DayStatus]:
        accepted = {day or self._newest for day in days_marked(self._remarks, Mark.ACCEPTED)}
        days = sorted(filter(None, accepted | self.held | self._missing))
        return [status for status in map(self.on, days) if status.state in EXCEPTIONS]

    def latest(self, business_day: date = date.max) -> DayStatus | None:
        """The business day or, if the table has no entry for it, the last day before it that has one."""
        if not self.version.is_dated and self._newest and business_day <= self._newest:
            return self.on(business_day)
        day = max((day for day in self._listed if day <= business_day), default=None)
        return self.on(day) if day else None

    def on(self, day: date) -> DayStatus:
        remarks = tuple(r for r in self._remarks if day in r.days or (r.whole_table and day == self._newest))
        state = self._state(day, {remark.mark for remark in remarks})
        return DayStatus(self.version.table, day, self.rows_on(day), state, remarks)

    def rows_on(self, day: date) -> int | None:
        return self.version.rows_by_day.get(day, 0) if self.version.is_dated else None

    def days_delivered(self) -> set[date]:
        """Those that it has rows of, for what is built from it."""
        in_bronze = (day for load in self.version.provenance.loads for day in load.stats.days)
        return {*self.version.rows_by_day, *in_bronze}

    def days_gone_without(self) -> set[date]:
        """Those whose absence has been released."""
        if not self.version.provenance.loads:
            return missing_days(self.version)
        return set(filter(None, days_marked(self._remarks, Mark.ACCEPTED))) - self.days_delivered()

    def lacks(self, days: Iterable[date]) -> set[date]:
        """Those of the days that it has not reached. A model may rightly have no rows of an earlier day."""
        return {day for day in days if day > self._complete_through and day not in self.version.rows_by_day}

    def _state(self, day: date, marks: Collection[Mark]) -> DayState:
        if day in self.held:
            return DayState.HELD
        if day in self._missing:
            return DayState.MISSING
        if Mark.ACCEPTED in marks:
            return DayState.ACCEPTED
        if day > self._complete_through:
            return DayState.PROVISIONAL
        is_doubted = day in self.doubted or (day == self._newest and None in self.doubted)
        if Mark.UNCHECKED in marks or is_doubted or self.version.provenance.days is None:
            return DayState.UNCHECKED
        return DayState.CHECKED

    @property
    def _remarks(self) -> tuple[Remark, ...]:
        return self.version.provenance.days or ()

    @cached_property
    def _newest(self) -> date | None:
        return self.version.newest_day

    @cached_property
    def _complete_through(self) -> date:
        watermarks = self.version.provenance.watermarks
        return (watermarks.finished if self.version.is_dated else watermarks.through) or date.min

    @cached_property
    def _missing(self) -> set[date]:
        return missing_days(self.version) | self.lacks(self.overdue)

    @cached_property
    def _listed(self) -> set[date]:
        remarked = days_marked(self._remarks, *Mark)
        return set(filter(None, {*self.version.rows_by_day, *remarked, *self.held, *self._missing, self._newest}))


def missing_days(version: Version) -> set[date]:
    """Those on which a check failed, and that were let through with no rows."""
    remarks = version.provenance.days or ()
    if not version.is_dated:
        return set(filter(None, days_marked(remarks, Mark.MISSING)))
    failed = days_marked(remarks, Mark.WARNED, Mark.ACCEPTED)
    return set(filter(None, failed)) - version.rows_by_day.keys()


def days_of(
    tables: Iterable[TableName], state: State, latest: Mapping[TableName, TableResult], incidents: Sequence[Incident]
) -> dict[TableName, TableDays]:
    """As of these results, and with what the monitor has found since: `incidents` are the unresolved ones."""
    reader = _Reader(state, latest, [incident.failure for incident in incidents if not incident.failure.run_id])
    return {table: reader.days(table) for table in tables if table in latest and table.layer not in WITHOUT_DAYS}


@dataclass
class _Reader:
    state: State
    latest: Mapping[TableName, TableResult]
    between_runs: Sequence[Failure]
    read: dict[TableName, TableDays] = field(default_factory=dict)

    def days(self, table: TableName) -> TableDays:
        if table not in self.read:
            result, versions = self.latest[table], self.state.versions
            # Noted first, since tables that are published together name each other.
            self.read[table] = TableDays(versions.get(table, result.version) or versions.latest(table))
            self.read[table] = self._with_what_it_lacks(self.read[table], result)
        return self.read[table]

    def _with_what_it_lacks(self, served: TableDays, result: TableResult) -> TableDays:
        """A table that is behind lacks the days that its inputs lack, and holds back those that they have."""
        table = result.table
        found = [failure.result for failure in self.between_runs if table == failure.table or table in failure.holds]
        overdue, came, doubted = _overdue([*result.checks, *found]), set[date](), set[Day]()
        if result.suspect or result.status is Status.FAILING:
            doubted = {f.day for check in result.checks for f in check.findings if f.outcome is Outcome.BLOCK}
        behind = () if result.status.ok else {*served.version.provenance.inputs, *result.causes} & self.latest.keys()
        for upstream in map(self.days, behind):
            overdue |= served.lacks(upstream.overdue | upstream.days_gone_without())
            came |= upstream.held | served.lacks(upstream.days_delivered())
            doubted |= upstream.doubted
        held = came | (result.held_days - overdue)
        return replace(served, held=frozenset(held), overdue=frozenset(overdue), doubted=frozenset(doubted))


def _overdue(checks: Iterable[CheckResult]) -> set[date]:
    findings = (finding for check in checks if check.waits for finding in check.findings)
    return {f.day for f in findings if f.day and f.outcome in (Outcome.WARN, Outcome.BLOCK)}
