"""Open a table's Delta log, and write it again if it is damaged. The state knows all that the log must say."""

import logging
from contextlib import suppress
from dataclasses import replace

from dq_assets.core.names import TableName
from dq_assets.state.store import State
from dq_assets.state.versions import Version
from dq_assets.storage.delta import DamagedLog, DeltaLog
from dq_assets.storage.snapshot import Snapshot
from dq_assets.storage.warehouse import Warehouse


def delta_tables(version: Version) -> dict[TableName, Snapshot]:
    """The table itself, and its quarantine if it has one."""
    parts = {version.table: version.snapshots.rows, version.table.in_layer("quarantine"): version.snapshots.quarantined}
    return {table: snapshot for table, snapshot in parts.items() if snapshot}


def sound_log(warehouse: Warehouse, state: State, table: TableName, part: TableName | None = None) -> DeltaLog:
    """For whoever holds the writer's lock. `part` is the table's quarantine, if that is the log to open."""
    part = part or table
    try:
        return DeltaLog(warehouse, part)
    except DamagedLog as error:
        logging.getLogger(__name__).warning("%s. It is written again from the state.", error)
    state.verifications.save(table, replace(state.verifications.of(table), log_was_damaged=True))
    _start_again(warehouse, state, state.versions.latest(table), part)
    return DeltaLog(warehouse, part)


def rewrite_logs(warehouse: Warehouse, state: State, served: Version) -> None:
    """Make each of the version's logs list its files. One that can still be read keeps its history."""
    for part, snapshot in delta_tables(served).items():
        with suppress(DamagedLog):
            DeltaLog(warehouse, part).commit(served.number, snapshot, None)
            if not DeltaLog(warehouse, part).misdescribes(snapshot):
                continue
        _start_again(warehouse, state, served, part)


def _start_again(warehouse: Warehouse, state: State, served: Version, part: TableName) -> None:
    state.still_connected()
    entries = warehouse.folder.find(warehouse.path_of(part, "_delta_log/*"))
    warehouse.folder.delete(entry.path for entry in entries)
    if served.number and (snapshot := delta_tables(served).get(part)):
        DeltaLog(warehouse, part).commit(served.number, snapshot, None)
