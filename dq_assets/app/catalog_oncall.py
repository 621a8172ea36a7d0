"""The catalog's on-call tables."""

from dq_assets.app.catalog_table import CatalogTable
from dq_assets.project.project import Project
from dq_assets.state.store import State


def oncall_tables(project: Project, state: State) -> list[CatalogTable]:
    """Called by every command. A table is written again only when its rows have changed."""
    return []
