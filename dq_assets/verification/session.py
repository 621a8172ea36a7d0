"""One verification, from taking the writer's lock to checking that its repairs have worked."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace

from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.run_context import Run
from dq_assets.verification import incidents
from dq_assets.verification.files import TableFiles
from dq_assets.verification.findings import TableVerification
from dq_assets.verification.verifier import Verifier

OpenRun = Callable[[], AbstractContextManager[Run]]
RunTables = Callable[[Sequence[TableName]], Mapping[TableName, TableResult]]


@dataclass
class Session:
    locked: OpenRun
    """Takes the writer's lock, and gives a run in which nothing is built."""
    run_tables: RunTables | None
    """Puts tables through the gate. None if nothing is to be repaired."""
    rebuilt: dict[TableName, TableResult] = field(default_factory=dict)
    """The results of the run that carried out the repairs."""

    def verify_whole(self, tables: Collection[TableName]) -> list[TableVerification]:
        with self._verifier() as verifier:
            for name in tables:
                verifier.verify_whole(verifier.run.project.tables[name])
            found = verifier.finish()
            restored = [one.table for one in found if self.run_tables and self._restore_archive(one, verifier.run)]
            # Whatever stopped a table in a database may have been put right there, which only a run can tell.
            also = [*restored, *(one.table for one in found if one.is_unfinished and not one.table.is_stored)]
            to_repair = self._report(found, verifier.run, lambda one: bool(one.repair) or one.table in also)
        return self._repair(found, to_repair, [one.table for one in found if one.is_unfinished])

    def verify_share(self, due: Collection[TableName], ended: Run) -> list[TableVerification]:
        """A repair that the run which has `ended` has just tried is not tried again."""
        with self._verifier() as verifier:
            verifier.run.results.update(ended.results)
            for name in due:
                verifier.verify_share(verifier.run.project.tables[name])
            found = verifier.finish()
            to_repair = self._report(
                found, verifier.run, lambda one: bool(one.repair) and not ended.repair_of(one.table)
            )
        return self._repair(found, to_repair)

    @contextmanager
    def _verifier(self) -> Iterator[Verifier]:
        with self.locked() as run:
            verifier = Verifier(run)
            with closing(verifier.run.databases):
                yield verifier

    def _restore_archive(self, found: TableVerification, run: Run) -> bool:
        return bool(found.differences) and TableFiles(found.table, run).restore_from_landing()

    def _report(
        self, found: Sequence[TableVerification], run: Run, can_repair: Callable[[TableVerification], bool]
    ) -> list[TableName]:
        """Returns the tables to repair."""
        repairing = [one for one in found if self.run_tables and can_repair(one)]
        oncall = OnCallContext(run.project, run.state, run.clock())
        with oncall.changing():
            incidents.report_repairing(oncall, repairing)
            incidents.report_outcomes(oncall, (one for one in found if one not in repairing))
        return [one.table for one in repairing]

    def _repair(
        self, found: list[TableVerification], tables: list[TableName], unfinished: Sequence[TableName] = ()
    ) -> list[TableVerification]:
        """Those that were `unfinished` are verified whole, if the repair has reached them."""
        if not tables or not self.run_tables:
            return found
        self.rebuilt.update(self.run_tables(tables))
        outcomes = {one.table: one for one in found}
        with self._verifier() as verifier:
            for name in (name for name in unfinished if name in self.rebuilt):
                verifier.verify_whole(verifier.run.project.tables[name])
            failed = [name for name, record in verifier.run.verifications.items() if record.failed]
            for name in dict.fromkeys([*tables, *(name for name in failed if name in self.rebuilt)]):
                verifier.verify_share(verifier.run.project.tables[name])
            again = [self._after_repair(outcomes.get(one.table), one) for one in verifier.finish()]
            self._report(again, verifier.run, lambda _: False)
        return list((outcomes | {one.table: one for one in again}).values())

    def _after_repair(self, before: TableVerification | None, after: TableVerification) -> TableVerification:
        result = self.rebuilt.get(after.table)
        if not after.differences:
            earlier = before.differences if before else ()
            if result and not result.status.ok:  # Days that were judged again, and failed, have not been put right.
                earlier = tuple(one for one in earlier if not (one.repair_alerts and one.repair.days))
            return replace(after, repaired=(*earlier, *after.repaired))
        if result is None or result.status.ok:
            return after
        stopped = f"Its repair has not been published, since {after.table} is {result.status}: {result.message}"
        return replace(after, differences=tuple(replace(one, remedy=stopped) for one in after.differences))
