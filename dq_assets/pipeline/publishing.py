"""Publish a version so that, whatever crashes, the state and the Delta table come to agree.

The version and its results are proposed in the state, the Delta commit is made, and only then do they count.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from dq_assets.core.errors import Damaged, DqError
from dq_assets.core.names import TableName
from dq_assets.pipeline.delta_logs import delta_tables, sound_log
from dq_assets.pipeline.forgotten_deliveries import require_none_forgotten
from dq_assets.project.project import Project
from dq_assets.state.store import State
from dq_assets.state.versions import Pending, Version
from dq_assets.storage.archive import digest_of
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.warehouse import Warehouse

CATCH_UP = (
    "Put the files delivered since that backup back in the landing folder, and make again any decision since, such as"
    " a rejection. Then: dq run --full-refresh"
)


class Publication(NamedTuple):
    served: Version
    version: Version
    pending: Pending


def publish(project: Project, state: State, served: Version, version: Version, pending: Pending) -> Version:
    """Returns it as published, with its number. If this raises, `recover_pending` finds out whether it happened."""
    return publish_all(project, state, [Publication(served, version, pending)])[version.table]


def publish_all(
    project: Project, state: State, publications: Sequence[Publication], over_newer: bool = False
) -> dict[TableName, Version]:
    """All or none. The commit of the first table by name decides which, and the state shows them all at once.

    A table that is ahead of the state has rows that the state knows nothing of, so it is replaced only `over_newer`.
    """
    warehouse, proposals = project.warehouse, sorted(publications, key=lambda one: one.version.table)
    tables = [] if warehouse.scratch else [one.version.table for one in proposals]
    logs = {table: sound_log(warehouse, state, table) for table in tables}
    if logs:
        for served, _, _ in proposals:
            if over_newer and logs[served.table].version > served.number:
                require_none_forgotten(project, state, served.table)
        proposals = [_numbered(one, logs[one.version.table], over_newer) for one in proposals]
        for served, version, _ in proposals:
            warehouse.folder.flush(files_of(warehouse, version) - files_of(warehouse, served))
    with state.transaction():
        for _, version, pending in proposals:
            state.versions.propose(version, pending)
    for served, version, _ in proposals if logs else ():
        log = logs[version.table]
        log.commit(
            version.number, version.snapshots.rows, served.snapshots.rows if log.version == served.number else None
        )
    _confirm(warehouse, state, [(version, pending) for _, version, pending in proposals])
    return {version.table: version for _, version, _ in proposals}


def recover_pending(project: Project, state: State) -> None:
    """Finish or withdraw the publish that was cut short. Only for whoever holds the writer's lock."""
    proposed = sorted(state.versions.proposed(), key=lambda one: one[0])
    found = [(version, pending) for table, n, pending in proposed if (version := state.versions.get(table, n))]
    if found and _committed(project, state, found[0][0]):
        for version, _ in found[1:]:
            _commit_unless_done(project.warehouse, state, version, version.table)
        _confirm(project.warehouse, state, found)
    elif proposed:
        with state.transaction():
            for table, number, _ in proposed:
                state.versions.remove(table, number)


def files_of(warehouse: Warehouse, version: Version) -> set[str]:
    return set(sizes_of(warehouse, version))


def sizes_of(warehouse: Warehouse, version: Version) -> dict[str, int]:
    """Of its files as they were written, by path within the warehouse."""
    folders = {warehouse.path_of(table): snapshot.files for table, snapshot in delta_tables(version).items()}
    return {f"{folder}/{file.name}": file.size for folder, files in folders.items() for file in files}


def missing_files(warehouse: Warehouse, version: Version) -> set[str]:
    """Those that are gone, or have not the size that they were written with. A Delta log that is gone counts too."""
    wanted = sizes_of(warehouse, version)
    folders = {path.rpartition("/")[0] for path in wanted}
    found = {f"{folder}/{name}": size for folder in folders for name, size in warehouse.folder.sizes(folder).items()}
    missing = {path for path, size in wanted.items() if found.get(path) != size}
    log = warehouse.path_of(version.table, "_delta_log")
    if version.number and version.table.is_stored and not warehouse.scratch and not warehouse.folder.names(log):
        missing.add(log)
    return missing


def damaged_files(warehouse: Warehouse, state: State, version: Version, but: Collection[str] = ()) -> set[str]:
    """Those that are missing, and those whose bytes have changed. It reads each file that has a digest, `but` these."""
    missing, recorded = missing_files(warehouse, version), state.file_digests.of(version.table)
    to_read = (files_of(warehouse, version) - missing).intersection(recorded).difference(but)
    return missing | {path for path in to_read if digest_of(warehouse.folder, path) != recorded[path].digest}


def unreadable(warehouse: Warehouse, state: State) -> list[Version]:
    """The served versions that are short of files. A storage that is down is reported by the next run instead."""
    served = [Version(t, n, state.versions.snapshots(t, n)) for t, n in state.versions.served().items()]
    roster = state.project_tables.owners()
    try:
        return [version for version in served if version.table in roster and missing_files(warehouse, version)]
    except (DqError, OSError):
        return []


def _committed(project: Project, state: State, version: Version) -> bool:
    """Whether the commit was made. If it was not, it never can be.

    On one machine its writer is dead. Elsewhere the writer may only have lost its lock, or its request may still be on
    the way, so the place in the log that it needs is taken first.
    """
    log = sound_log(project.warehouse, state, version.table)
    if log.version == version.number or project.embedded:
        return log.version == version.number
    state.still_connected()
    try:
        if log.version:
            log.fence()
        else:  # No commit makes a table and leaves it unreadable. This version has passed its checks.
            log.commit(version.number, version.snapshots.rows, None)
    except DqError:
        if DeltaLog(project.warehouse, version.table).version != version.number:
            raise
        return True
    return not log.version


def ahead_of_the_state(log: DeltaLog, served: Version) -> str:
    return (
        f"readers see version {log.version} of {log.table}, and the state is from a backup that has only"
        f" version {served.number}"
    )


def _numbered(publication: Publication, log: DeltaLog, over_newer: bool) -> Publication:
    served, version, pending = publication
    if log.version > served.number and not over_newer:
        raise Damaged(ahead_of_the_state(log, served), CATCH_UP)
    number = max(served.number, log.version) + 1
    changed_in = {slice_: number if n > served.number else n for slice_, n in version.snapshots.changed_in.items()}
    version = replace(version, number=number, snapshots=replace(version.snapshots, changed_in=changed_in))
    recorded = replace(pending.recorded, result=replace(pending.recorded.result, version=number))
    return Publication(served, version, replace(pending, recorded=recorded))


def _commit_unless_done(warehouse: Warehouse, state: State, version: Version, part: TableName) -> None:
    log = sound_log(warehouse, state, version.table, part)
    if log.version != version.number:
        state.still_connected()
        log.commit(version.number, delta_tables(version)[part], None)


def _confirm(warehouse: Warehouse, state: State, committed: Sequence[tuple[Version, Pending]]) -> None:
    for version, _ in committed:
        if version.snapshots.quarantined and not warehouse.scratch:
            _commit_unless_done(warehouse, state, version, version.table.in_layer("quarantine"))
    with state.transaction():
        for version, pending in committed:
            if state.versions.confirm(version.table, version.number):
                state.results.add(pending.recorded)
                if pending.decision:
                    state.decisions.add(pending.decision)
