"""Verify tables, whole or today's share of each, and record what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from dq_assets.core import quoting
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.results import Outcome, Status
from dq_assets.core.settings import fingerprint
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.verifications import Rotation, Verification
from dq_assets.verification.comparisons import comparisons_of
from dq_assets.verification.comparisons.base import Comparison, NotComparable
from dq_assets.verification.files import TableFiles
from dq_assets.verification.findings import Difference, TableVerification
from dq_assets.verification.logs import log_differences
from dq_assets.verification.schedule import days_a_round
from dq_assets.verification.turns import WHOLE, Span, next_turn


@dataclass
class _Work:
    """What has been done for one table so far."""

    record: Verification
    files: TableVerification | None = None
    has_checked_every_file: bool = False
    is_thorough: bool = False
    compared: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class Verifier:
    """For whoever holds the writer's lock. `run.results` has the results of a run that has just ended, if one has."""

    def __init__(self, run: Run) -> None:
        self.run = replace(run, takes_shortcuts=False)
        self.today = run.project.calendar.day_of(run.now)
        self._work: dict[TableName, _Work] = {}

    def verify_whole(self, table: Table) -> None:
        work = self._work_on(table.name)
        if not work.is_thorough:
            work.is_thorough = True
            self._check_files(table.name, None)
            self._check_log(table.name)
            self._compare(table, WHOLE, thorough=True)

    def verify_share(self, table: Table) -> None:
        """Today's part of a round, and whatever failed last time."""
        every = days_a_round(self.run.project)
        work, result = self._work_on(table.name), self.run.results.get(table.name)
        status = result.status if result else None
        if status is Status.FAILED:  # A file that cannot be read may be why.
            self._damaged_among([table.name, *table.stored_dependencies])
        self._check_files(table.name, every)
        if status is not Status.PUBLISHED or work.record.failed:  # Otherwise its log has just been read and written.
            self._check_log(table.name)
        is_first_load = work.record.rotation is None and status in (Status.PUBLISHED, Status.HEALTHY)
        if is_first_load and self.run.served(table.name).number == 1:
            work.record = replace(work.record, rotation=Rotation(self.today, self.today))
        elif not work.is_thorough:
            self._compare(table, WHOLE if work.record.rows_differ else every, thorough=work.record.rows_differ)
        work.record = replace(work.record, shared_on=self.today)

    def finish(self) -> list[TableVerification]:
        """Records each table's outcome, and leaves its repair for the next run."""
        found = [self._outcome(table) for table in self.run.project.tables if table in self._work]
        records = {one.table: self._recorded(one) for one in found}
        for table in {difference.distrusts for one in found for difference in one.differences if difference.distrusts}:
            record = records.get(table) or self.run.state.verifications.of(table)
            records[table] = replace(record, distrusted=self.run.project.tables[table].fingerprint)
        with self.run.state.transaction():
            for table, record in records.items():
                self.run.state.verifications.save(table, record)
        return found

    def _work_on(self, table: TableName) -> _Work:
        return self._work.setdefault(table, _Work(self.run.verifications.get(table, Verification())))

    def _check_files(self, table: TableName, every: int | None) -> None:
        work = self._work_on(table)
        if table.is_stored and not work.has_checked_every_file:
            work.files, work.has_checked_every_file = TableFiles(table, self.run).verify(every), every is None

    def _check_log(self, table: TableName) -> None:
        work, served = self._work_on(table), self.run.served(table)
        if table.is_stored and served.number and not self._has_damaged_files(table):
            work.differences += [found for found in log_differences(served, self.run) if found not in work.differences]

    def _has_damaged_files(self, table: TableName) -> bool:
        files = self._work_on(table).files
        return files is not None and files.repair.files_damaged

    def _damaged_among(self, tables: Sequence[TableName]) -> list[TableName]:
        for table in tables:
            self._check_files(table, None)
        return list(filter(self._has_damaged_files, tables))

    def _compare(self, table: Table, days: Span | int, thorough: bool) -> None:
        """`days` is the span to compare, or the length of a round of which today's turn is to be taken."""
        work, privacy = self._work_on(table.name), Privacy(table, self.run)
        if not self.run.served(table.name).number or self._has_damaged_files(table.name):
            return
        with quoting.in_force(privacy.quoting()):
            comparisons = comparisons_of(table, self.run, thorough)
            span, rotation = self._turn(comparisons, days, work.record)
            if span is None:
                work.record = replace(work.record, rotation=rotation)
                return
            self.run.listener.working(table.name, "verifying")
            before = len(work.differences), len(work.left_out)
            for comparison in comparisons:
                self._make(comparison, span, thorough, privacy)
        found = work.differences[before[0] :]
        is_complete = len(work.left_out) == before[1]
        still_differ = work.record.rows_differ and work.record.repair.rebuild and not is_complete
        rows_differ = still_differ or any(one.outcome is Outcome.BLOCK for one in found)
        work.record = replace(work.record, rows_differ=rows_differ)
        if not found:
            is_proved = span == WHOLE and is_complete and any(one.is_repeatable for one in comparisons)
            work.record = replace(work.record, rotation=rotation, compared=self._version(table) if is_proved else "")

    def _turn(
        self, comparisons: Sequence[Comparison[Table]], days: Span | int, record: Verification
    ) -> tuple[Span | None, Rotation]:
        if isinstance(days, Span) or not comparisons:
            return WHOLE, Rotation(self.today, self.today)
        yesterday = self.today - timedelta(1)
        return next_turn(
            comparisons[0].rows_read(), record.rotation or Rotation(yesterday, yesterday), self.today, days
        )

    def _make(self, comparison: Comparison[Table], span: Span, thorough: bool, privacy: Privacy) -> None:
        table, work = comparison.table, self._work_on(comparison.table.name)
        is_known = comparison.is_repeatable and not thorough and work.record.compared == self._version(table)
        try:
            with self.run.engine.scratch():
                found = [] if is_known else list(comparison.differences(span))
        except NotComparable as reason:
            work.left_out.append(str(reason))
            return
        except (DqError, OSError) as error:
            found = self._unless_known(
                table, f"it could not be compared with {comparison.against}: ", privacy.told(error)
            )
            if not found:
                work.left_out.append(f"{comparison.against}, since the table is failing")
                return
        finally:
            self.run.databases.rest()
        if found and (damaged := self._damaged_sources_of(table)):
            work.left_out.append(f"its rows, since {damaged[0]} has damaged files")
        elif found:
            work.differences += found
        else:
            work.compared.append(f"{span} against {comparison.against}")

    def _unless_known(self, table: Table, lead: str, error: str) -> list[Difference]:
        """A table that fails in the night has its incident already, as when its database is down."""
        last = self.run.result_of(table.name)
        if last and (last.status is Status.FAILED or (last.causes and not table.name.is_stored)):
            return []
        return [Difference(lead + error, remedy="Fix that, and then: dq verify", outcome=Outcome.WARN)]

    def _damaged_sources_of(self, table: Table) -> list[TableName]:
        """A difference may come from a damaged file, or from a wrong input, and then no shortcut is to blame."""
        upstream = [name for name in self.run.project.upstream([table.name]) if name.is_stored]
        for name in (name for name in upstream if name != table.name and name in table.inputs):
            self.verify_whole(self.run.project.tables[name])
        return self._damaged_among([name for name in upstream if name in (table.name, *table.depends_on)])

    def _version(self, table: Table) -> str:
        served = self.run.served(table.name)
        provenance = served.provenance
        return fingerprint(served.number, sorted(provenance.inputs.items()), str(provenance.clock), table.fingerprint)

    def _outcome(self, table: TableName) -> TableVerification:
        work = self._work[table]
        files = work.files or TableVerification(table)
        differences = (*files.differences, *work.differences)
        repaired = (_LOG_WRITTEN_AGAIN,) if work.record.log_was_damaged else ()
        return TableVerification(table, (*work.compared, *files.compared), differences, tuple(work.left_out), repaired)

    def _recorded(self, found: TableVerification) -> Verification:
        record = self._work[found.table].record
        failed = bool(found.differences) or record.rows_differ
        record = replace(record, failed=failed, repair=record.repair | found.repair)
        if found.compared and not failed:
            record = replace(record, verified_at=self.run.clock(), summary=found.summary)
        return replace(record, log_was_damaged=False)


_LOG_WRITTEN_AGAIN = Difference("its Delta log could not be read, and a run has written it again from the state")
