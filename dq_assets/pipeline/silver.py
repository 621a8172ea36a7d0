"""Stage a source's silver table: each of its records, once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dq_assets.core.deliveries import Load
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.counting import ActiveLoads
from dq_assets.pipeline.counting.paths import Paths
from dq_assets.pipeline.counting.snapshot import newest_snapshot
from dq_assets.pipeline.draft import BuiltRows, StagedVersion, draft
from dq_assets.pipeline.records import Records
from dq_assets.project.tables import Silver
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import Day


def stage_silver(table: Silver, change: Change) -> StagedVersion:
    bronze, taken = change.inputs[table.inputs[0]], change.served.provenance.taken_in
    loads = tuple(load for load in bronze.provenance.loads if load.content in taken or not change.only_correct)
    fresh = [load for load in loads if taken.get(load.content) != load.rank]
    removed = not taken.keys() <= {load.content for load in loads}
    contents, served = change.others[bronze.table].rows, change.served.provenance
    counting = _counting(table, change, contents, loads)
    records = Records(table, change, contents, loads, counting)
    again = change.asked_days | change.days_to_revisit()

    built: BuiltRows | None
    if counting.ambiguities:
        built = None
    elif change.from_scratch or change.edited or removed or (fresh and again) or _is_read_anew(change, counting, loads):
        built = records.from_bronze(None)
    elif again:
        built = records.from_bronze(again)
    else:
        moved = {
            one.old for one in set(counting.replacements) ^ set(served.replacements or ()) if one.whole or one.days
        }
        moved |= {one.old for one in counting.replacements if one.days and one.new in moved}
        built = records.with_fresh([x for x in loads if x in fresh or x.content in moved]) if fresh else None
    provenance = replace(
        served,
        taken_in={load.content: load.rank for load in loads},
        watermarks=bronze.provenance.watermarks,
        replacements=counting.replacements,
        parts=tuple(load.content for load in counting.loads) if table.source.load == "snapshot" else (),
    )
    staged = draft(change, built, provenance, correction=change.only_correct or (removed and not fresh))
    origin = replace(
        staged.context.origin,
        rejected=_rejected_rows(change, loads) if removed else {},
        fresh=tuple(fresh),
        left_out=counting.left_out if built else None,
        ambiguities=counting.ambiguities,
    )
    context = replace(staged.context, loads=loads, counting=counting.loads, delivered=records.delivered, origin=origin)
    return replace(staged, context=context, new=staged.new or bool(counting.ambiguities))


def _counting(table: Silver, change: Change, bronze: ParquetRelation, loads: Sequence[Load]) -> ActiveLoads:
    if table.source.load == "snapshot":
        return newest_snapshot(table.source, bronze, loads, table.calendar.day_of(change.run.now))
    provenance, afresh = change.served.provenance, change.edited or change.from_scratch
    known = {(one.old, one.new): one for one in provenance.replacements or () if one.inherited or not afresh}
    return Paths(table.source, bronze, known, provenance.taken_in if provenance.replacements is None else ()).counting(
        loads
    )


def _is_read_anew(change: Change, counting: ActiveLoads, loads: Sequence[Load]) -> bool:
    """Another snapshot counts; or release 1.0 misread a file, or took in several contents at one path."""
    provenance = change.served.provenance
    if provenance.replacements is None and any(load.stats.revised for load in loads):
        return True
    if isinstance(change.table, Silver) and change.table.source.load == "snapshot":
        parts = provenance.parts or [load.content for load in loads if load.content in provenance.taken_in][-1:]
        return set(parts) != {load.content for load in counting.loads} or (
            provenance.replacements is None and len({load.path for load in loads}) < len(loads)
        )
    return provenance.replacements is None and bool(counting.replacements)


def _rejected_rows(change: Change, loads: Sequence[Load]) -> dict[Day, int]:
    bronze = change.table.inputs[0]
    gone = change.served.provenance.taken_in.keys() - {load.content for load in loads}
    before = change.run.state.versions.get(bronze, change.used(bronze))
    rows: Counter[Day] = Counter()
    for load in before.provenance.loads if before else ():
        if load.content in gone:
            rows.update(load.stats.by_day)
    return dict(rows)
