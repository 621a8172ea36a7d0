"""Give each table that an erasure reaches a version without the rows.

A table is built from the versions that it was built from before, less those rows. So an erasure publishes nothing that
is held, and no check can hold an erasure.

Its checks do see it, so that the next night does not take it for a fault.
"""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from dq_assets.checks.base import Check
from dq_assets.checks.context import CheckContext
from dq_assets.checks.registry import with_closing
from dq_assets.checks.runner import fingerprint_of, run_checks
from dq_assets.core import quoting
from dq_assets.core.days import parse_day
from dq_assets.core.decisions import Decision, FirstLoad, ReleasedFinding
from dq_assets.core.errors import DqError, UsageError
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status, TableResult
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.ingest.erasing.matching import ErasedRows
from dq_assets.maintenance.erasure.deleting import RowDeleter
from dq_assets.maintenance.erasure.traces import is_another_source
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.builders import stage
from dq_assets.pipeline.builders.build import Build, StagedFiles
from dq_assets.pipeline.delta_target import next_version
from dq_assets.pipeline.planning.corrections import as_it_was_built
from dq_assets.pipeline.planning.plan import Correction, Request
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.planning.record import StateRecord
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.publishing import Publication, damaged_files, publish_all, unreadable
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, HistoryTable, Table
from dq_assets.state.store import State
from dq_assets.state.versions import Pending, Provenance, Version


def require_files(reached: Collection[TableName], project: Project, state: State) -> None:
    if lost := [version.table for version in unreadable(project.warehouse, state) if version.table in reached]:
        raise UsageError(f"files of {', '.join(lost)} have been deleted, and must be built again first: dq run")
    if damaged := [t for t in sorted(reached) if damaged_files(project.warehouse, state, state.versions.latest(t))]:
        raise UsageError(f"files of {', '.join(damaged)} are damaged, and must be repaired first: dq verify --repair")


@dataclass(frozen=True)
class _Erased:
    version: Version
    """With the next number, if its rows have changed."""
    context: CheckContext | None = None
    """What its checks would see, if they can be run."""


@dataclass
class TableEraser(AbstractContextManager["TableEraser"]):
    source: Bronze
    run: Run
    erased: ErasedRows
    reached: set[TableName]
    not_rebuilt: dict[TableName, str] = field(default_factory=dict)
    still_used: list[Version] = field(default_factory=list)
    """Older versions that a table which is behind was built from, under their numbers and without the rows."""
    _done: dict[tuple[TableName, int], _Erased] = field(default_factory=dict)

    def __enter__(self) -> Self:
        self._engine = DuckDBEngine(self.run.project.settings.timezone, self.run.project.warehouse.cache)
        self._engine.attach_storage(self.run.project.warehouse.folder.connect)
        return self

    def __exit__(self, *error: object) -> None:
        self._engine.close()

    def publish(self) -> list[TableResult]:
        run = self.run
        served = {name: run.served(name) for name in run.project.tables if name in self.reached}
        served = {name: version for name, version in served.items() if version.number}
        with run.engine.scratch():
            publications = [self._publication(version, served) for version in served.values()]
        older = {(name, n): one.version for (name, n), one in self._done.items() if n != served[name].number}
        self.still_used = [self._in_place(version, n) for (_, n), version in older.items()]
        published = publish_all(run.project, run.state, publications) if publications else {}
        return [replace(p.recorded.result, version=published[v.table].number) for _, v, p in publications]

    def _publication(self, served: Version, all_served: dict[TableName, Version]) -> Publication:
        run, table = self.run, self.run.project.tables[served.table]
        erased, last = self._without(served), run.result_of(served.table)
        with quoting.in_force(Privacy(table, run).quoting()):
            provenance, accepted = settled(table, erased.version.provenance, erased.context, last, run)
        inputs = {
            name: number + (name in all_served and all_served[name].number == number)
            for name, number in served.provenance.inputs.items()
        }
        provenance = replace(provenance, inputs=inputs)
        version = Version(served.table, served.number + 1, erased.version.snapshots, provenance, correction=True)
        result = outcomes.of(version, Status.PUBLISHED)
        if last and not last.status.ok:
            result = replace(last, version=result.version, rows=result.rows)
        return Publication(served, version, Pending(run.recorded(replace(result, corrected=True)), accepted))

    def _in_place(self, erased: Version, number: int) -> Version:
        original = self.run.state.versions.get(erased.table, number)
        assert original
        snapshots = replace(erased.snapshots, changed_in=original.snapshots.changed_in)
        return replace(
            original,
            snapshots=snapshots,
            provenance=replace(original.provenance.with_loads(erased.provenance.bronze.loads), memory={}),
        )

    def _without(self, version: Version) -> _Erased:
        if version.table not in self.reached:
            return _Erased(version)
        if (known := (version.table, version.number)) not in self._done:
            table = self.run.project.tables[version.table]
            self.run.listener.working(table.name, "erasing")
            with quoting.in_force(Privacy(table, self.run).quoting()):
                self._done[known] = self._erase(table, version)
        return self._done[known]

    def _erase(self, table: Table, version: Version) -> _Erased:
        if table.name == self.source.name:
            return _Erased(self._deleter.of_bronze(version))
        if table.name == self.source.name.in_layer("silver"):
            version = self._deleter.matching(version, self.erased.condition(self._deleter.columns_of(version)))
            # With fewer rows to go by, a rebuild might take a correction for the next export.
            earlier = version.provenance.silver.replacements
            replacements = earlier and tuple(replace(replacement, inherited=True) for replacement in earlier)
            silver = replace(version.provenance.silver, replacements=replacements)
            version = replace(version, provenance=replace(version.provenance, silver=silver))
            return self._with_accounts(table, version)
        build = self._build(table, version)
        if build is None or build.plan.edited:
            why = "its code has changed since it was published" if build else "what it was built from is gone"
            return self._delete_from(table, version, why)
        try:
            if build.plan.keeps_history and (model := self.run.project.model(table.name)):
                kept = self._deleter.of_kept_history(model, build)
                days = map(parse_day, kept.snapshots.changed_since(version.number))
                return _Erased(kept, build.context(kept.snapshots, kept.provenance.watermarks, days))
            staged = stage(build.plan, build)
        except DqError:
            return self._delete_from(table, version, "its model fails")
        return _Erased(next_version(version, staged), staged.context)

    def _delete_from(self, table: Table, version: Version, why: str) -> _Erased:
        if is_another_source(table, self.source):
            return _Erased(version)
        self.not_rebuilt[table.name] = why
        version = self._deleter.naming_the_person(table, version)
        return _Erased(replace(version, provenance=replace(version.provenance, fingerprint="")))  # To be built whole.

    def _build(self, table: Table, version: Version) -> Build | None:
        """With this version passing for the served one."""
        record = StateRecord(self.run.state, supposed={table.name: version})
        if not (before := as_it_was_built(table, record)):
            return None
        if any(damaged_files(self.run.project.warehouse, self.run.state, used) for used in before.inputs.values()):
            return None
        correction = Correction({name: self._without(used).version for name, used in before.inputs.items()})
        if is_history := isinstance(table, HistoryTable) and table.source is self.source.source:
            # It reads the bronze that silver was built from, and its deliveries are as they were, so it is built whole.
            used = before.inputs[table.inputs[0]].provenance.inputs[self.source.name]
            if not (bronze := record.version(self.source.name, used)):
                return None
            record.suppose(replace(self._without(bronze).version, number=used))
        plan = plan_for(table, record, self.run.now, Request(), correction, files_lost=is_history)
        return Build(plan, self.run, StagedFiles(table.name, self.run))

    def _with_accounts(self, table: Table, erased: Version) -> _Erased:
        """The source's silver table, with its rows accounted for again, and as its checks would see it."""
        build = self._build(table, erased)
        if build is None or build.plan.edited:
            return _Erased(erased)
        served, staged = self.run.served(table.name), stage(build.plan, build)
        days = frozenset(map(parse_day, erased.snapshots.changed_since(served.number)))
        before = self.run.relation(table.name, served.snapshots.rows)
        silver = replace(erased.provenance.silver, accounts=staged.provenance.silver.accounts)
        provenance = replace(erased.provenance, silver=silver)
        return _Erased(replace(erased, provenance=provenance), replace(staged.context, days=days, served=before))

    @cached_property
    def _deleter(self) -> RowDeleter:
        return RowDeleter(self.source, self.run, self._engine, self.erased)


def settled(
    table: Table, provenance: Provenance, context: CheckContext | None, last: TableResult | None, run: Run
) -> tuple[Provenance, Decision | None]:
    """Baselines are learnt again, and what now differs from another table counts as released."""
    decisions = run.record.decisions(table.name)
    checks = with_closing(table.checks, decisions)
    comparing = {check.name for check in checks if any(check.tables())}
    afresh = {check.name for check in checks if check.has_baseline or check.restates}
    memory = {name: kept for name, kept in provenance.memory.items() if name not in afresh}
    if context is None:
        return replace(provenance, memory=memory), None
    seen = {table.name, *context.others}
    due = [
        check for check in checks if _looks_back(check) and provenance.checks.get(check.name) == fingerprint_of(check)
    ]
    if later := {name for check in due for name in check.tables()} - seen:
        context = replace(context, unavailable=dict.fromkeys(later, "not built"))
    audit = run_checks(due, context, provenance.checks, memory, decisions)
    known = _failures(last.checks if last else ())
    accepted = [one for one in _failures(audit.results) if one.check in comparing and one not in known]
    decision = FirstLoad(table.name, "dq", run.now, "erasure", accepted=tuple(accepted))
    return replace(provenance, memory=memory | audit.memory), decision if accepted else None


def _looks_back(check: Check) -> bool:
    return check.has_baseline or check.about_history or check.restates or any(check.tables())


def _failures(results: Iterable[CheckResult]) -> list[ReleasedFinding]:
    failed = ((r.check, f) for r in results for f in r.findings if f.outcome.severity >= Outcome.WARN.severity)
    return [ReleasedFinding(check, *finding.identity) for check, finding in failed]
