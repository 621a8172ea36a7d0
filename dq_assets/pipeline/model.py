"""Stage a model: whole, or for the days that changed."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from dq_assets.core.errors import BuildError
from dq_assets.core.names import TableName
from dq_assets.core.phrases import some
from dq_assets.core.progress import Progress, earliest
from dq_assets.core.sql import Sql, name, names, one_of, sql, where
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.draft import Built, Draft, draft
from dq_assets.pipeline.evaluate import evaluate
from dq_assets.project.tables import Model
from dq_assets.storage.snapshot import Day, Snapshot, day_of, slice_of
from dq_assets.storage.stage import batches

AGGREGATE_SCALE = 16
"""A model that aggregates writes few rows, so it reads that many times more for each file."""


def stage_model(model: Model, change: Change) -> Draft:
    days = _days_to_build(model, change)
    built = _build(model, change, days) if days is None or days else None
    old = change.served.snapshots.rows
    if built and not built.whole and not built.rows.same_shape(old) and not _keeps_history(model, change):
        built = _build(model, change, None)
    moved = [version for table, version in change.inputs.items() if version.number != change.used(table)]
    follows = change.run.state.versions.corrections_after
    correction = bool(moved) and all(follows(v.table, change.used(v.table)) >= v.number for v in moved)
    correction |= change.only_correct
    return draft(change, built, replace(change.served.basis, progress=_progress(model, change)), correction)


def _keeps_history(model: Model, change: Change) -> bool:
    same_days = (change.served.snapshots.rows.sliced_by or "").lower() == (model.day_column or "").lower()
    return model.settings.history == "keep" and same_days and not change.from_scratch


def _days_to_build(model: Model, change: Change) -> set[Day] | None:
    """None for all of them."""
    changed = [table for table in model.inputs if change.others[table].changed]
    if change.from_scratch:
        return None
    if not model.by_day:
        return None if changed or change.edited or change.asked_days or change.days_to_revisit() else set()
    keep = _keeps_history(model, change)
    if change.edited and not keep:
        return None
    days: set[Day] = set()
    for table in changed:
        if table in model.by_day:
            days.update(map(day_of, change.inputs[table].snapshots.changed_since(change.used(table))))
        elif not keep:
            if (holding := _days_holding_changed_keys(model, change, table)) is None:
                return None
            days |= holding
    return _within(days, model.settings.days_back) | change.asked_days | change.days_to_revisit()


def _days_holding_changed_keys(model: Model, change: Change, lookup: TableName) -> set[Day] | None:
    """None if that cannot be told."""
    key, now = model.settings.lookups.get(lookup), change.others[lookup].rows
    holders = [change.others[table].rows for table in model.by_day if key and change.others[table].rows.has(key)]
    before = change.others[lookup].before() if holders else None
    if not key or before is None or not before.snapshot.same_shape(now.snapshot):
        return None
    keys = sql(
        "(select distinct {k} from ((select * from {a} except all select * from {b})"
        " union all (select * from {b} except all select * from {a})))",
        k=names(key),
        a=before.all(),
        b=now.all(),
    )
    return {day for rows in holders for day in rows.days_holding(key, keys)}


def _within(days: Collection[Day], reach: int) -> set[Day]:
    """The days, and those up to `reach` later; or earlier, if it is negative."""
    steps = [timedelta(n) for n in range(min(reach, 0), max(reach, 0) + 1)]
    return {day and day + step for day in days for step in steps}


def _build(model: Model, change: Change, days: set[Day] | None) -> Built:
    inputs, back = {table: change.others[table].rows for table in model.inputs}, model.settings.days_back
    if not model.by_day:
        rows = _write(model, change, [{table: rows.all() for table, rows in inputs.items()}], [set()], whole=True)
        return Built(rows, rows.slices.keys(), whole=not _keeps_history(model, change))

    building = _within({day for t in model.by_day for day in inputs[t].counts}, back) if days is None else days
    sizes = {slice_of(day): sum(inputs[table].counts.get(day, 0) for table in model.by_day) for day in building}
    scale = AGGREGATE_SCALE if model.settings.grain.aggregates else 1
    groups = [set(map(day_of, group)) for group in batches(dict(sorted(sizes.items())), scale)] or [set()]
    reads = [
        {
            table: rows.on(_within(group, -back)) if table in model.by_day else rows.all()
            for table, rows in inputs.items()
        }
        for group in groups
    ]
    rows = _write(model, change, reads, [_within(group, -back) - group for group in groups], whole=days is None)
    if outside := sorted(slice_ or "NULL" for slice_ in rows.slices.keys() - sizes.keys()):
        raise BuildError(
            f"it gave rows with {model.day_column} = {some(outside, separator=', ')}, outside the days being built."
            f" A model with a `day` must keep each row on the day of its input ({', '.join(model.by_day)})."
        )
    return Built(rows, sizes.keys(), whole=days is None)


def _write(
    model: Model, change: Change, reads: list[dict[TableName, Sql]], lead_in: list[set[Day]], whole: bool
) -> Snapshot:
    """Days that were read only to fill a rolling window give partial results, which are left out."""
    known = {} if whole or change.edited else change.served.snapshots.rows.columns
    output = evaluate(model, change.run.engine, reads, known)
    relations = [
        where(relation, sql("not {c}", c=one_of(name(output.day_column), days)) if days and output.day_column else None)
        for relation, days in zip(output.relations, lead_in, strict=True)
    ]
    files = change.stage.write(relations, output.day_column, change.working)
    return Snapshot(output.columns, output.day_column, tuple(files))


def _progress(model: Model, change: Change) -> Progress:
    complete = earliest([change.run.business_day, *(other.progress.complete for other in change.others.values())])
    dated = [change.others[t] for t in model.settings.grain.parents if change.others[t].rows.day_column]
    return Progress(complete, earliest([complete, *(parent.progress.finished for parent in dated)]), complete)
