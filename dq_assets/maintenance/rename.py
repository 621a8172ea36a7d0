"""`was`: give a renamed table the archive, versions, results, decisions and incidents of its old name.

Files are copied first, and the state changes in one transaction, so a run that is cut short starts this again. The
table under its old name is left to retention, like any that has left the project.
"""

from dataclasses import replace

from dq_assets.core.names import TableName
from dq_assets.maintenance.relocate import commit_served, copy_files
from dq_assets.pipeline.publishing import files_of
from dq_assets.project.project import Project
from dq_assets.state.renaming import rename_records
from dq_assets.state.store import State
from dq_assets.state.verifications import Verification
from dq_assets.state.versions import Version
from dq_assets.storage.archive import archive_path
from dq_assets.storage.warehouse import Warehouse


def follow_renames(project: Project, state: State) -> None:
    """Only for whoever holds the writer's lock."""
    bookmarks, served = state.bookmarks, state.versions.served()
    for table in project.tables.values():
        old, new = table.was, table.name
        if old and bookmarks.get(f"was {new}") != (done := f"{old} {served.get(old, 0)}"):
            offset, published = served.get(new, 0), state.versions.published().get(old, ())
            versions = [version for number in published if (version := state.versions.get(old, number))]
            renamed = [_renamed(version, state.versions.latest(new)) for version in versions]
            paths = _copy(project.warehouse, state, old, new, versions)
            if renamed and not project.warehouse.scratch:
                commit_served(project.warehouse, renamed[-1])
            with state.transaction():
                for version in renamed:
                    state.versions.add(version)
                _repoint_readers(state, old, new, offset)
                _carry_verification(state, old, new, paths)
                rename_records(state, old, new, offset)
                bookmarks.set(f"was {new}", done)


def _renamed(version: Version, existing: Version) -> Version:
    """If runs were made under the new name before `was` was given, the old versions come after theirs."""
    offset = existing.number
    changed_in = dict.fromkeys(existing.snapshots.changed_in, offset + 1)
    changed_in |= {slice_: number + offset for slice_, number in version.snapshots.changed_in.items()}
    snapshots = replace(version.snapshots, changed_in=changed_in)
    return replace(version, table=existing.table, number=version.number + offset, snapshots=snapshots)


def _copy(
    warehouse: Warehouse, state: State, old: TableName, new: TableName, versions: list[Version]
) -> dict[str, str]:
    """Returns the new path of each file."""
    paths = {}
    for path in {path for version in versions for path in files_of(warehouse, version)}:
        layer, _, file = path.split("/")
        paths[path] = warehouse.path_of(new.in_layer(layer) if layer == "quarantine" else new, file)
    for delivery in state.deliveries.of(old.name) if old.traits.has_deliveries else ():
        paths[archive_path(old.name, delivery.content)] = archive_path(new.name, delivery.content)
    present = {f"{f}/{name}" for f in {p.rpartition("/")[0] for p in paths} for name in warehouse.folder.names(f)}
    copy_files(warehouse.folder, warehouse.folder, {path: to for path, to in paths.items() if path in present})
    return paths


def _carry_verification(state: State, old: TableName, new: TableName, paths: dict[str, str]) -> None:
    """A copy of a damaged file must not pass for a sound one, nor a repair that is due be forgotten."""
    for path, recorded in state.file_digests.of(old).items():
        if path in paths:
            state.file_digests.note(new, {paths[path]: recorded.digest}, recorded.checked_on)
    if (verification := state.verifications.of(old)) != Verification():
        state.verifications.save(new, replace(verification, shared_on=None))


def _repoint_readers(state: State, old: TableName, new: TableName, offset: int) -> None:
    for table, numbers in state.versions.published().items():
        for number in (number for number in numbers if old in state.versions.inputs(table, number)):
            if version := state.versions.get(table, number):
                inputs = dict(version.provenance.inputs)
                inputs[new] = inputs.pop(old) + offset
                state.versions.rebase(table, number, replace(version.provenance, inputs=inputs))
