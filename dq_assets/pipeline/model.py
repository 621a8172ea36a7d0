"""Stage a model: whole, or for the days that changed."""

from dataclasses import replace

from dq_assets.core.errors import BuildError
from dq_assets.core.names import TableName
from dq_assets.core.phrases import some
from dq_assets.core.sql import Sql, day_in, name, names, one_of, sql, where
from dq_assets.core.watermarks import Watermarks, earliest
from dq_assets.engines.base import Columns
from dq_assets.engines.day_proof import is_looked_up
from dq_assets.pipeline.by_day import reads_for, why_whole, within
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.draft import BuiltRows, StagedVersion, draft
from dq_assets.pipeline.evaluate import Output, evaluate
from dq_assets.pipeline.kept_history import corrected_days, days_to_replace
from dq_assets.project.tables import Model
from dq_assets.storage.snapshot import Day, Snapshot, day_of, slice_of
from dq_assets.storage.stage import batches

AGGREGATE_SCALE = 16
"""A model that aggregates writes few rows, so it reads that many times more for each file."""


def stage_model(model: Model, change: Change) -> StagedVersion:
    served, days = change.served, _days_to_build(model, change)
    whole_because = "" if change.edited or change.from_scratch else served.provenance.whole_because
    unproven = change.edited or served.provenance.shortcuts is None
    if model.by_day and not whole_because and (days is None or days or unproven):
        whole_because = why_whole(model, change, None if unproven else days)
    if not change.keeps_history and ((whole_because and days) or _was_built_on_trust(model, change, whole_because)):
        days = None

    built = None
    if days is None or days:
        built = _build(model, change, days, apart=bool(model.by_day) and not whole_because)
        if not built.whole and not built.rows.same_shape(served.snapshots.rows) and not change.keeps_history:
            built = _build(model, change, None, apart=not whole_because)
    elif change.refreshes:
        built = BuiltRows(served.snapshots.rows.with_files(()), (), whole=False)

    moved = [version for table, version in change.inputs.items() if version.number != change.used(table)]
    follows = change.run.state.versions.corrections_after
    correction = bool(moved) and all(follows(v.table, change.used(v.table)) >= v.number for v in moved)
    provenance = replace(served.provenance, watermarks=_progress(model, change), whole_because=whole_because)
    staged = draft(change, built, provenance, correction or change.only_correct)
    if change.clock_moved(model.code_clock) and served.provenance.clock:
        origin = replace(staged.context.origin, without_the_clock=lambda: _at_the_served_moment(model, change))
        staged = replace(staged, context=replace(staged.context, origin=origin))
    return staged


def _was_built_on_trust(model: Model, change: Change, whole_because: str) -> bool:
    """Release 1.0 took `day`, `lookups` and pandas' types as they came. It is built once to see if that was right."""
    if change.served.provenance.shortcuts is not None:
        return False
    query, lookups = model.query, model.settings.lookups.items()
    return bool(whole_because) or not query or not all(is_looked_up(query, table, key) for table, key in lookups)


def _days_to_build(model: Model, change: Change) -> set[Day] | None:
    """None for all of them."""
    changed, keep = [table for table in model.inputs if change.others[table].changed], change.keeps_history
    if change.from_scratch:
        return None
    if (change.edited or change.clock_moved(model.code_clock)) and not (model.by_day and keep):
        return None
    if not model.by_day:
        return None if changed or change.asked_days or change.days_to_revisit() else set()
    days: set[Day] = set()
    for table in changed:
        if table in model.by_day:
            written = map(day_of, change.inputs[table].snapshots.changed_since(change.used(table)))
            days.update(corrected_days(change, table) if keep else written)
        elif not keep:
            if (holding := _days_holding_changed_keys(model, change, table)) is None:
                return None
            days |= holding
    return within(days, model.settings.days_back) | change.asked_days | change.days_to_revisit()


def _days_holding_changed_keys(model: Model, change: Change, lookup: TableName) -> set[Day] | None:
    """None if that cannot be told."""
    key, now = model.settings.lookups.get(lookup), change.others[lookup].rows
    holders = [change.others[table].rows for table in model.by_day if key and change.others[table].rows.has(key)]
    before = change.others[lookup].before() if holders else None
    if not key or before is None or not before.snapshot.same_shape(now.snapshot):
        return None
    if not model.query or not is_looked_up(model.query, lookup, key):
        return None
    keys = sql(
        "(select distinct {k} from ((select * from {a} except all select * from {b})"
        " union all (select * from {b} except all select * from {a})))",
        k=names(key),
        a=before.all(),
        b=now.all(),
    )
    return {day for rows in holders for day in rows.days_holding(key, keys)}


def _build(model: Model, change: Change, days: set[Day] | None, apart: bool) -> BuiltRows:
    known = {} if not change.keeps_history and days is None else change.served.snapshots.rows.columns
    if apart:
        return _build_apart(model, change, days, {} if change.edited else known)
    output = evaluate(model, change.run.engine, [reads_for(model, change, None)], known, apart=False)
    if not change.keeps_history:
        rows = _write(change, output, [None])
        return BuiltRows(rows, rows.slices.keys(), whole=True)
    days = days_to_replace(model, change, output) if days is None else days
    rows = _write(change, output, [one_of(name(output.day_column or ""), sorted(days, key=str))])
    return BuiltRows(rows, set(map(slice_of, days)), whole=False)


def _build_apart(model: Model, change: Change, days: set[Day] | None, known: Columns) -> BuiltRows:
    counts, back = [change.others[table].rows.counts for table in model.by_day], model.settings.days_back
    building = within(set[Day]().union(*counts), back) if days is None else days
    sizes = {slice_of(day): sum(rows.get(day, 0) for rows in counts) for day in building}
    scale = AGGREGATE_SCALE if model.settings.grain.aggregates else 1
    groups = [set(map(day_of, group)) for group in batches(dict(sorted(sizes.items())), scale)] or [set()]
    output = evaluate(model, change.run.engine, [reads_for(model, change, group) for group in groups], known)
    # Days that were read only to fill a rolling window give partial results, which are left out.
    lead_in = [within(group, -back) - group for group in groups]
    day = name(output.day_column or "")
    rows = _write(change, output, [sql("not {c}", c=one_of(day, days)) if days else None for days in lead_in])
    if outside := sorted(slice_ or "NULL" for slice_ in rows.slices.keys() - sizes.keys()):
        raise BuildError(
            f"it gave rows with {model.day_column} = {some(outside, separator=', ')}, outside the days being built."
            f" A model with a `day` must keep each row on the day of its input ({', '.join(model.by_day)})."
        )
    return BuiltRows(rows, sizes.keys(), whole=days is None)


def _write(change: Change, output: Output, conditions: list[Sql | None]) -> Snapshot:
    relations = [where(relation, condition) for relation, condition in zip(output.relations, conditions, strict=True)]
    files = change.stage.write(relations, output.day_column, change.working)
    return Snapshot(output.columns, output.day_column, tuple(files))


def _at_the_served_moment(model: Model, change: Change) -> dict[Day, int]:
    """The rows that each day would have, if the clock had stood still."""
    engine = change.run.engine
    engine.set_clock(change.served.provenance.clock or change.run.now)
    try:
        output = evaluate(model, engine, [reads_for(model, change, None)], apart=False)
        query = "select {day}, count(*) from {rows} group by 1"
        return dict(engine.rows(sql(query, day=day_in(output.day_column), rows=output.relations[0])))
    finally:
        change.set_clock()


def _progress(model: Model, change: Change) -> Watermarks:
    complete = earliest(
        [change.run.business_day, *(change.others[table].watermarks.complete for table in model.inputs)]
    )
    dated = [change.others[t] for t in model.settings.grain.parents if change.others[t].rows.day_column]
    return Watermarks(complete, earliest([complete, *(parent.watermarks.finished for parent in dated)]), complete)
