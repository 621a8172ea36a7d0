"""Bring a `publish` database up to date with what is served. What it holds is read from it, so any run can catch up."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from uuid import uuid4

from dq_assets.core import phrases
from dq_assets.core.days import format_day, parse_day
from dq_assets.core.errors import BuildError, DqError, Unreachable
from dq_assets.core.extras import require
from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.core.watermarks import Watermarks, earliest
from dq_assets.destinations.base import Copy, Existing, StatusRow, Target
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.duck_calls import explained
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.destinations import Destination
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.bookmarks import to_purge
from dq_assets.state.versions import Provenance, Version

GIVEN_UP = "no longer published"


class OtherWarehouse(DqError):
    """The tables were published from another warehouse of the same project and environment."""


def export(destination: Destination, run: Run) -> TableResult:
    served, connection = run.served(destination.name), destination.connection
    if told_of := run.databases.given_up(connection):
        return outcomes.unreachable(served, told_of)
    versions = [version for version in map(run.served, destination.carries) if version.number]
    if not versions:
        return outcomes.skipped(destination, run) or outcomes.of(served, Status.UNCHANGED)
    run.listener.working(destination.name, "publishing", 0, 0)
    try:
        with local_engine(run) as engine:
            planner = Planner(destination, run, engine, target_of(destination, run, engine), versions)
            planner.target.publish(names := [version.table.name for version in versions], planner.plan)
            if run.state.bookmarks.get(to_purge(destination.name)):
                planner.target.purge(names)
                run.state.bookmarks.set(to_purge(destination.name), "")
    except Unreachable as error:
        return outcomes.unreachable(served, run.databases.note(connection, destination.name, error), error)
    except OtherWarehouse as error:
        return outcomes.taken(served, str(error))
    except (DqError, OSError) as error:
        return outcomes.failed(served, Privacy(destination, run).told(error))
    through = earliest(version.provenance.watermarks.through for version in versions)
    provenance = Provenance(inputs={v.table: v.number for v in versions}, watermarks=Watermarks(through))
    version = Version(served.table, served.number + bool(planner.copies), provenance=provenance, published_at=run.now)
    run.state.versions.replace(version)
    run.record.versions[served.table] = version
    return replace(
        outcomes.of(version, Status.PUBLISHED if planner.copies else Status.UNCHANGED),
        rows=sum(version.snapshots.rows.rows for version in versions),
        days_written=len({day for copy in planner.copies for day in copy.days or ()}),
        message=f"Copied {phrases.some([c.name for c in planner.copies], separator=', ')}." if planner.copies else "",
    )


@contextmanager
def local_engine(run: Run) -> Iterator[DuckDBEngine]:
    """DuckDB in this process, which reads the warehouse whatever engine builds it."""
    with closing(DuckDBEngine(run.project.settings.timezone, run.project.warehouse.cache)) as engine, explained():
        engine.attach_storage(run.project.warehouse.folder.connect)
        yield engine


def target_of(destination: Destination, run: Run, engine: DuckDBEngine) -> Target:
    connection = run.project.settings.connections[destination.connection]
    if connection.backend == "duckdb":
        from dq_assets.destinations.duckdb_file import FileTarget

        return FileTarget(engine.db, destination.schema, destination.connection, run.project.folder / connection.file)
    require("psycopg", "postgres", "publishing to Postgres")
    from dq_assets.destinations.postgres import PostgresTarget

    return PostgresTarget(engine.db, destination.schema, destination.connection, connection)


@dataclass
class Planner:
    destination: Destination
    run: Run
    engine: DuckDBEngine
    target: Target
    versions: Sequence[Version]
    copies: list[Copy] = field(default_factory=list)

    def plan(self, existing: Mapping[str, Existing], there: Sequence[StatusRow]) -> tuple[list[Copy], list[StatusRow]]:
        ours, names = warehouse_of(self.run), {version.table.name for version in self.versions}
        by_name = {TableName(row.table_name).name: row for row in there}
        for row in (row for name, row in by_name.items() if name in names and name in existing):
            self._refuse_if_anothers(row.warehouse, ours)
        copies = (self._copy(v, existing.get(v.table.name), by_name.get(v.table.name), ours) for v in self.versions)
        self.copies = list(filter(None, copies))
        left = (row for name, row in by_name.items() if name not in names)
        kept = [row._replace(status=GIVEN_UP) if row.warehouse == ours else row for row in left]
        return self.copies, sorted([*kept, *(self._status(version, ours) for version in self.versions)])

    def _refuse_if_anothers(self, theirs: str, ours: str) -> None:
        project, _, _ = theirs.rpartition(" ")
        if project != ours.rpartition(" ")[0]:
            raise BuildError(
                f"{self.destination.schema} is published to by {project}. Give this one a schema of its own"
            )
        released = (one for decision in self.run.record.decisions(self.destination.name) for one in decision.accepted)
        if theirs != ours and all(finding.value != theirs for finding in released):
            raise OtherWarehouse(theirs)

    def _copy(self, version: Version, found: Existing | None, row: StatusRow | None, ours: str) -> Copy | None:
        snapshot = version.snapshots.rows
        rows = ParquetRelation(self.engine, self.run.project.warehouse.locate(version.table), snapshot)
        whole = Copy(version.table.name, snapshot.columns, snapshot.sliced_by, None, rows.all())
        if not found or not row or (row.table_name, row.warehouse) != (version.table, ours):
            return whole
        copied = self.run.state.versions.get(version.table, row.version)
        intact = found.columns == self.target.types(snapshot.columns) and found.is_empty == (not row.row_count)
        request, repair = self.run.request_for(self.destination.name), self.run.repair_of(self.destination.name)
        if request.full_refresh or not intact or not copied or copied.published_at != row.published_at:
            return whole
        if not (changed := version.snapshots.changed_since(row.version) | set(map(format_day, repair.days))):
            return None
        by_day = snapshot.columns.get(snapshot.sliced_by or "") == "DATE" and snapshot.same_shape(copied.snapshots.rows)
        return replace(whole, days=set(map(parse_day, changed)), rows=rows.of_slices(changed)) if by_day else whole

    def _status(self, version: Version, warehouse: str) -> StatusRow:
        result = self.run.result_of(version.table) or outcomes.of(version, Status.UNCHANGED)
        return StatusRow(
            table_name=str(version.table),
            status="up to date" if result.status.ok else result.status.value,
            version=version.number,
            through=version.provenance.watermarks.through,
            row_count=version.snapshots.rows.rows,
            suspect=result.suspect,
            message="" if result.status.ok else result.message,
            published_at=self.run.state.versions.latest(version.table).published_at,
            warehouse=warehouse,
        )


def warehouse_of(run: Run) -> str:
    if not (token := run.state.bookmarks.get("warehouse id")):
        run.state.bookmarks.set("warehouse id", token := uuid4().hex[:12])
    return f"{run.project.settings.name} ({run.project.settings.environment}) {token}"
