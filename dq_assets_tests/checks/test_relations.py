"""Checks against a table in memory: no warehouse, no file, and an engine that can only run queries."""

from contextlib import nullcontext
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import duckdb
import pytest

from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.rule import Rule
from dq_assets.checks.kinds.volume import Volume
from dq_assets.checks.kinds.volume.bands import VolumeSettings
from dq_assets.checks.runner import run_checks
from dq_assets.core.calendar import Calendar
from dq_assets.core.deliveries import LoadTraits
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.queries import QueryRunner
from dq_assets.relations.base import QueryRelation

FIRST, LAST = date(2025, 4, 7), date(2025, 6, 2)


class OnlyQueries(QueryRunner):
    def __init__(self):
        self.db = duckdb.connect(config={"enable_external_access": False})

    def rows(self, query):
        return self.db.execute(query).fetchall()

    def columns(self, relation):
        return {column: kind for column, kind, *_ in self.rows(f"describe from {relation}")}

    def materialize(self, relation):
        return relation

    def scratch(self):
        return nullcontext()

    def digest(self, columns):
        return self.lasting_digest(columns)


def outcome(check, change=""):
    """Of eight weeks of 100 orders a day, after a change to them."""
    engine = OnlyQueries()
    engine.db.execute(
        f"create table orders as select date '{FIRST}' + d::int as day, d * 100 + n as id, 1 as units,"
        f" if(n < 30, 'web', 'store') as channel from range({(LAST - FIRST).days + 1}) t(d), range(100) u(n); {change}"
    )
    context = CheckContext(
        table=TableName("silver.orders"),
        engine=engine,
        now=datetime(2025, 6, 3, 4, tzinfo=UTC),
        calendar=Calendar(ZoneInfo("UTC")),
        rows=QueryRelation(engine, Sql("orders"), "day"),
        days=frozenset([LAST]),
        watermarks=Watermarks(LAST, LAST, LAST),
    )
    [result] = run_checks([check], context, judged_by={}, memory={}, decisions=[]).results
    return result.outcome, [(finding.day, finding.segment) for finding in result.findings]


@pytest.mark.parametrize(
    ("check", "change", "segment"),
    [
        (Rule(name="positive", rule="units > 0"), "update orders set units = 0 where id = 5650", ""),
        (
            Volume(settings=VolumeSettings(by=["channel"]), load=LoadTraits("append"), dated=True),
            f"update orders set channel = 'store' where day = '{LAST}' and id % 2 = 0",
            "channel=web",
        ),
    ],
    ids=["rule", "volume"],
)
def test_a_check_needs_only_a_relation(check, change, segment):
    assert outcome(check) == ("pass", [])

    found, findings = outcome(check, change)

    assert found == "block" and (LAST, segment) in findings
