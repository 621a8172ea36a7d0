"""A source that was renamed without `was`, or copied, starts afresh, and must still keep out whoever was erased."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from shutil import copyfile
from tempfile import TemporaryDirectory

from dq_assets.core.decisions import EndOfErasure, Erased, Erasure
from dq_assets.core.deliveries import Delivery
from dq_assets.pipeline.run_context import Run
from dq_assets.project.contract import header_key
from dq_assets.project.tables import Bronze
from dq_assets.storage.archive import archive_path
from dq_assets.storage.warehouse import Warehouse


def inherit_erasures(table: Bronze, run: Run) -> None:
    """Before its first load, copy to a source the erasures of any other source that read the same feed."""
    silver, state = table.name.in_layer("silver"), run.state
    ours = state.deliveries.of(table.name.name)
    decisions = state.decisions.of_kind(Erasure, EndOfErasure)
    known = {_without_its_past(d.erased) for d in decisions if d.table == silver}
    for old in dict.fromkeys(d.table for d in decisions if d.table != silver):
        theirs = [(d, d.erased) for d in decisions if d.table == old]
        new = [(decision, erased) for decision, erased in theirs if _without_its_past(erased) not in known]
        other, delivered = run.project.source(old.in_layer("bronze")), state.deliveries.of(old.name)
        if not new or not _is_the_same_feed(table, ours, delivered, theirs[0][1]):
            continue
        if other and not _reads_the_same_rows(table, ours, other, delivered):
            continue
        copy_remainders(run.project.warehouse, old.name, to=table.name.name)
        with state.transaction():
            for decision, erased in new:
                inherited = replace(erased, earlier_names=(*erased.earlier_names, old.name))
                summary = f"{decision.summary}, which {silver} takes over with its files"
                copy = replace(decision, table=silver, who="dq", at=run.now, summary=summary, erased=inherited)
                state.decisions.add(replace(copy, restates=False))
        known |= {_without_its_past(erased) for _, erased in theirs}


def copy_remainders(warehouse: Warehouse, source: str, to: str) -> None:
    """Where both archives have a file, give the second what an erasure has left of it in the first."""
    sizes = {entry.path: entry.size for entry in warehouse.folder.find(archive_path(source, "*"))}
    warehouse.cache.mkdir(parents=True, exist_ok=True)
    for entry in warehouse.folder.find(archive_path(to, "*")):
        left = archive_path(source, entry.path.rpartition("/")[2])
        if sizes.get(left, entry.size) != entry.size:
            with warehouse.folder.local(left) as file, TemporaryDirectory(prefix="tmp", dir=warehouse.cache) as scratch:
                warehouse.folder.put(Path(copyfile(file, Path(scratch, "copy"))), entry.path)


def has_most_columns(table: Bronze, columns: Collection[str]) -> bool:
    """Under their names, or under those in `from`."""
    ours = {header_key(h) for name, column in table.source.columns.items() for h in (name, *column.other_headers)}
    return 2 * sum(header_key(column) in ours for column in columns) > len(columns)


def _reads_the_same_rows(table: Bronze, ours: Sequence[Delivery], other: Bronze, theirs: Sequence[Delivery]) -> bool:
    """Two sources of one project may share a folder or a workbook, and have different people."""
    new, old = table.source, other.source
    if new.database and old.database:
        return new.origin == old.origin and new.database.query == old.database.query
    shares_files = bool({d.path for d in ours} & {d.path for d in theirs})
    return shares_files and (new.sheet, new.members, new.records) == (old.sheet, old.members, old.records)


def _is_the_same_feed(table: Bronze, ours: Sequence[Delivery], theirs: Sequence[Delivery], erased: Erased) -> bool:
    """The columns alone do not show it: `id` 7 of a new source is somebody else."""

    def traces(deliveries: Sequence[Delivery]) -> set[str]:
        return {trace for d in deliveries for trace in (d.content, d.path)}

    def folders(deliveries: Sequence[Delivery]) -> set[PurePosixPath]:
        return {PurePosixPath(d.path).parent for d in deliveries if not d.pulled}

    if table.source.origin == erased.origin or traces(ours) & traces(theirs):
        return has_most_columns(table, erased.row_columns)
    return bool(folders(ours) & folders(theirs)) and set(erased.row_columns) == set(table.source.columns)


def _without_its_past(erased: Erased) -> Erased:
    return replace(erased, earlier_names=())
