"""Serve the last good rows again when their files are damaged, or were compacted by someone's OPTIMIZE and VACUUM."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.core.decisions import closed_by
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Status, TableResult
from dq_assets.core.sql import sql
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.intake import keep_erased_out
from dq_assets.pipeline.outcomes import STORAGE
from dq_assets.pipeline.planning.corrections import as_it_was_built
from dq_assets.pipeline.planning.plan import Correction
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.publishing import damaged_files, missing_files, publish, sizes_of
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.verifications import DAMAGED
from dq_assets.state.versions import Pending
from dq_assets.storage.archive import is_archived
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.snapshot import DataFile, Snapshot


def to_restore(group: Sequence[Table], run: Run) -> dict[TableName, Correction]:
    """If the group needs restoring: the inputs that each table was built from, so that nothing held gets in.

    A table that was up to date in the last run is left to the gate, which builds it from today's inputs. A closed
    one is not, since the check `closed` needs the served rows to compare with.
    """
    is_closed = any(closed_by(run.record.decisions(table.name)) for table in group)
    is_stuck = any((last := run.result_of(table.name)) and not last.status.ok for table in group)
    if not (is_stuck or is_closed) or not any(_is_damaged(table, run) for table in group):
        return {}
    as_built = {table.name: inputs for table in group if (inputs := as_it_was_built(table, run.record))}
    if len(as_built) < len(group) or any(plan_for(t, run.record, run.now, run.request).edited for t in group):
        return {}
    try:
        used = (version for built in as_built.values() for version in built.inputs.values())
        if any(damaged_files(run.project.warehouse, run.state, one) for one in used if one.table not in as_built):
            return {}
        for source in filter(None, map(run.project.source, as_built)):
            keep_erased_out(source, run)  # An archived file may have come back from before an erasure.
    except (DqError, OSError):  # The gate meets the same fault, and reports it.
        return {}
    return as_built


def note_restored(results: Sequence[TableResult], run: Run) -> dict[TableName, list[CheckResult]]:
    """Returns the warning for each owner."""
    published = [result for result in results if result.status is Status.PUBLISHED]
    for table in (result.table for result in published if run.repair_of(result.table).files_damaged):
        delete_damaged_files(table, run)
        record = run.state.verifications.of(table)
        run.verifications[table] = replace(record, repair=replace(record.repair, files_damaged=False))
        run.state.verifications.save(table, run.verifications[table])
    return {result.table: [check for check in result.checks if check.check == STORAGE] for result in published}


def delete_damaged_files(table: TableName, run: Run) -> None:
    """So that no rollback serves them, and no table that is behind is compared with them."""
    warehouse = run.project.warehouse
    damaged = {path for path, recorded in run.state.file_digests.of(table).items() if recorded.checked_on == DAMAGED}
    replaced = damaged - sizes_of(warehouse, run.served(table)).keys()
    warehouse.folder.delete(path for path in replaced if not is_archived(path))


def _is_damaged(table: Table, run: Run) -> bool:
    try:
        is_short = bool(missing_files(run.project.warehouse, run.served(table.name)))
    except (DqError, OSError):  # The storage is down, and the gate reports that.
        return False
    return is_short or run.repair_of(table.name).files_damaged


def adopt_compacted_files(table: TableName, run: Run) -> None:
    """They become the next version, if they have just the rows of each day that were published."""
    served = run.served(table)
    if run.project.warehouse.scratch or not missing_files(run.project.warehouse, served):
        return
    rows, before = _as_listed(table, served.snapshots.rows, served.number, run), served.snapshots.quarantined
    quarantined = before and _as_listed(table.in_layer("quarantine"), before, served.number, run)
    if rows and (quarantined or not before):
        snapshots = replace(served.snapshots, rows=rows, quarantined=quarantined)
        version = replace(served, number=served.number + 1, snapshots=snapshots, correction=False)
        result = replace(outcomes.of(version, Status.PUBLISHED), corrected=True)
        run.record.versions[table] = publish(run.project, run.state, served, version, Pending(run.recorded(result)))


def _as_listed(table: TableName, published: Snapshot, version: int, run: Run) -> Snapshot | None:
    warehouse, log = run.project.warehouse, DeltaLog(run.project.warehouse, table)
    sizes = log.files()
    if log.version != version or not sizes.items() <= warehouse.folder.sizes(warehouse.path_of(table)).items():
        return None
    if log.files_before_compaction() not in (None, {file.name: file.size for file in published.files}):
        return None  # Someone has written rows, as by an UPDATE.
    files = []
    for name, size in sizes.items():
        path = warehouse.locate(table, name)
        if published.sliced_by:
            slices = run.engine.count_by([path], published.sliced_by)[path]
        else:
            slices = {
                "": run.engine.row(sql("select count(*) from {r}", r=run.engine.scan([path], published.columns)))[0]
            }
        files.append(DataFile(name, size, slices))
    found = published.with_files(files)
    return found if found.slices == published.slices else None
