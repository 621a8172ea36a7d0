"""Stage a source's silver table: each of its records, once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dq_assets.core.deliveries import Load
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.counting import Counting
from dq_assets.pipeline.counting.paths import Paths
from dq_assets.pipeline.counting.snapshot import newest_snapshot
from dq_assets.pipeline.draft import Built, Draft, draft
from dq_assets.pipeline.records import Records
from dq_assets.project.tables import Silver
from dq_assets.storage.contents import Contents
from dq_assets.storage.snapshot import Day


def stage_silver(table: Silver, change: Change) -> Draft:
    bronze, taken = change.inputs[table.inputs[0]], change.served.basis.places
    loads = tuple(load for load in bronze.basis.loads if load.content in taken or not change.only_correct)
    fresh = [load for load in loads if taken.get(load.content) != load.place]
    removed = not taken.keys() <= {load.content for load in loads}
    contents, served = change.others[bronze.table].rows, change.served.basis
    counting = _counting(table, change, contents, loads)
    records = Records(table, change, contents, loads, counting)
    again = change.asked_days | change.days_to_revisit()

    built: Built | None
    if counting.doubts:
        built = None
    elif change.from_scratch or change.edited or removed or (fresh and again) or _is_read_anew(change, counting, loads):
        built = records.from_bronze(None)
    elif again:
        built = records.from_bronze(again)
    else:
        moved = {one.old for one in set(counting.successions) ^ set(served.successions or ()) if one.whole or one.days}
        moved |= {one.old for one in counting.successions if one.days and one.new in moved}
        built = records.with_fresh([x for x in loads if x in fresh or x.content in moved]) if fresh else None
    basis = replace(
        served,
        places={load.content: load.place for load in loads},
        progress=bronze.basis.progress,
        successions=counting.successions,
        parts=tuple(load.content for load in counting.loads) if table.source.load == "snapshot" else (),
    )
    staged = draft(change, built, basis, correction=change.only_correct or (removed and not fresh))
    origin = replace(
        staged.subject.origin,
        rejected=_rejected_rows(change, loads) if removed else {},
        fresh=tuple(fresh),
        left_out=counting.left_out if built else None,
        doubts=counting.doubts,
    )
    subject = replace(staged.subject, loads=loads, counting=counting.loads, delivered=records.delivered, origin=origin)
    return replace(staged, subject=subject, new=staged.new or bool(counting.doubts))


def _counting(table: Silver, change: Change, bronze: Contents, loads: Sequence[Load]) -> Counting:
    if table.source.load == "snapshot":
        return newest_snapshot(table.source, bronze, loads, table.calendar.day_of(change.run.now))
    basis, afresh = change.served.basis, change.edited or change.from_scratch
    known = {(one.old, one.new): one for one in basis.successions or () if one.inherited or not afresh}
    return Paths(table.source, bronze, known, basis.places if basis.successions is None else ()).counting(loads)


def _is_read_anew(change: Change, counting: Counting, loads: Sequence[Load]) -> bool:
    """Another snapshot counts; or release 1.0 misread a file, or took in several contents at one path."""
    basis = change.served.basis
    if basis.successions is None and any(load.reading.revised for load in loads):
        return True
    if isinstance(change.table, Silver) and change.table.source.load == "snapshot":
        parts = basis.parts or [load.content for load in loads if load.content in basis.places][-1:]
        return set(parts) != {load.content for load in counting.loads} or (
            basis.successions is None and len({load.path for load in loads}) < len(loads)
        )
    return basis.successions is None and bool(counting.successions)


def _rejected_rows(change: Change, loads: Sequence[Load]) -> dict[Day, int]:
    bronze = change.table.inputs[0]
    gone = change.served.basis.places.keys() - {load.content for load in loads}
    before = change.run.state.versions.get(bronze, change.used(bronze))
    rows: Counter[Day] = Counter()
    for load in before.basis.loads if before else ():
        if load.content in gone:
            rows.update(load.reading.by_day)
    return dict(rows)
