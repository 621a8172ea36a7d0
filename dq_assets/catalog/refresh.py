"""catalog.duckdb: a view of every table, and the record of results.

It holds nothing of its own. It is brought up to date in a copy that is renamed into place, so a reader never stops a
run, and a stamp beside the state says what it holds, so that finding it current does not mean opening it.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from dq_assets.catalog.tables import (
    VIEWS,
    CatalogTable,
    check_results,
    create_days,
    deliveries,
    oncall_tables,
    quarantine_summary,
    table_statuses,
)
from dq_assets.core.errors import QueryError
from dq_assets.core.names import LAYERS, TableName
from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import Sql, empty, join, name, sql
from dq_assets.engines.duck_files import FILE_OPTIONS, Replacement, wal_of
from dq_assets.project.project import Project
from dq_assets.state.database import Busy
from dq_assets.state.store import State
from dq_assets.storage.snapshot import Snapshot

LAYOUT = 4
"""Raise it when the catalog's own tables or views change, and every catalog is made again."""
RESULTS_AT_ONCE = 1000
"""A year of hourly runs would take gigabytes in one statement."""


@dataclass(frozen=True)
class Stamp:
    file: str = ""
    versions: dict[str, int] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    last_result: int = 0
    quarantines: dict[str, str | None] = field(default_factory=dict)


def repair_catalog(project: Project, state: State) -> None:
    """For a command that is not a run: catch up with whatever a crashed one left behind."""
    if state.versions.proposed():
        from dq_assets.pipeline.gate.pending import recover_pending

        with suppress(Busy), state.lock("writer"):
            recover_pending(project, state)
    refresh_catalog(project, state)


def refresh_catalog(project: Project, state: State) -> None:
    if _stale(project, state):
        with state.lock("catalog", on_wait=lambda: None):
            try:
                _update_if_stale(project, state)
            except QueryError:  # It, or a file of a table, may have rotted where no size shows it.
                _stamp_file(project).unlink(missing_ok=True)
                _update_if_stale(project, state, tries_files=True)


def _update_if_stale(project: Project, state: State, tries_files: bool = False) -> None:
    if stale := _stale(project, state):
        _update(project, state, *stale, tries_files)


def renew_catalog(project: Project, state: State) -> None:
    """As a new file, so that nothing which it once held stays in its free space."""
    with state.lock("catalog", on_wait=lambda: None):
        _stamp_file(project).unlink(missing_ok=True)
    refresh_catalog(project, state)


def _stale(project: Project, state: State) -> tuple[Stamp, Stamp, list[CatalogTable]] | None:
    """If the catalog is behind: what it holds, what it should hold, and the tables for that."""
    old = Stamp()
    with suppress(OSError, ValueError, TypeError):
        stored = Stamp(**json.loads(_stamp_file(project).read_text()))
        old = stored if stored.file == _identity(project) and stored.last_result <= state.results.last_id() else old
    roster, last_result = state.project_tables.owners(), state.results.last_id()
    versions: dict[str, int] = {table: number for table, number in state.versions.served().items() if table in roster}
    tables = [table_statuses(state), *oncall_tables(state)]
    new = replace(old, versions=versions, tables={t.name: fingerprint(t.rows) for t in tables}, last_result=last_result)
    return (old, new, tables) if new != old or not old.file else None


def _update(
    project: Project, state: State, old: Stamp, new: Stamp, tables: list[CatalogTable], tries_files: bool
) -> None:
    from dq_assets.engines.duck_calls import explained, open_duckdb

    statements = []
    if not old.file:
        statements += [sql("create schema {s}", s=name(layer)) for layer in LAYERS] + [check_results(()).create()]
    for table in tables:
        if old.tables.get(table.name) != new.tables[table.name]:
            statements += [table.create(), table.insert()]
    if not old.file or (old.last_result, old.versions) != (new.last_result, new.versions):
        accounts = deliveries(state)
        statements += [accounts.create(), accounts.insert()]
    views, quarantines = _views(project, state, old, new, tries_files)
    statements += [*views, create_days(state)]
    if not old.file:
        statements.append(VIEWS)
    catalog, aside = project.warehouse.catalog, project.warehouse.private / "catalog.aside"
    with Replacement(catalog, aside) as replacement:
        if old.file:
            replacement.copy_original(with_permissions=False)
        with explained(), open_duckdb() as db:
            project.warehouse.folder.connect(db)
            db.execute(sql("attach {file} as catalog ({options}); use catalog", file=str(aside), options=FILE_OPTIONS))
            db.execute(join([Sql("begin"), *statements], ";\n"))
            for after in range(old.last_result, new.last_result, RESULTS_AT_ONCE):
                if after > old.last_result:
                    db.execute("commit; checkpoint; begin")  # Nobody reads this copy yet.
                page = state.results.between(after, min(after + RESULTS_AT_ONCE, new.last_result))
                db.execute(check_results(page).insert())
            db.execute("commit; checkpoint")
        wal_of(catalog).unlink(missing_ok=True)
        replacement.put_in_place()
    _stamp_file(project).write_text(json.dumps(asdict(replace(new, file=_identity(project), quarantines=quarantines))))


def _views(
    project: Project, state: State, old: Stamp, new: Stamp, tries_files: bool
) -> tuple[list[Sql], dict[str, str | None]]:
    statements, quarantines = [], dict(old.quarantines)
    for table in map(TableName, old.versions.keys() - new.versions.keys()):
        statements.append(sql("drop view {t}", t=_qualified(table)))
        if table in quarantines:
            del quarantines[table]
            statements.append(sql("drop view {t}", t=_qualified(table.in_layer("quarantine"))))
    for table in map(TableName, new.versions):
        if old.versions.get(table) != new.versions[table]:
            snapshots = state.versions.snapshots(table, new.versions[table])
            statements.append(_view(project, table, snapshots.rows, tries_files))
            if snapshots.quarantined:
                statements.append(_view(project, table.in_layer("quarantine"), snapshots.quarantined, tries_files))
                quarantines[table] = snapshots.quarantined.sliced_by
    if quarantines != old.quarantines or not old.file:
        statements.append(quarantine_summary({TableName(t): day for t, day in quarantines.items()}))
    return statements, quarantines


def _view(project: Project, table: TableName, snapshot: Snapshot, tries_files: bool) -> Sql:
    from dq_assets.engines.duck_calls import parquet
    from dq_assets.relations.stage import conform

    folder = project.warehouse.locate(table)
    paths = [project.warehouse.folder.found(f"{folder}/{file.name}") for file in snapshot.files]
    rows = parquet(paths) if paths else empty(snapshot.columns)
    sizes = project.warehouse.folder.sizes(project.warehouse.path_of(table))
    if any(sizes.get(file.name) != file.size for file in snapshot.files) or (tries_files and not _opens(project, rows)):
        message = f"files of {table} have been deleted or damaged. `dq run` builds it again"
        # It keeps its columns, so that the views that are built on it can still be made.
        rows = conform(sql("(select 1 where error({e}))", e=message), (), snapshot.columns)
    return sql("create or replace view {t} as select * from {rows}", t=_qualified(table), rows=rows)


def _opens(project: Project, rows: Sql) -> bool:
    from dq_assets.engines.duck_calls import explained, open_duckdb

    try:
        with explained(), open_duckdb() as db:
            project.warehouse.folder.connect(db)
            db.execute(sql("describe select * from {rows}", rows=rows))
    except QueryError:
        return False
    return True


def _qualified(table: TableName) -> Sql:
    return sql("{layer}.{name}", layer=name(table.layer), name=name(table.name))


def _identity(project: Project) -> str:
    """Views name files by their full paths, so a warehouse that has been moved needs a new catalog."""
    stat = project.warehouse.catalog.stat()
    return f"{LAYOUT} {stat.st_size} {stat.st_mtime_ns} {project.warehouse.folder.locate('')}"


def _stamp_file(project: Project) -> Path:
    return project.warehouse.private / "catalog.json"
