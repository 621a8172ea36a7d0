"""See in the archive whether a file that was sent again stops short of the earlier one's end."""

from contextlib import closing

from dq_assets.core.deliveries import Load
from dq_assets.core.sql import sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.project.project import Project
from dq_assets.project.tables import SourceTable
from dq_assets.storage.archive import archive_path


def stops_short(project: Project, table: SourceTable, old: Load, new: Load) -> bool:
    """Its last row is where it was, so nothing was taken out above it, and the old file goes on from there."""
    if not 0 < new.stats.rows < old.stats.rows:
        return False
    with closing(DuckDBEngine(project.settings.timezone, settings={"preserve_insertion_order": True})) as engine:
        last = _row(engine, project, table, new, new.stats.rows)
        return bool(last) and last == _row(engine, project, table, old, new.stats.rows)


def _row(engine: DuckDBEngine, project: Project, table: SourceTable, load: Load, number: int) -> list[object]:
    """Its cells as text. Bronze keeps no order, and what an erasure leaves of a file has no lines."""
    from dq_assets.ingest import formats
    from dq_assets.ingest.cells import BadDelivery, Cells, Delivered

    def read(_: Delivered, cells: Cells) -> list[object]:
        query = "select cast(columns(*) as varchar) from {r} where {counted} limit 1 offset {n}"
        rows = engine.db.execute(sql(query, r=cells.relation, counted=formats.has_values(cells), n=number - 1))
        return [*(rows.fetchone() or ())][: len(cells.headers)]

    try:
        with (
            project.warehouse.folder.local(archive_path(table.name.name, load.content)) as file,
            formats.opened(file, load.path, table.source.contract) as (members, _),
        ):
            return formats.read(engine.db, members[0], read) if len(members) == 1 else []
    except (FileNotFoundError, BadDelivery):  # An erasure may have deleted the file.
        return []
