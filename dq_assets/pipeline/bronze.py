"""Stage a bronze table: every row of every delivery that counts."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.checks.unique_source import SourceUnique
from dq_assets.core import quoting
from dq_assets.core.deliveries import READER, Delivery, Reading
from dq_assets.core.names import DELIVERY
from dq_assets.ingest.landing import Landing
from dq_assets.ingest.ranking import arrivals, first_deliveries, rank
from dq_assets.pipeline.arrivals import counting, deadlines_since, released_days
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.draft import Draft
from dq_assets.pipeline.rereading import may_have_been_misread, reads_differently
from dq_assets.project.tables import Bronze
from dq_assets.state.versions import Snapshots
from dq_assets.storage.snapshot import DataFile, Snapshot


def stage_bronze(table: Bronze, change: Change) -> Draft:
    run, served = change.run, change.served
    landing = Landing.of(table, run.project.folder)
    had = {load.content: load.reading for load in served.basis.loads}
    if change.only_correct:
        deliveries = [d for d in counting(table, run.state, change.decisions) if d.content in had]
    else:
        change.working("finding deliveries")
        present = landing.take_in(run.state, run.project.warehouse, run.now, everything=run.request.full_refresh)
        deliveries = counting(table, run.state, change.decisions)

    known = {} if change.from_scratch or change.edited else had
    known = {content: reading for content, reading in known.items() if change.asked_days.isdisjoint(reading.days)}
    to_read = [first for content, first in first_deliveries(deliveries).items() if content not in known][::-1]
    read, files = _read(table, change, to_read)
    if outdated := [d for c, d in first_deliveries(deliveries).items() if c in known and known[c].reader < READER]:
        known |= {delivery.content: replace(known[delivery.content], reader=READER) for delivery in outdated}
        again, its_files = _read(table, change, [d for d in outdated if may_have_been_misread(table, change, d)])
        for content, reading in again.items():
            if reads_differently(change, content, its_files.get(content)):
                read[content] = replace(reading, revised=True)
                files |= {content: its_files[content]} if content in its_files else {}
            else:
                known[content] = reading
    readings = known | read
    if not change.only_correct:
        deliveries = _dismiss_faulty(table, change, deliveries, readings, present)
    loads = rank(deliveries, readings)

    contents = {load.content for load in loads}
    added, removed = read.keys() & contents, had.keys() - contents
    new = bool(added or removed or change.from_scratch or change.edited)
    rows = served.snapshots.rows
    if new:
        fresh = Snapshot(table.source.bronze_columns, DELIVERY, tuple(files[c] for c in files if c in contents))
        rows = change.stage.merge_small(change.stage.replace(rows, added | removed, fresh))

    since = deadlines_since(table, served.basis, run.now)
    landed = landing.credited(arrivals(deliveries, readings))
    standing = table.feed.standing(landed, run.now, since[1], released_days(change.decisions))
    progress = standing.progress.no_later_than(served.basis.progress) if change.only_correct else standing.progress
    basis = replace(served.basis, fingerprint=table.fingerprint, progress=progress, loads=loads, deadlines_since=since)
    snapshots = Snapshots(rows)
    subject = replace(
        change.subject(snapshots, frozenset(), progress),
        loads=tuple(load for load in loads if load.content in added),
        counting=loads,
        arrivals=landed,
        standing=standing,
    )
    days = {day for content in added for day in readings[content].days}
    return Draft(snapshots, basis, subject, new=new, days_written=len(days), correction=bool(removed and not added))


def _read(
    table: Bronze, change: Change, deliveries: Sequence[Delivery]
) -> tuple[dict[str, Reading], dict[str, DataFile]]:
    if not deliveries:
        return {}, {}
    from dq_assets.ingest.loading import LoadJob, load

    warehouse, engine = change.run.project.warehouse, change.run.engine
    targets = [f"{change.stage.new_name()}.parquet" for _ in deliveries]
    jobs = [
        LoadJob(warehouse, table.name.name, table.source, delivery, warehouse.path_of(table.name, target))
        for delivery, target in zip(deliveries, targets, strict=True)
    ]
    unique = next(
        c for c in change.run.project.tables[table.name.in_layer("silver")].checks if isinstance(c, SourceUnique)
    )
    readings, files = {}, {}
    for delivery, target, loaded in zip(deliveries, targets, engine.each(load, jobs), strict=True):
        reading = loaded.reading
        if loaded.suspect_keys:
            rows = engine.scan([warehouse.locate(table.name, target)], table.source.bronze_columns)
            fault = unique.fault_in(engine, rows, list(table.source.columns), delivery.path)
            sample = quoting.current().sample(fault.sample if fault else ())
            reading = replace(reading, key_fault=fault and replace(fault, sample=sample))
        if reading.rows:
            files[delivery.content] = DataFile(target, loaded.size, {delivery.content: reading.rows})
        readings[delivery.content] = reading
        change.working("reading files", len(readings), len(jobs))
    change.run.state.deliveries.note_days(table.name.name, readings)
    return readings, files


def _dismiss_faulty(
    table: Bronze, change: Change, deliveries: list[Delivery], readings: dict[str, Reading], present: set[str]
) -> list[Delivery]:
    """Forget faulty deliveries that have been replaced or removed, and return the rest.

    Content that once got through is never forgotten this way: if a new contract finds fault with an old delivery whose
    file has been tidied away, its rows must not quietly vanish.
    """
    faulty = [d for d in deliveries if readings[d.content].schema_fault or readings[d.content].key_fault]
    if not faulty:
        return deliveries
    state = change.run.state
    at_path = {delivery.path: delivery.content for delivery in state.deliveries.of(table.name.name)}
    accepted = change.run.served(table.name.in_layer("silver")).basis.places
    gone = {d for d in faulty if d.content not in accepted and (d.path not in present or at_path[d.path] != d.content)}
    state.deliveries.dismiss(gone)
    return [delivery for delivery in deliveries if delivery not in gone]
