"""When someone has run OPTIMIZE and VACUUM on a table, its rows are in files that dq did not write. Take those on."""

from dataclasses import replace

from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.core.sql import sql
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.publishing import missing_files, publish
from dq_assets.pipeline.run_context import Run
from dq_assets.state.versions import Pending
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.snapshot import DataFile, Snapshot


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
