"""Every check gives the verdict in each database that it gives in DuckDB."""

from contextlib import closing
from itertools import count

import pytest

from dq_assets.adapters import adapter_for
from dq_assets.adapters.postgresql import Postgres
from dq_assets.core.results import Outcome
from dq_assets.engines.databases.settings import Connection
from dq_assets.testkit.conformance import NOW, compare
from dq_assets_tests.manual.test_reference_output import assert_as_listed
from dq_assets_tests.story import ZONE

COLUMNS = (
    "id varchar(20), sold timestamptz, channel varchar(40), sku varchar(9), units int, net decimal(12,2), weight double"
)


def compared_on_tables(database, folder):
    runner, numbers = adapter_for("dwh", Connection(url=database.url), folder).runner(ZONE, NOW), count()

    def place(rows):
        table = f"mart.sales_{next(numbers)}"
        database.do(f"create table {table} ({COLUMNS})")
        database.insert(table, [row.values() for row in rows])
        return table

    with closing(runner.session):
        return list(compare(runner, place))


@pytest.mark.slow
def test_each_check_fails_and_passes_where_it_does_in_duckdb(database, tmp_path):
    compared = compared_on_tables(database, tmp_path)
    assert [one for one in compared if one.difference] == []
    failed = {one.check for one in compared if one.expected in (Outcome.WARN, Outcome.BLOCK)}
    passed = {one.check for one in compared if one.fault == "none" and one.expected is Outcome.PASS}
    assert failed == passed == {one.check for one in compared}


@pytest.mark.services
def test_dq_conform_needs_no_table_and_finds_a_dialect_that_is_wrong(pg, story, monkeypatch):
    story.settings('connections: {dwh: {url: "${DWH_URL}"}}')
    monkeypatch.setattr(
        Postgres, "plain", lambda _, value, column: f"lower({value})" if column.type == "VARCHAR" else value
    )
    output = story.dq("conform", "dwh", "--json")
    assert output.code == 1
    assert_as_listed("dq conform", output.json)
    assert {(one["fault"], one["check"]) for one in output.json["different"]} >= {
        ("keys that differ only in case or padding", "unique"),
        ("another case or padding", "accepted"),
    }
    assert not [one for one in output.json["different"] if one["fault"] in ("none", "cents", "NaN")]
