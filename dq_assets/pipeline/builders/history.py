"""Stage a source's history table: each version of each key, from the deliveries that silver has taken in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from dq_assets.core.sql import Sql, empty, names, sql, where, with_keys, without_keys
from dq_assets.core.timeline import Step
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.intervals import Intervals
from dq_assets.pipeline.builders.recheck_days import days_to_revisit
from dq_assets.pipeline.builders.staged import BuiltRows, StagedVersion, assemble
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.versions import SilverProvenance
from dq_assets.storage.snapshot import Snapshot

ROWS_AT_ONCE = 10_000_000
"""Of snapshots. A long run of them is taken in a few at a time."""


def stage_history(plan: HistoryPlan, build: Build) -> StagedVersion:
    built = None
    if rows := history_rows(plan, build):
        files = build.staging.rows.write([rows], None, build.working)
        built = BuiltRows(Snapshot(plan.table.source.history_columns, None, tuple(files)), {""}, whole=True)
    source = plan.silver.provenance
    taken_in = SilverProvenance(source.silver.taken_in)
    provenance = replace(plan.served.provenance, timeline=plan.steps, silver=taken_in, watermarks=source.watermarks)
    return assemble(build, built, provenance)


def history_rows(plan: HistoryPlan, build: Build) -> Sql | None:
    """All of them, before any go to quarantine. None if they are as they were."""
    source = plan.table.source
    served = None if plan.rebuilds else build.served_context().with_quarantined({None})
    if served and not plan.differing:
        return served if days_to_revisit(build) or plan.clock_moved(plan.table.clock) else None
    if not plan.steps:
        return empty(source.history_columns)
    if not served:
        build.working("going through all deliveries")
    bronze = build.run.relation(plan.table.bronze, plan.bronze.snapshots.rows)
    follow = _follow_snapshots if source.load_traits.whole_table else _follow_merge
    return follow(plan, Intervals(source, build.engine), bronze, served)


def _follow_snapshots(plan: HistoryPlan, intervals: Intervals, bronze: ParquetRelation, served: Sql | None) -> Sql:
    """The served versions stand up to the first step that differs, so only the snapshots from there on are read."""
    since = min(step.at for step in (plan.differing if served else plan.steps))
    before, steps = [s for s in plan.steps if s.at < since], [s for s in plan.steps if s.at >= since]
    if before and (not steps or steps[0].at > since):  # A snapshot has gone, and the one before it lasts longer.
        steps.insert(0, replace(before[-1], at=since))
    since = steps[0].at
    versions = intervals.cut_off(served if served and before else empty(plan.table.source.history_columns), since)
    ended = []
    for batch, until in _batches(steps, bronze):
        start = batch[0].at
        ended.append(where(versions, sql("valid_to < {at}", at=start)))
        stated = intervals.of_snapshots(bronze.of_slices(_contents(batch)), batch, until)
        versions = intervals.joined_up(intervals.together(where(versions, sql("valid_to = {at}", at=start)), stated))
        versions = bronze.engine.materialize(versions) if until else versions
    return intervals.together(*ended, versions)


def _batches(steps: Sequence[Step], bronze: ParquetRelation) -> Iterator[tuple[list[Step], datetime | None]]:
    """Each with the moment at which the next begins."""
    batch, rows = list[Step](), 0
    for step in steps:
        if rows >= ROWS_AT_ONCE:
            yield batch, step.at
            batch, rows = [], 0
        batch.append(step)
        rows += sum(bronze.snapshot.slices.get(content, 0) for content in step.contents)
    yield batch, None


def _follow_merge(plan: HistoryPlan, intervals: Intervals, bronze: ParquetRelation, served: Sql | None) -> Sql:
    """The keys of the steps that differ are looked up in bronze, and their versions worked out afresh."""
    if not served:
        return intervals.joined_up(intervals.of_merge(bronze.all(), plan.steps))
    key, contents = plan.table.source.key, _contents(plan.steps)
    keys = sql("(select {k} from {r})", k=names(key), r=bronze.of_slices(_contents(plan.differing)))
    files = bronze.near(key, keys, bronze.snapshot.holding(contents))
    near = {content for file in files for content in file.slices}
    steps = [step for step in plan.steps if near.intersection(step.contents)]
    untouched = without_keys(served, key, keys)
    if not steps:
        return untouched
    stated = intervals.of_merge(with_keys(bronze.of_files(files), key, keys), steps)
    return intervals.together(untouched, intervals.joined_up(stated))


def _contents(steps: Iterable[Step]) -> set[str]:
    return {content for step in steps for content in step.contents}
