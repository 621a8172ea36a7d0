"""Delete the versions that are not kept, and every file that no kept version lists.

A version's row goes before its files, so no version on record is ever short of one.
"""

import shutil
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

from dq_assets.core.names import TableName
from dq_assets.pipeline.publishing import files_of
from dq_assets.pipeline.retention.keeping import to_keep
from dq_assets.project.project import Project
from dq_assets.state.bookmarks import Bookmarks
from dq_assets.state.store import State
from dq_assets.state.versions import Version
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.folder import Entry
from dq_assets.storage.leftovers import clear_temporary_files, trim_log
from dq_assets.storage.warehouse import Warehouse

_TO_DROP = "tables to drop"


def sweep(project: Project, state: State, now: datetime) -> None:
    """Only for whoever holds the writer's lock."""
    warehouse, published = project.warehouse, state.versions.published()
    keep = to_keep(published, project, state, now)
    versions = [Version(t, n, state.versions.snapshots(t, n)) for t, numbers in published.items() for n in numbers]
    kept = [version for version in versions if (version.table, version.number) in keep]
    expired = [version for version in versions if (version.table, version.number) not in keep]
    served = [version for version in kept if version.number == max(published[version.table])]
    commits = Counter(table for version in kept for table in _delta_tables(version))

    bookmarks = Bookmarks(state.db)
    dropping = {table for version in expired for table in _delta_tables(version)}
    dropping = dropping.union(map(TableName, bookmarks.get(_TO_DROP).split())) - commits.keys()
    with state.db.transaction():
        for version in expired:
            state.versions.remove(version.table, version.number)
        if dropping:
            bookmarks.set(_TO_DROP, " ".join(dropping))

    needed = _files(warehouse, kept)
    warehouse.folder.delete(_files(warehouse, expired) - needed)
    for table in dropping:
        _drop(warehouse, table)
    bookmarks.set(_TO_DROP, "")
    for table, count in commits.items():
        trim_log(warehouse, table, count)
    _delete_abandoned(project, state, needed, served, now - project.settings.retain)
    clear_temporary_files(warehouse, _files(warehouse, served))


def _delta_tables(version: Version) -> list[TableName]:
    return [version.table, version.table.in_layer("quarantine")] if version.snapshots.quarantined else [version.table]


def _files(warehouse: Warehouse, versions: Collection[Version]) -> set[str]:
    return {path for version in versions for path in files_of(warehouse, version)}


def _drop(warehouse: Warehouse, table: TableName) -> None:
    """The log first, so that no reader finds a table that is short of files. The archive stays."""
    for pattern in ("_delta_log/*", "*"):
        warehouse.folder.delete(entry.path for entry in warehouse.folder.find(warehouse.path_of(table, pattern)))
    shutil.rmtree(warehouse.home / warehouse.path_of(table), ignore_errors=True)


def _delete_abandoned(
    project: Project, state: State, needed: set[str], served: list[Version], cutoff: datetime
) -> None:
    """Files that a run staged and never published, because it was killed."""
    warehouse = project.warehouse
    tables = {*project.tables, *(table for version in served for table in _delta_tables(version))}
    tables |= {name.in_layer("quarantine") for name, table in project.tables.items() if table.quarantines}
    for table in tables:
        staged = [e for e in warehouse.folder.find(warehouse.path_of(table, "*run-*")) if e.path not in needed]
        if old := [entry.path for entry in staged if _staged_at(entry, state) <= cutoff]:
            # If the state was restored from a backup, Delta may be serving files that the state has never heard of.
            known = {0, *(version.number for version in served if table in _delta_tables(version))}
            if DeltaLog(warehouse, table).version in known:
                warehouse.folder.delete(old)


def _staged_at(entry: Entry, state: State) -> datetime:
    """By the clock of the run whose id is in its name, if that run is on record."""
    run_id = entry.path.rpartition("/")[2].partition("run-")[2][:8]
    runs = state.runs.where("substr(run_id, 1, 8) = ?", run_id)
    return runs[-1].started_at if runs else datetime.fromtimestamp(entry.modified_ns / 1e9, UTC)
