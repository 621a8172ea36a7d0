"""The verdict of a check on rows, over one small file."""

from dataclasses import replace
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import duckdb
import pytest

from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.accepted import AcceptedCheck
from dq_assets.checks.kinds.rule import Rule
from dq_assets.checks.runner import run_checks
from dq_assets.core.calendar import Calendar
from dq_assets.core.names import TableName
from dq_assets.core.results import Numbers
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import DataFile, Snapshot

MONDAY, TUESDAY = date(2025, 6, 2), date(2025, 6, 3)


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """`n` runs from 0 to 99, with the odd ones on Tuesday."""
    folder, db = tmp_path_factory.mktemp("rows"), duckdb.connect()
    db.sql(f"select range as n, date '{MONDAY}' + (n % 2)::int as day from range(100)").to_parquet(f"{folder}/a")
    file = DataFile("a", 1, {str(MONDAY): 50, str(TUESDAY): 50})
    engine, now = DuckDBEngine("UTC", connection=db), datetime(2025, 6, 4, tzinfo=UTC)
    rows = ParquetRelation(engine, str(folder), Snapshot({"n": "BIGINT", "day": "DATE"}, "day", (file,)))
    yield CheckContext(TableName("silver.t"), engine, now, Calendar(ZoneInfo("UTC")), rows, days=frozenset(rows.counts))
    engine.close()


@pytest.mark.parametrize(
    ("failing", "settings", "outcomes", "says"),
    [
        (0, {}, set(), "all 100 rows pass"),
        (1, {}, {"block"}, "1 of 100 rows (1%) break"),
        (2, {"tolerate": "2%"}, set(), "(2%; 2% is tolerated)"),
        (3, {"tolerate": "2%"}, {"block"}, "(3%; 2% is tolerated)"),
        (0, {"on_fail": "quarantine"}, set(), "all 100 rows pass"),
        (5, {"on_fail": "quarantine"}, {"warn"}, "(5%; 5% is tolerated)"),
        (6, {"on_fail": "quarantine"}, {"block"}, "(6%; 5% is tolerated)"),
        (1, {"on_fail": "quarantine", "tolerate": "0%"}, {"block"}, "(1%)"),
    ],
)
def test_how_many_rows_may_fail(context, failing, settings, outcomes, says):
    verdict = Rule(name="r", rule=f"n >= {failing}", **settings).judge(context)

    assert {finding.outcome for finding in verdict.findings} == outcomes
    assert says in verdict.summary
    assert (verdict.passed_records, verdict.failed_records) == (100 - failing, failing)
    assert any("quarantine.t" in finding.message for finding in verdict.findings) == (outcomes == {"warn"})


def test_there_is_a_finding_for_each_day_with_failing_rows(context):
    verdict = Rule(name="r", rule="n > 2", tolerate="2%").judge(context)

    assert [finding.day for finding in verdict.findings] == [MONDAY, TUESDAY]
    assert verdict.findings[0].message.endswith("`n > 2`, on 2025-06-02, 2025-06-03")
    assert verdict.numbers == Numbers(3, high=2)


def test_checks_that_share_a_scan_keep_their_own_counts_and_survive_a_broken_one(context):
    checks = [
        Rule(name="none", rule="n > 0", where="n < 0"),
        Rule(name="ten", rule="n > 0", where="n < 10"),
        Rule(name="all", rule="n > 1"),
    ]

    for more in ([], [Rule(name="broken", rule="nothing > 0")]):
        none, *others = run_checks(checks + more, context, {}, {}, []).results[:3]
        assert (none.outcome, none.message) == ("skip", "no row was written that meets its `where`")
        assert [(result.passed_records, result.failed_records) for result in others] == [(9, 1), (98, 2)]


def test_only_a_check_that_quarantines_sees_the_rows_that_were_set_aside(context):
    both = replace(context, quarantined=context.rows)
    checks = [Rule(name=on_fail, rule="n >= 0", on_fail=on_fail) for on_fail in ("block", "quarantine")]

    assert [result.passed_records for result in run_checks(checks, both, {}, {}, []).results] == [100, 200]


def test_the_commonest_failing_values_are_named(context):
    [finding, _] = (
        AcceptedCheck(name="a", accepted={"column": "n", "values": list(map(str, range(5, 100)))})
        .judge(context)
        .findings
    )

    assert ": n=0; n=1; n=2 (and 2 more)" in finding.message


def test_checks_that_pass_cost_one_query_between_them(context, monkeypatch):
    queries, rows = [], context.engine.rows
    monkeypatch.setattr(context.engine, "rows", lambda query: queries.append(query) or rows(query))

    results = run_checks([Rule(name=f"r{n}", rule=f"n >= -{n}") for n in range(3)], context, {}, {}, []).results

    assert ([result.outcome for result in results], len(queries)) == (["pass"] * 3, 1)
