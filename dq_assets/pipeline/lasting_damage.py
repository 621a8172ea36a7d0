"""Keep damaged rows out of what no daily share builds again: bronze, and any with `history: keep` or `key_window`.

A repair of the input that gives kept history its days is a correction, and reaches it. A repair of a table that it
only looks things up in does not. So the files of such a table, and of those that it is built from, are read through
before they are used, and do not wait for their turn to be verified. Of bronze, only those that a build has read are.
"""

from dataclasses import replace

from dq_assets.core.errors import Damaged
from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.pipeline.planning.plan import BuildPlan
from dq_assets.pipeline.publishing import damaged_files, files_of
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.verifications import DAMAGED, Verification
from dq_assets.state.versions import Snapshots, Version


def note_damage(table: Table, run: Run) -> None:
    """Before the table's turn in a run, so that the run repairs it before kept history reads it."""
    if not _is_read_through(table.name, run) or run.repair_of(table.name).files_damaged:
        return
    if damaged := damaged_files(run.project.warehouse, run.state, run.served(table.name)):
        run.verifications[table.name] = _leave_for_repair(table.name, damaged, run)


def require_sound_inputs(plan: BuildPlan, run: Run) -> None:
    """For those that `note_damage` has not seen to: bronze, and one that is outside the run or was not repaired."""
    is_looked_up = plan.table.name in _looked_up(run)
    inputs = [plan.inputs[name] for name in (plan.table.inputs if is_looked_up else plan.table.kept_lookups)]
    if is_looked_up and isinstance(plan, HistoryPlan):
        inputs.append(plan.bronze)
    for version in inputs:
        name, result = version.table, run.results.get(version.table)
        if not _is_read_through(name, run):
            damaged = _damaged_among_the_scanned(version, run)
        elif result and result.status.ok and result.version == version.number:
            continue
        else:
            damaged = damaged_files(run.project.warehouse, run.state, version)
        if damaged:
            message = f"files of {name} are damaged, and their rows would become part of kept history"
            raise Damaged(message, "To repair them: dq verify --repair")


def _damaged_among_the_scanned(version: Version, run: Run) -> set[str]:
    """A merge goes back to old files for the other versions of tonight's keys."""
    warehouse = run.project.warehouse
    unread = {path for path in files_of(warehouse, version) if warehouse.folder.locate(path) not in run.scanned}
    damaged = damaged_files(warehouse, run.state, version, but=unread)
    if served := damaged & files_of(warehouse, run.served(version.table)):
        _leave_for_repair(version.table, served, run)
    return damaged


def _leave_for_repair(table: TableName, damaged: set[str], run: Run) -> Verification:
    digests = {path: file.digest for path, file in run.state.file_digests.of(table).items() if path in damaged}
    record = run.state.verifications.of(table)
    record = replace(record, repair=replace(record.repair, files_damaged=True))
    with run.state.transaction():
        run.state.file_digests.note(table, digests, DAMAGED)
        run.state.verifications.save(table, record)
    return record


def copies_damaged_rows(plan: BuildPlan, staged: Snapshots, run: Run) -> bool:
    """Only their digests vouch for rows that no daily share builds again, and a new file gets a new digest."""
    if {"history", "key_window"}.isdisjoint(plan.table.shortcuts) and not plan.table.name.traits.has_deliveries:
        return False
    kept = files_of(run.project.warehouse, replace(plan.served, snapshots=staged))
    return bool(damaged_files(run.project.warehouse, run.state, plan.served, but=kept))


def _is_read_through(table: TableName, run: Run) -> bool:
    """Bronze is not, since it grows with every delivery and a night reads little but the newest."""
    return table.is_stored and table in _looked_up(run) and not table.traits.has_deliveries


def _looked_up(run: Run) -> list[TableName]:
    lookups = [name for table in run.project.tables.values() for name in table.kept_lookups]
    return run.project.upstream(lookups) if lookups else []
