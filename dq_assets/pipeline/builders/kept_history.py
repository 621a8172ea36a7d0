"""`history: keep`: a day that is served changes only by a correction to its own rows, or by a backfill."""

from collections.abc import Collection
from dataclasses import replace

from dq_assets.core.days import Day, format_day, parse_day
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, day_in, join, name, sql, union
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.staged import BuiltRows
from dq_assets.pipeline.evaluate import Output, evaluate
from dq_assets.pipeline.planning.model import ModelPlan
from dq_assets.pipeline.publishing import damaged_files, delta_tables
from dq_assets.project.tables import Model
from dq_assets.relations.stage import conform
from dq_assets.state.versions import Version


def corrected_days(build: Build, table: TableName, written: set[Day]) -> set[Day]:
    """Among an input's written days. A new column, or a rebuild that gives the same rows, corrects nothing."""
    before, now = build.others[table].before(), build.others[table].rows
    lost = set[Day]()
    used = build.plan.record.version(table, build.plan.used(table)) if before is None else None
    if used and used.snapshots.rows.is_by_day:  # Some of its files are damaged, and the rest can still be compared.
        before, lost = build.run.relation(table, used.snapshots.rows), _days_lost(build, used)
    if before is None or before.day_column is None:
        return written
    shared = {column: kind for column, kind in now.columns.items() if before.has([column])}
    sides = [(rows.on(written - lost), rows.day_column) for rows in (before, now)]
    return _days_that_differ(build.engine, shared, sides) | (written & lost)


def days_to_replace(model: Model, build: Build, output: Output) -> set[Day]:
    """For a model whose parents have no days. A day that it no longer gives stays as it is."""
    engine, [rows] = build.engine, output.relations
    given = {day for (day,) in engine.rows(sql("select distinct {d} from {r}", d=day_in(output.day_column), r=rows))}
    new = given - set(map(parse_day, build.plan.served.snapshots.rows.slices))
    parents = {table: build.others[table] for table in model.settings.grain.parents or model.inputs}
    earlier = {table: read for table, parent in parents.items() if parent.changed and (read := _as_read(build, table))}
    corrected: set[Day] = set()
    if earlier:
        reads = {table: build.others[table].rows.all() for table in model.inputs}
        reads |= earlier
        try:
            [uncorrected] = evaluate(model, engine, [reads], output.columns, apart=False).relations
            corrected = _days_that_differ(engine, output.columns, [(r, output.day_column) for r in (uncorrected, rows)])
        except DqError:
            corrected = given  # The old rows do not even fit the model.
    return new | (given & (corrected | build.plan.asked_days))


def with_intact_days(plan: ModelPlan, build: Build, built: BuiltRows) -> BuiltRows:
    """For a table that is built afresh because files are damaged. Nothing else could give its other days again."""
    served = plan.served
    if (served.snapshots.rows.sliced_by or "").lower() != (built.rows.sliced_by or "").lower():
        return built
    parts, lost = delta_tables(served), _days_lost(build, served)
    corrected = plan.days_reached_by(corrected_days(build, table, days) for table, days in plan.changed_days.items())
    kept = {day for snapshot in parts.values() for day in snapshot.days} - lost - corrected
    if not kept:
        return built
    columns, stage = built.rows.columns, build.staging.rows
    old = [
        conform(build.run.relation(part, snapshot).on(kept), snapshot.columns, columns)
        for part, snapshot in parts.items()
    ]
    new = stage.relation(built.rows).on(built.rows.days.keys() - kept)
    files = stage.write([union([new, *old], columns)], built.rows.sliced_by, build.working)
    return replace(built, rows=built.rows.with_files(files), slices={*built.slices, *map(format_day, kept)})


def _as_read(build: Build, table: TableName) -> Sql | None:
    """The input as the served version read it, less any damaged files: what came of those counts as corrected."""
    used = build.plan.record.version(table, build.plan.used(table))
    if used is None:
        return None
    warehouse, rows = build.run.project.warehouse, used.snapshots.rows
    if build.others[table].before() is None:
        damaged = damaged_files(warehouse, build.run.state, used)
        rows = rows.with_files(file for file in rows.files if warehouse.path_of(table, file.name) not in damaged)
    return conform(build.run.relation(table, rows).all(), rows.columns, build.others[table].rows.columns)


def _days_lost(build: Build, version: Version) -> set[Day]:
    """Those that have rows in a file which is gone or damaged."""
    warehouse = build.run.project.warehouse
    damaged = damaged_files(warehouse, build.run.state, version)
    files = (
        file
        for part, snapshot in delta_tables(version).items()
        for file in snapshot.files
        if warehouse.path_of(part, file.name) in damaged
    )
    return {parse_day(slice_) for file in files for slice_ in file.slices}


def _days_that_differ(engine: Engine, columns: Columns, sides: Collection[tuple[Sql, str | None]]) -> set[Day]:
    typed = join(sql("try_cast({c} as {t}) as {c}", c=name(column), t=Sql(kind)) for column, kind in columns.items())
    query = "select dq_day, count(*), {digest} from (select {day} as dq_day, {typed} from {rows}) group by 1"
    one, other = (
        set(engine.rows(sql(query, digest=engine.digest(list(columns)), day=day_in(day), typed=typed, rows=rows)))
        for rows, day in sides
    )
    return {day for day, *_ in one ^ other}
