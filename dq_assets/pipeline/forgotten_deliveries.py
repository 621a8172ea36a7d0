"""Deliveries that came after the backup from which a state was restored. The archive may have their only copies."""

from dq_assets.core import phrases
from dq_assets.core.errors import Damaged
from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.state.store import State
from dq_assets.storage.archive import DELETED, archive_path


def require_none_forgotten(project: Project, state: State, name: TableName) -> None:
    """Before a table that is ahead of the state is replaced. A source in a database has just been pulled again."""
    table, folder = project.source(name), project.warehouse.folder
    if not table or table.source.database:
        return
    place = archive_path(name.name, "").rstrip("/")
    archived = {content for content, size in folder.sizes(place).items() if size != len(DELETED)}
    known = {delivery.content for delivery in state.deliveries.of(name.name)}
    if forgotten := sorted(archived - known):
        raise Damaged(
            f"the state is from a backup, and readers would lose the rows of {phrases.count(len(forgotten), 'file')}"
            f" delivered since, now in {folder.locate(place)}: {phrases.some(forgotten, separator=', ')}",
            "Copy each to the landing folder under the name that it came with or, to give up its rows, move it out of"
            " the archive. Then: dq run --full-refresh",
        )
