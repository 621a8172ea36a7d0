"""A staged version, made of the newly built slices and the files that they leave untouched."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from dq_assets.checks.context import CheckContext, Origin
from dq_assets.core.sql import day_in, sql
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.quarantine import set_aside
from dq_assets.project.tables import Model
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.versions import Provenance, Snapshots
from dq_assets.storage.snapshot import Snapshot, day_of, slice_of


@dataclass(frozen=True)
class StagedVersion:
    snapshots: Snapshots
    provenance: Provenance
    context: CheckContext
    changed: frozenset[str] = frozenset()
    """The slices whose rows differ from those being served."""
    new: bool = False
    """It is worth a version."""
    days_written: int = 0
    correction: bool = False


@dataclass(frozen=True)
class BuiltRows:
    rows: Snapshot
    slices: Collection[str]
    """Those that were built. One that gave no rows is judged like any other: its rows may have been lost."""
    whole: bool
    """It replaces the table, and not only these slices."""


def draft(change: Change, built: BuiltRows | None, provenance: Provenance, correction: bool) -> StagedVersion:
    """For a table that is sliced by day."""
    old = change.served.snapshots
    provenance = replace(
        provenance, fingerprint=change.table.fingerprint, inputs={t: v.number for t, v in change.inputs.items()}
    )
    provenance = replace(provenance, clock=change.clock, shortcuts=change.table.shortcuts)
    if change.only_correct:
        provenance = replace(
            provenance, watermarks=provenance.watermarks.no_later_than(change.served.provenance.watermarks)
        )
    correction = correction and not change.edited and not change.from_scratch
    origin = _origin(change, correction)
    if built is None:
        context = replace(change.context(old, frozenset(), provenance.watermarks), origin=origin)
        return StagedVersion(old, provenance, context, correction=correction)

    old_quarantined = old.quarantined or Snapshot()
    had = old.rows.slices.keys() | old_quarantined.slices.keys()
    written = built.rows.slices.keys() | (had if built.whole else had.intersection(built.slices))
    kept, quarantined = set_aside(change, built.rows, provenance.watermarks)
    new = Snapshots(
        change.stage.merge_small(change.stage.replace(old.rows, written, kept)),
        quarantined and change.quarantine.replace(old_quarantined, written, quarantined),
        old.changed_in,
    )
    context = change.context(new, frozenset(map(day_of, {*written, *built.slices} or [""])), provenance.watermarks)
    context = replace(context, origin=origin)
    asked = change.from_scratch or change.refreshes or bool(change.asked_days)
    if change.from_scratch or not old.rows.same_shape(new.rows):
        changed, asked = old.rows.slices.keys() | new.rows.slices.keys(), True
    else:
        changed = differing(change.stage.contents(old.rows), context.rows, written)
        changed |= written & set(map(slice_of, change.asked_days))
    if context.quarantined and not changed and not asked:
        before = change.quarantine.contents(old_quarantined)
        asked = not old_quarantined.same_shape(context.quarantined.snapshot) or bool(
            differing(before, context.quarantined, written)
        )
    return StagedVersion(
        new, provenance, context, frozenset(changed), asked or bool(changed), len(written - {""}), correction
    )


def _origin(change: Change, correction: bool) -> Origin:
    origin = Origin(change.served.number, change.edited, correction)
    if not isinstance(change.table, Model) or not change.served.number:
        return origin
    used, versions = change.served.provenance.inputs, change.run.state.versions
    removed = (versions.get(table, n) for table, n in used.items() if table not in change.run.project.tables)
    return replace(
        origin,
        changed_inputs=tuple(table for table in change.table.inputs if change.others[table].changed),
        new_inputs=tuple(table for table in change.table.inputs if table not in used),
        removed_inputs={version.table: version.snapshots.rows.rows for version in removed if version},
    )


def differing(old: ParquetRelation, new: ParquetRelation, slices: Collection[str]) -> set[str]:
    """Changed days come from the rows: a day that was built again with the same result has not changed."""
    before, after = old.snapshot.slices, new.snapshot.slices
    alike = {slice_ for slice_ in slices if slice_ in before and before[slice_] == after.get(slice_)}
    if alike:
        day = day_in(new.day_column)
        query = "select {day}, {digest} from {rows} group by 1"
        one, other = (
            set(new.engine.rows(sql(query, day=day, digest=new.engine.digest(list(new.columns)), rows=rows)))
            for rows in (old.of_slices(alike), new.of_slices(alike))
        )
        alike = {slice_of(day) for day, _ in one & other}
    return {slice_ for slice_ in slices if slice_ in before or slice_ in after} - alike
