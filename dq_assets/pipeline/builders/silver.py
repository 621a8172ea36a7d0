"""Stage a source's silver table: each of its records, once. Its load mode says which rows those are."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.checks.context import Origin
from dq_assets.core.days import format_day, parse_day
from dq_assets.core.deliveries import Replacement
from dq_assets.core.sql import union
from dq_assets.load_modes.base import DeliveredRows, LoadHistory, LoadMode, Rewrite
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.in_pieces import pieces_for, write_in_pieces
from dq_assets.pipeline.builders.recheck_days import days_to_revisit
from dq_assets.pipeline.builders.staged import BuiltRows, StagedVersion, assemble
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.relations.stage import batches
from dq_assets.storage.snapshot import Snapshot


def stage_silver(plan: SilverPlan, build: Build) -> StagedVersion:
    source, served = plan.table.source, plan.served.provenance
    mode, bronze = source.load_mode, build.input(plan.bronze.table)
    today = plan.table.calendar.day_of(plan.now)
    active = mode.active_loads(LoadHistory(bronze, plan.loads, served, plan.edited or plan.from_scratch, today))
    delivered = DeliveredRows(bronze, plan.loads, active)

    rewrite = None if active.ambiguities else _rewrite(plan, build, mode, delivered)
    built = _write(plan, build, delivered, rewrite) if rewrite else None

    provenance = replace(
        served,
        taken_in={load.content: load.rank for load in plan.loads},
        watermarks=plan.bronze.provenance.watermarks,
        replacements=active.replacements,
        parts=tuple(load.content for load in active.loads) if mode.whole_table else (),
    )
    origin = Origin(
        rejected=plan.withdrawn_rows(),
        fresh=tuple(plan.fresh),
        left_out=active.left_out if built else None,
        ambiguities=active.ambiguities,
    )
    staged = assemble(build, built, provenance, origin)
    context = replace(staged.context, loads=plan.loads, active_loads=active.loads, delivered=delivered.on)
    return replace(staged, context=context, is_new=staged.is_new or bool(active.ambiguities))


def _rewrite(plan: SilverPlan, build: Build, mode: LoadMode, delivered: DeliveredRows) -> Rewrite | None:
    again = plan.asked_days | days_to_revisit(build, plan.table.source.deleted_when)
    if plan.rebuilds or delivered.active.rebuild or (plan.fresh and again):
        build.working("going through all deliveries")
        return mode.rebuild(delivered, None)
    if again:
        return mode.rebuild(delivered, again)
    if not plan.fresh:
        return None
    replaced = _newly_replaced(delivered.active.replacements, plan.served.provenance.replacements or ())
    touched = [load for load in plan.loads if load in plan.fresh or load.content in replaced]
    served = build.served_context()
    return mode.add(delivered, touched, lambda days: served.with_quarantined(set(days)))


def _newly_replaced(now: Sequence[Replacement], before: Sequence[Replacement]) -> set[str]:
    """Content of which other rows count than did."""
    replaced = {one.old for one in set(now) ^ set(before) if one.whole or one.days}
    return replaced | {one.old for one in now if one.days and one.new in replaced}


def _write(plan: SilverPlan, build: Build, delivered: DeliveredRows, rewrite: Rewrite) -> BuiltRows:
    if pieces := pieces_for(plan, build):
        return write_in_pieces(plan, build, rewrite, pieces)
    columns, day_column = plan.table.source.silver_columns, plan.table.day_column
    days = delivered.by_day if rewrite.days is None else rewrite.days
    sizes = {format_day(day): sum(delivered.by_day.get(day, {}).values()) for day in days}
    groups = batches(dict(sorted(sizes.items())))
    relations = (union([rewrite.rows_on([*map(parse_day, group)])], columns) for group in groups)
    files = build.staging.rows.write(relations, day_column, build.working)
    return BuiltRows(Snapshot(columns, day_column, tuple(files)), set(sizes), whole=rewrite.days is None)
