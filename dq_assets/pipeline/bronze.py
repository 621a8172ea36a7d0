"""Stage a bronze table: every row of every delivery that counts."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.checks.unique_source import SourceUnique
from dq_assets.core import quoting
from dq_assets.core.deliveries import READER, Delivery, LoadStats
from dq_assets.core.names import DELIVERY
from dq_assets.ingest.landing import Landing
from dq_assets.ingest.ranking import arrivals, first_deliveries, rank_loads
from dq_assets.pipeline.arrivals import counting, deadlines_since, released_days
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.draft import StagedVersion
from dq_assets.pipeline.rereading import may_have_been_misread, reads_differently
from dq_assets.project.tables import Bronze
from dq_assets.state.versions import Snapshots
from dq_assets.storage.snapshot import DataFile, Snapshot


def stage_bronze(table: Bronze, change: Change) -> StagedVersion:
    run, served = change.run, change.served
    landing = Landing.of(table, run.project.folder)
    had = {load.content: load.stats for load in served.provenance.loads}
    if change.only_correct:
        deliveries = [d for d in counting(table, run.state, change.decisions) if d.content in had]
    else:
        change.working("finding deliveries")
        present = landing.take_in(run.state, run.project.warehouse, run.now, everything=run.request.full_refresh)
        deliveries = counting(table, run.state, change.decisions)

    known = {} if change.from_scratch or change.edited else had
    known = {content: stats for content, stats in known.items() if change.asked_days.isdisjoint(stats.days)}
    to_read = [first for content, first in first_deliveries(deliveries).items() if content not in known][::-1]
    read, files = _read(table, change, to_read)
    if outdated := [d for c, d in first_deliveries(deliveries).items() if c in known and known[c].reader < READER]:
        known |= {delivery.content: replace(known[delivery.content], reader=READER) for delivery in outdated}
        again, its_files = _read(table, change, [d for d in outdated if may_have_been_misread(table, change, d)])
        for content, stats in again.items():
            if reads_differently(change, content, its_files.get(content)):
                read[content] = replace(stats, revised=True)
                files |= {content: its_files[content]} if content in its_files else {}
            else:
                known[content] = stats
    stats_by_content = known | read
    if not change.only_correct:
        deliveries = _dismiss_faulty(table, change, deliveries, stats_by_content, present)
    loads = rank_loads(deliveries, stats_by_content)

    contents = {load.content for load in loads}
    added, removed = read.keys() & contents, had.keys() - contents
    new = bool(added or removed or change.from_scratch or change.edited)
    rows = served.snapshots.rows
    if new:
        fresh = Snapshot(table.source.bronze_columns, DELIVERY, tuple(files[c] for c in files if c in contents))
        rows = change.stage.merge_small(change.stage.replace(rows, added | removed, fresh))

    since = deadlines_since(table, served.provenance, run.now)
    landed = landing.credited(arrivals(deliveries, stats_by_content))
    standing = table.feed.standing(landed, run.now, since[1], released_days(change.decisions))
    watermarks = (
        standing.watermarks.no_later_than(served.provenance.watermarks) if change.only_correct else standing.watermarks
    )
    provenance = replace(
        served.provenance, fingerprint=table.fingerprint, watermarks=watermarks, loads=loads, deadlines_since=since
    )
    snapshots = Snapshots(rows)
    context = replace(
        change.context(snapshots, frozenset(), watermarks),
        loads=tuple(load for load in loads if load.content in added),
        counting=loads,
        arrivals=landed,
        standing=standing,
    )
    days = {day for content in added for day in stats_by_content[content].days}
    return StagedVersion(
        snapshots, provenance, context, new=new, days_written=len(days), correction=bool(removed and not added)
    )


def _read(
    table: Bronze, change: Change, deliveries: Sequence[Delivery]
) -> tuple[dict[str, LoadStats], dict[str, DataFile]]:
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
    stats_by_content, files = {}, {}
    for delivery, target, loaded in zip(deliveries, targets, engine.each(load, jobs), strict=True):
        stats = loaded.stats
        if loaded.suspect_keys:
            rows = engine.scan([warehouse.locate(table.name, target)], table.source.bronze_columns)
            fault = unique.fault_in(engine, rows, list(table.source.columns), delivery.path)
            sample = quoting.current().sample(fault.sample if fault else ())
            stats = replace(stats, key_fault=fault and replace(fault, sample=sample))
        if stats.rows:
            files[delivery.content] = DataFile(target, loaded.size, {delivery.content: stats.rows})
        stats_by_content[delivery.content] = stats
        change.working("reading files", len(stats_by_content), len(jobs))
    change.run.state.deliveries.note_days(table.name.name, stats_by_content)
    return stats_by_content, files


def _dismiss_faulty(
    table: Bronze, change: Change, deliveries: list[Delivery], stats_by_content: dict[str, LoadStats], present: set[str]
) -> list[Delivery]:
    """Forget faulty deliveries that have been replaced or removed, and return the rest.

    Content that once got through is never forgotten this way: if a new contract finds fault with an old delivery whose
    file has been tidied away, its rows must not quietly vanish.
    """
    faulty = [
        d for d in deliveries if stats_by_content[d.content].schema_fault or stats_by_content[d.content].key_fault
    ]
    if not faulty:
        return deliveries
    state = change.run.state
    at_path = {delivery.path: delivery.content for delivery in state.deliveries.of(table.name.name)}
    accepted = change.run.served(table.name.in_layer("silver")).provenance.taken_in
    gone = {d for d in faulty if d.content not in accepted and (d.path not in present or at_path[d.path] != d.content)}
    state.deliveries.dismiss(gone)
    return [delivery for delivery in deliveries if delivery not in gone]
