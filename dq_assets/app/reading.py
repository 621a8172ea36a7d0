"""What is being served, and queries over it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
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
    with open_state(project) as state:
        repair_catalog(project, state)
    with query_catalog(project, project.warehouse.catalog, text) as result:
        yield result


@contextmanager
def query_catalog(project: Project, catalog: Path, text: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    import duckdb

    from dq_assets.engines.duck_calls import configure, explained
    from dq_assets.engines.read_only import what_it_does_besides_reading

    with explained():
        db = duckdb.connect()
    with TemporaryDirectory(prefix="dq-") as spill, db:
        configure(db, project.settings.timezone, {"preserve_insertion_order": True, "temp_directory": spill})
        project.warehouse.folder.connect(db)
        with explained():
            db.execute(sql("attach {file} as dq (read_only); use dq", file=str(catalog)))
        try:
            if action := what_it_does_besides_reading(text):
                raise UsageError(
                    f"dq query only reads, so it takes one SELECT and refuses {action}."
                    " To save the rows, add --json and redirect the output."
                )
            with explained():
                yield db.execute(text)
        except QueryError as error:
            raise UsageError(str(error)) from None
