"""What is being served, and queries over it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dq_assets.catalog.refresh import repair_catalog
from dq_assets.core.decisions import DecisionKind
from dq_assets.core.errors import QueryError, UsageError
from dq_assets.core.incidents import Incident
from dq_assets.core.sql import sql
from dq_assets.pipeline.opening import open_state
from dq_assets.project.project import Project
from dq_assets.state.bookmarks import Bookmarks
from dq_assets.state.decisions import rejected
from dq_assets.state.encoding import moment
from dq_assets.state.incidents import Incidents
from dq_assets.state.outbox import Outbox
from dq_assets.state.results import Recorded
from dq_assets.state.store import State

if TYPE_CHECKING:
    import duckdb


@dataclass(frozen=True)
class TableStatus:
    owner: str
    last: Recorded


@dataclass(frozen=True)
class Overview:
    tables: list[TableStatus]
    """Each table's last result, in dependency order. Empty before the first run."""
    incidents: list[Incident]
    """Those not resolved."""
    problems: list[str]
    """What has gone wrong since those results."""

    @property
    def ok(self) -> bool:
        blocked = any(incident.blocks for incident in self.incidents)
        return not blocked and not self.problems and all(table.last.result.status.ok for table in self.tables)


def status(project: Project) -> Overview:
    with open_state(project) as state:
        repair_catalog(project, state)
        latest, owners = state.results.latest(), state.roster.owners()
        tables = [TableStatus(owner, latest[table]) for table, owner in owners.items() if table in latest]
        incidents = Incidents(state.db).unresolved()
        return Overview(tables, incidents, _problems(project, state, incidents))


def _problems(project: Project, state: State, incidents: list[Incident]) -> list[str]:
    from dq_assets.pipeline.publishing import unreadable

    unrecorded = [i for i in incidents if i.blocks and not (i.table and i.failure.run_id)]
    problems = [f"{incident.id} is open: {incident.failure.result.message}" for incident in unrecorded]
    told = {incident.table for incident in unrecorded if incident.check == "storage"}
    lost = [version.table for version in unreadable(project.warehouse, state) if version.table not in told]
    problems += [f"Files of {table} have been deleted. `dq run` builds it again." for table in lost]
    decisions = state.decisions.by_people()
    for decision in decisions:
        if decision.kind is DecisionKind.REJECT and decision.content in rejected(decisions):
            silver = state.versions.latest(decision.table.in_layer("silver"))
            if decision.content in silver.provenance.taken_in and silver.table in state.roster.owners():
                problems.append(f"{decision.path} is rejected, and its rows are served until the next `dq run`.")
    if Bookmarks(state.db).get("silence") and not _run_since_the_silence(state):
        problems.append("A scheduled run has not reported.")
    return list(dict.fromkeys(problems))


def _run_since_the_silence(state: State) -> bool:
    told = Outbox(state.db).in_thread(Bookmarks(state.db).get("silence"))
    return bool(told and state.runs.where("finished_at >= ?", moment(told[0].queued_at)))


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
