"""Build the silver table of a `merge` source that has no days: only the pieces that hold the fresh keys."""

from dq_assets.core.sql import Sql, union, without_keys
from dq_assets.load_modes.base import Rewrite, Upsert
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.staged import BuiltRows
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.relations.pieces import Pieces, rows_a_piece
from dq_assets.state.versions import Snapshots
from dq_assets.storage.snapshot import Snapshot


def pieces_for(plan: SilverPlan, build: Build) -> Pieces | None:
    table = plan.table
    # Whether such a row is quarantined depends on the other rows, so all must be sorted together.
    refers_to_itself = any(table.name in check.tables() for check in table.quarantines)
    if table.day_column or not table.source.load_traits.merges_keys or refers_to_itself or not build.engine.is_embedded:
        return None
    rows = plan.served.snapshots.rows.rows + sum(load.stats.rows for load in plan.fresh)
    size = rows_a_piece(rows, build.run.project.warehouse.is_local)
    return Pieces(table.key, size) if size else None


def write_in_pieces(plan: SilverPlan, build: Build, rewrite: Rewrite, pieces: Pieces) -> BuiltRows:
    shape = Snapshot(plan.table.source.silver_columns)
    if rewrite.days is not None and None not in rewrite.days:
        return BuiltRows(shape, (), whole=False, pieces=pieces, untouched=plan.served.snapshots)
    if rewrite.upsert and shape.same_shape(plan.served.snapshots.rows):
        parts, untouched = _upserted(plan.served.snapshots, build, rewrite.upsert, pieces)
    else:
        parts, untouched = [rewrite.rows_on([None])], Snapshots()
    build.working("writing")
    files = pieces.write(build.staging.rows, [union(parts, shape.columns)])
    return BuiltRows(shape.with_files(files), {""}, whole=rewrite.days is None, pieces=pieces, untouched=untouched)


def _upserted(served: Snapshots, build: Build, upsert: Upsert, pieces: Pieces) -> tuple[list[Sql], Snapshots]:
    """The rows to write, and the files that stay. A key's old row may be in quarantine."""
    parts, staying = [upsert.rows], []
    for stage, snapshot in ((build.staging.rows, served.rows), (build.staging.quarantine, served.quarantined)):
        going, rest = pieces.divide(stage, snapshot or Snapshot(), upsert.keys)
        if going.files:
            parts.append(without_keys(stage.relation(going).all(), pieces.key, upsert.keys))
        staying.append(rest)
    return parts, Snapshots(rows=staying[0], quarantined=staying[1])
