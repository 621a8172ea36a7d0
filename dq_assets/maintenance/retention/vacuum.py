"""Delete the versions that are not kept, and every file that no kept version lists.

A version's row goes before its files, so no version on record is ever short of one.
"""

import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from glob import escape

from dq_assets.core.names import TableName
from dq_assets.ingest.landing import InboxLanding
from dq_assets.maintenance.retention.policy import to_keep
from dq_assets.project.project import Project
from dq_assets.state.store import State
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.folder import Entry
from dq_assets.storage.leftovers import clear_temporary_files, trim_log
from dq_assets.storage.warehouse import Warehouse

_TO_DROP = "tables to drop"

Files = Mapping[TableName, set[str]]
"""Names, under the Delta table that holds them."""


def vacuum(project: Project, state: State, now: datetime) -> None:
    """Only for whoever holds the writer's lock."""
    warehouse, published = project.warehouse, state.versions.published()
    keep = to_keep(published, project, state, now)
    files = {(table, n): state.versions.files(table, n) for table, numbers in published.items() for n in numbers}
    expired = [version for version in files if version not in keep]
    needed, unneeded = _together(files[version] for version in keep), _together(files[version] for version in expired)

    bookmarks = state.bookmarks
    dropping = {*unneeded, *map(TableName, bookmarks.get(_TO_DROP).split())} - needed.keys()
    with state.transaction():
        for version in expired:
            state.versions.remove(*version)
        if dropping:
            bookmarks.set(_TO_DROP, " ".join(dropping))
    warehouse.folder.delete(
        warehouse.path_of(table, name) for table, names in unneeded.items() for name in names - needed.get(table, set())
    )
    for table in dropping:
        drop_table(warehouse, table)
    bookmarks.set(_TO_DROP, "")

    for table, commits in Counter(table for version in keep for table in files[version]).items():
        trim_log(warehouse, table, commits)
    served = {part: n for table, n in keep if n == max(published[table]) for part in files[table, n]}
    _delete_abandoned(project, state, needed, served, now - project.settings.retain)
    clear_temporary_files(warehouse, served)
    for source in (source for source in project.sources if source.source.asset):
        InboxLanding.of(source, warehouse).clear(state, before=now - timedelta(days=1))


def _together(versions: Iterable[Files]) -> Files:
    together: dict[TableName, set[str]] = {}
    for files in versions:
        for table, names in files.items():
            together.setdefault(table, set()).update(names)
    return together


def drop_table(warehouse: Warehouse, table: TableName) -> None:
    """The log first, so that no reader finds a table that is short of files. The archive stays."""
    for pattern in ("_delta_log/*", "*"):
        warehouse.folder.delete(entry.path for entry in warehouse.folder.find(warehouse.path_of(table, pattern)))
    shutil.rmtree(warehouse.home / warehouse.path_of(table), ignore_errors=True)


def _delete_abandoned(
    project: Project, state: State, needed: Files, served: Mapping[TableName, int], cutoff: datetime
) -> None:
    """Files that a run staged and never published, because it was killed."""
    warehouse = project.warehouse
    quarantines = (name.in_layer("quarantine") for name, table in project.tables.items() if table.quarantines)
    for table in {*project.offline.tables, *served, *quarantines}:
        unlisted = warehouse.folder.names(warehouse.path_of(table)) - needed.get(table, set())
        paths = (warehouse.path_of(table, escape(name)) for name in unlisted if "run-" in name and name[0] != ".")
        staged = (entry for path in paths for entry in warehouse.folder.find(path))
        old = [entry.path for entry in staged if _staged_at(entry, state) <= cutoff]
        # If the state was restored from a backup, Delta may be serving files that the state has never heard of.
        if old and DeltaLog(warehouse, table).version in (0, served.get(table)):
            warehouse.folder.delete(old)


def _staged_at(entry: Entry, state: State) -> datetime:
    """By the clock of the run whose id is in its name, if that run is on record."""
    run_id = entry.path.rpartition("/")[2].partition("run-")[2][:8]
    run = state.runs.last_with_prefix(run_id)
    return run.started_at if run else datetime.fromtimestamp(entry.modified_ns / 1e9, UTC)
