"""Move the rows that break a quarantining check out of what was just built."""

from dq_assets.checks.row_checks import tagged
from dq_assets.core.errors import BuildError
from dq_assets.core.names import FAILED_CHECKS
from dq_assets.core.sql import Sql, name, names, sql
from dq_assets.core.watermarks import Watermarks
from dq_assets.pipeline.builders.build import Build
from dq_assets.relations.pieces import Pieces
from dq_assets.relations.stage import Stage
from dq_assets.state.versions import Snapshots
from dq_assets.storage.snapshot import DataFile, Snapshot


def set_aside(
    build: Build, built: Snapshot, watermarks: Watermarks, pieces: Pieces | None = None
) -> tuple[Snapshot, Snapshot | None]:
    """The rows that stay, and those that go, tagged. A file with no bad row is left as it is; pieces count as one."""
    checks = build.plan.table.quarantines
    if not checks and build.plan.served.snapshots.quarantined is None:
        return built, None
    context = build.context(Snapshots(built), watermarks)
    for table in (table for check in checks for table in check.tables() if table in context.unavailable):
        raise BuildError(f"its rows cannot be sorted while {table} is {context.unavailable[table]}")
    columns = built.columns | {FAILED_CHECKS: "VARCHAR"}
    clean, stay, go = list[DataFile](), [], []
    for files in [built.files] if pieces else [(file,) for file in built.files]:
        rows = tagged(build.staging.rows.relation(built).of_files(files), checks, context) if checks else None
        if rows and context.engine.rows(sql("select 1 from {r} limit 1", r=_having(rows, columns, tags=True))):
            stay.append(_having(rows, built.columns, tags=False))
            go.append(_having(rows, columns, tags=True))
        else:
            clean += files

    def write(stage: Stage, relations: list[Sql]) -> list[DataFile]:
        return pieces.write(stage, relations) if pieces else stage.write(relations, built.sliced_by)

    return (
        built.with_files([*clean, *write(build.staging.rows, stay)]),
        Snapshot(columns, built.sliced_by, tuple(write(build.staging.quarantine, go))),
    )


def _having(rows: Sql, columns: dict[str, str], tags: bool) -> Sql:
    query = "(select {c} from {r} where ({t} <> '') = {tags})"
    return sql(query, c=names(columns), r=rows, t=name(FAILED_CHECKS), tags=tags)
