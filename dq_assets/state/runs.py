"""When each run began and ended, so that one that died can be told from one that never was."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.core.names import TableName
from dq_assets.state.database import Part
from dq_assets.state.encoding import moment

CRASHED = "the process ended before the run did"


@dataclass(frozen=True)
class RunRecord:
    run_id: str
    environment: str
    business_day: date
    started_at: datetime
    finished_at: datetime | None = None
    url: str | None = None
    """The run's page in Dagster."""
    error: str | None = None
    """Set if it crashed. A run that holds a table has not."""
    id: int = 0


class Runs(Part):
    def start(self, run: RunRecord) -> None:
        """A run may take the writer's lock more than once, as when Dagster builds its tables in separate processes."""
        self.db.execute(
            "insert into runs (run_id, environment, business_day, started_at, url) values (?, ?, ?, ?, ?)"
            " on conflict (run_id) do update set finished_at = null",
            *(run.run_id, run.environment, run.business_day.isoformat(), moment(run.started_at), run.url),
        )

    def finish(self, run_id: str, at: datetime, error: str | None = None) -> None:
        self.db.execute(
            "update runs set finished_at = ?, error = coalesce(?, error) where run_id = ?", moment(at), error, run_id
        )

    def close_crashed(self, at: datetime) -> None:
        """Only for whoever holds the writer's lock, since then no run is under way."""
        self.db.execute("update runs set finished_at = ?, error = ? where finished_at is null", moment(at), CRASHED)

    def get(self, run_id: str) -> RunRecord | None:
        return self._one("run_id = ?", run_id)

    def first(self) -> RunRecord | None:
        return self._one("id = (select min(id) from runs)")

    def last(self) -> RunRecord | None:
        return self._one("id = (select max(id) from runs)")

    def last_cut_short(self) -> RunRecord | None:
        return self._one("id = (select max(id) from runs where finished_at is null or error is not null)")

    def last_with_prefix(self, prefix: str) -> RunRecord | None:
        return self._one("id = (select max(id) from runs where substr(run_id, 1, ?) = ?)", len(prefix), prefix)

    def unfinished(self) -> list[RunRecord]:
        return self._where("finished_at is null")

    def crashed_after(self, id_: int) -> list[RunRecord]:
        return self._where("id > ? and error is not null", id_)

    def first_completed_after(self, id_: int) -> RunRecord | None:
        return self._one("id > ? and finished_at is not null and error is null", id_)

    def finished_since(self, at: datetime) -> list[RunRecord]:
        return self._where("finished_at >= ?", moment(at))

    def environments(self) -> list[str]:
        """Of each run, oldest first."""
        return [environment for (environment,) in self.db.execute("select environment from runs order by id")]

    def _one(self, condition: str, *parameters: object) -> RunRecord | None:
        return next(iter(self._where(condition, *parameters)), None)

    def _where(self, condition: str, *parameters: object) -> list[RunRecord]:
        """Oldest first. `condition` is constant SQL over the table `runs`."""
        columns = "run_id, environment, business_day, started_at, finished_at, url, error, id"
        rows = self.db.execute(f"select {columns} from runs where {condition} order by id", *parameters)
        parse = datetime.fromisoformat
        return [
            RunRecord(run_id, environment, date.fromisoformat(day), parse(start), end and parse(end), url, error, id_)
            for run_id, environment, day, start, end, url, error, id_ in rows
        ]


class ProjectTables(Part):
    """The project's tables as of its last run, so that commands can list them without reading the project."""

    def owners(self) -> dict[TableName, str]:
        """In dependency order."""
        rows = self.db.execute("select table_name, owner from project_tables order by position")
        return {TableName(table): owner for table, owner in rows}

    def set(self, owners: Mapping[TableName, str]) -> None:
        if list(self.owners().items()) != list(owners.items()):
            with self.db.transaction():
                self.db.execute("delete from project_tables")
                rows = [(table, owner, position) for position, (table, owner) in enumerate(owners.items())]
                self.db.execute_many("insert into project_tables values (?, ?, ?)", rows)
