"""Questions about past results that need no result read whole."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, StandingHold, Status
from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json

_JOINED = "from table_results as t join check_results as c on c.table_result = t.id"
_OK = f"t.status in ({', '.join(repr(status.value) for status in Status if status.ok)})"


@dataclass(frozen=True)
class TableDay:
    """The worst that a business day's runs found of one table."""

    judged: bool
    """Some check had something to judge."""
    stopped: Status | None
    """A status that it had that day, other than being up to date."""
    causes: tuple[str, ...]
    blocked: tuple[str, ...]
    warned: tuple[str, ...]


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

    def last_result_of(self, business_day: date) -> tuple[int, str] | None:
        """Its id, and that of its run."""
        last = "select max(id) from table_results where business_day = ?"
        rows = self.db.execute(f"select id, run_id from table_results where id = ({last})", business_day.isoformat())
        return next(iter(rows), None)

    def table_days(self, business_day: date) -> dict[str, TableDay]:
        """For each table that was in one of that day's runs."""
        failed: dict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)
        for table, outcome, check in self.db.execute(
            f"select distinct t.table_name, c.outcome, c.check_name {_JOINED}"
            " where t.business_day = ? and c.outcome in ('warn', 'block') order by c.check_name",
            business_day.isoformat(),
        ):
            failed[table, outcome] += (check,)
        has_verdict = "exists (select 1 from check_results as c where c.table_result = t.id and c.outcome <> 'skip')"
        rows = self.db.execute(
            f"select t.table_name, max(case when {has_verdict} then 1 else 0 end),"
            f" min(case when not {_OK} then t.status end), max(t.causes)"
            " from table_results as t where t.business_day = ? group by t.table_name",
            business_day.isoformat(),
        )
        return {
            table: TableDay(
                judged=bool(judged),
                stopped=Status(stopped) if stopped else None,
                causes=tuple(causes.split()),
                blocked=failed[table, "block"],
                warned=failed[table, "warn"],
            )
            for table, judged, stopped, causes in rows
        }

    def last_words(self, business_day: date) -> list[tuple[TableName, CheckResult]]:
        """A later run repeats only the checks that are due, so the day's runs are read together.

        A skip does not displace an earlier verdict, and a block no longer counts once the table has been up to date.
        """
        day = business_day.isoformat()
        up_to_date = f"select t.table_name, max(t.id) from table_results as t where t.business_day = ? and {_OK}"
        last_ok = dict(self.db.execute(f"{up_to_date} group by t.table_name", day))
        rows = self.db.execute(
            "select t.table_name, t.id, c.outcome, c.result from (select"
            " coalesce(max(case when c.outcome <> 'skip' then c.id end), min(c.id)) as id, min(c.id) as position"
            f" {_JOINED} where t.business_day = ? group by t.table_name, c.check_name) as chosen"
            " join check_results as c on c.id = chosen.id join table_results as t on t.id = c.table_result"
            " order by chosen.position",
            day,
        )
        return [
            (TableName(table), from_json(CheckResult, result))
            for table, id_, outcome, result in rows
            if outcome != "block" or id_ >= last_ok.get(table, 0)
        ]

    def worst_of_each_day(self, table: TableName, first: date, last: date) -> dict[str, dict[date, CheckResult]]:
        """For each check, of the results that judged something. Among equals, the last."""
        span = first.isoformat(), last.isoformat()
        found: dict[str, dict[date, CheckResult]] = defaultdict(dict)
        rank = "case c.outcome when 'block' then 0 when 'warn' then 1 when 'note' then 2 else 3 end"
        for check, day, result in self.db.execute(
            "select check_name, business_day, result from (select c.check_name, t.business_day, c.result,"
            f" row_number() over (partition by c.check_name, t.business_day order by {rank}, c.id desc) as position"
            f" {_JOINED} where t.table_name = ? and c.outcome <> 'skip' and t.business_day between ? and ?) as ranked"
            " where position = 1 order by business_day",
            *(table, *span),
        ):
            found[check][date.fromisoformat(day)] = from_json(CheckResult, result)
        return dict(found)

    def standing_hold(self, table: TableName) -> StandingHold:
        last_ok = f"select coalesce(max(t.id), 0) from table_results as t where t.table_name = ? and {_OK}"
        rows = self.db.execute(
            f"select min(t.business_day), c.result {_JOINED}"
            f" where t.table_name = ? and t.id > ({last_ok}) and c.outcome = 'block' group by c.result",
            *(table, table),
        )
        results = [from_json(CheckResult, result) for _, result in rows]
        findings = (
            (check.kind, found) for check in results for found in check.findings if found.outcome is Outcome.BLOCK
        )
        return StandingHold(min((date.fromisoformat(day) for day, _ in rows), default=None), frozenset(findings))

    def last_passed(self, table: TableName, check: str) -> datetime | None:
        """When the check was last quiet or, if it never was, the table last up to date without its complaint."""
        quiet = f"select max(t.checked_at) {_JOINED} where t.table_name = ? and c.check_name = ?"
        ok = "select max(checked_at) from table_results where table_name = ? and status in ('published', 'unchanged')"
        complained = "select 1 from check_results where table_result = table_results.id and check_name = ?"
        [(at,)] = self.db.execute(f"{quiet} and c.outcome in ('pass', 'note')", table, check)
        at = at or self.db.execute(f"{ok} and not exists ({complained} and outcome = 'warn')", table, check)[0][0]
        return datetime.fromisoformat(at) if at else None

    def last_of_each_day(self, table: TableName, check: str, first: date, last: date) -> dict[date, CheckResult]:
        """Of the results that judged something or, on a day when none did, of those that only measured."""
        rows = self.db.execute(
            f"select t.business_day, c.result {_JOINED} where c.id in"
            f" (select coalesce(max(case when c.outcome <> 'skip' then c.id end), max(c.id)) {_JOINED}"
            " where t.table_name = ? and c.check_name = ? and t.business_day between ? and ?"
            " group by t.business_day)",
            *(table, check, first.isoformat(), last.isoformat()),
        )
        return {date.fromisoformat(day): from_json(CheckResult, result) for day, result in rows}
