"""Questions about past results that need no result read whole."""

from collections import defaultdict
from datetime import date, datetime

from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome
from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json

_JOINED = "from table_results as t join check_results as c on c.table_result = t.id"


class History(Part):
    def outcomes(self, first: date, last: date) -> dict[tuple[TableName, str], dict[date, Outcome]]:
        """For each table and check, the worst outcome of each business day. A pass outranks a skip."""
        found: dict[tuple[TableName, str], dict[date, Outcome]] = defaultdict(dict)
        rows = self.db.execute(
            f"select distinct t.table_name, c.check_name, t.business_day, c.outcome {_JOINED}"
            " where t.business_day between ? and ?",
            *(first.isoformat(), last.isoformat()),
        )
        for table, check, day, outcome in sorted(rows, key=lambda row: (row[3] != "skip", Outcome(row[3]).severity)):
            found[TableName(table), check][date.fromisoformat(day)] = Outcome(outcome)
        return dict(found)

    def last_passed(self, table: TableName, check: str) -> datetime | None:
        """When the check was last quiet or, if it never was, the table last up to date without its complaint."""
        quiet = f"select max(t.checked_at) {_JOINED} where t.table_name = ? and c.check_name = ?"
        ok = "select max(checked_at) from table_results where table_name = ? and status in ('published', 'unchanged')"
        complained = "select 1 from check_results where table_result = table_results.id and check_name = ?"
        [(at,)] = self.db.execute(f"{quiet} and c.outcome in ('pass', 'note')", table, check)
        at = at or self.db.execute(f"{ok} and not exists ({complained} and outcome = 'warn')", table, check)[0][0]
        return datetime.fromisoformat(at) if at else None

    def last_of_each_day(self, table: TableName, check: str, first: date, last: date) -> dict[date, CheckResult]:
        """Of the results that judged something."""
        rows = self.db.execute(
            f"select t.business_day, c.result {_JOINED} where c.id in (select max(c.id) {_JOINED}"
            " where t.table_name = ? and c.check_name = ? and c.outcome <> 'skip' and t.business_day between ? and ?"
            " group by t.business_day)",
            *(table, check, first.isoformat(), last.isoformat()),
        )
        return {date.fromisoformat(day): from_json(CheckResult, result) for day, result in rows}
