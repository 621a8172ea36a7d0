"""The record of what became of each table in each run. Nothing here is ever overwritten."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Status, TableResult
from dq_assets.state.database import Part
from dq_assets.state.encoding import day, from_json, moment, to_json


@dataclass(frozen=True)
class Recorded:
    run_id: str
    environment: str
    business_day: date
    at: datetime
    """When its checks ended."""
    result: TableResult
    id: int = 0
    """Counts up in the order of recording."""


_COLUMNS = (
    "run_id, environment, business_day, checked_at, table_name, status, version, through, row_count, days_written,"
    " suspect, corrected, causes, message"
)


class Results(Part):
    def add(self, recorded: Recorded) -> None:
        result = recorded.result
        with self.db.transaction():
            [(id_,)] = self.db.execute(
                f"insert into table_results ({_COLUMNS}) values ({', '.join('?' * 14)}) returning id",
                *(recorded.run_id, recorded.environment, recorded.business_day.isoformat(), moment(recorded.at)),
                *(result.table, result.status.value, result.version, result.through and result.through.isoformat()),
                *(result.rows, result.days_written, int(result.suspect), int(result.corrected)),
                *(" ".join(result.causes), result.message),
            )
            self.db.execute_many(
                "insert into check_results (table_result, check_name, kind, outcome, result) values (?, ?, ?, ?, ?)",
                [(id_, check.check, check.kind, check.outcome.value, to_json(check)) for check in result.checks],
            )

    def latest(self) -> dict[TableName, Recorded]:
        """For each table that is still in the project, and has been in a run."""
        newest = "select max(id) from table_results as r where r.table_name = t.table_name"
        found = self.where(f"id in (select ({newest}) from project_tables as t)")
        return {recorded.result.table: recorded for recorded in found}

    def after(self, id_: int) -> list[Recorded]:
        return self.where("id > ?", id_)

    def last_id(self) -> int:
        return int(self.db.execute("select coalesce(max(id), 0) from table_results")[0][0])

    def where(self, condition: str, *parameters: object, checks: bool = True) -> list[Recorded]:
        """Oldest first. `condition` is constant SQL over the table `table_results`."""
        rows = self.db.execute(f"select id, {_COLUMNS} from table_results where {condition} order by id", *parameters)
        results: dict[int, list[CheckResult]] = defaultdict(list)
        if checks and rows:
            chosen = f"table_result in (select id from table_results where {condition})"
            for id_, result in self.db.execute(
                f"select table_result, result from check_results where {chosen} order by id", *parameters
            ):
                results[id_].append(from_json(CheckResult, result))
        found = []
        for id_, run_id, environment, business_day, at, table, status, version, through, *rest in rows:
            row_count, days_written, suspect, corrected, causes, message = rest
            result = TableResult(
                *(TableName(table), Status(status), version, day(through), row_count, days_written),
                checks=tuple(results[id_]),
                message=message,
                causes=tuple(map(TableName, causes.split())),
                suspect=bool(suspect),
                corrected=bool(corrected),
            )
            when = date.fromisoformat(business_day), datetime.fromisoformat(at)
            found.append(Recorded(run_id, environment, *when, result, id_))
        return found
