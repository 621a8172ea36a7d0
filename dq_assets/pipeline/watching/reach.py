"""A watched table as another table's checks see it."""

from typing import TYPE_CHECKING

from dq_assets.checks.context import Upstream
from dq_assets.core.errors import BuildError
from dq_assets.core.names import TableName
from dq_assets.engines.databases.settings import split_name
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.project.watched import Watched

if TYPE_CHECKING:
    from dq_assets.relations.database import DatabaseRelation


def unavailable(table: Table, run: Run) -> dict[TableName, str]:
    """The tables that its checks name and that are not up to date, each with its status."""
    named = [name for name in table.depends_on if not (name.is_stored and table.name.is_stored)]
    results = {name: run.result_of(name) for name in named}
    return {name: str(r.status) if r else "not built" for name, r in results.items() if not (r and r.status.ok)}


def upstreams(table: Table, run: Run) -> dict[TableName, Upstream]:
    """The watched tables that its checks name, less those that are unavailable."""
    left_out = unavailable(table, run)
    watched = (run.project.tables[name] for name in table.depends_on if name not in left_out)
    return {
        other.name: Upstream(_as_accepted(other, run), run.served(other.name).provenance.watermarks, other.key)
        for other in watched
        if isinstance(other, Watched)
    }


def _as_accepted(table: Watched, run: Run) -> "DatabaseRelation":
    """A run that leaves the table out takes its columns and counts from the last one that looked."""
    from dq_assets.relations.database import DatabaseRelation

    if table.name not in run.databases.relations:
        provenance = run.served(table.name).provenance
        if not provenance.observed or provenance.fingerprint != table.fingerprint:
            raise BuildError(f"{table.name} has been changed since it was measured. Run it too")
        runner, columns = run.databases.runner(table.connection), provenance.observed.columns
        rows = DatabaseRelation.named(runner, *split_name(table.table), columns, provenance.observed.event_time)
        rows.known_counts = provenance.observed.counts
        run.databases.relations[table.name] = rows
    return run.databases.relations[table.name]
