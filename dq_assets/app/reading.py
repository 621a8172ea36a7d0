"""What is being served, and queries over it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq_assets.app.catalog import repair_catalog
from dq_assets.app.opening import open_state
from dq_assets.core.errors import QueryError, UsageError
from dq_assets.core.incidents import Incident
from dq_assets.core.sql import sql
from dq_assets.project.project import Project
from dq_assets.state.incidents import Incidents
from dq_assets.state.results import Recorded

if TYPE_CHECKING:
    import duckdb


@dataclass(frozen=True)
class TableStatus:
    owner: str
    last: Recorded


def status(project: Project) -> list[TableStatus]:
    """Each table's last result, in dependency order. Empty before the first run."""
    with open_state(project) as state:
        repair_catalog(project, state)
        latest = state.results.latest()
        return [TableStatus(owner, latest[table]) for table, owner in state.roster.owners().items() if table in latest]


def stoppages(project: Project) -> list[Incident]:
    """Open blocks that no table's last result shows: a crash, a miswritten file, a delivery overdue since the run."""
    with open_state(project) as state:
        return [i for i in Incidents(state.db).unresolved() if i.blocks and not (i.table and i.failure.run_id)]


@contextmanager
def query(project: Project, text: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    """The result of a query on the catalog, to be fetched from."""
    import duckdb

    from dq_assets.engines.duck_calls import configure, explained

    with open_state(project) as state:
        repair_catalog(project, state)
    with explained():
        db = duckdb.connect()
    with db:
        configure(db, project.settings.timezone, {"preserve_insertion_order": True})
        project.warehouse.folder.connect(db)
        with explained():
            db.execute(sql("attach {file} as dq (read_only); use dq", file=str(project.warehouse.catalog)))
        try:
            with explained():
                yield db.execute(text)
        except QueryError as error:
            raise UsageError(str(error)) from None
