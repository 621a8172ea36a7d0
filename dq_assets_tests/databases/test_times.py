"""A watched table's event times: those that are no day at all, and those of a day that is still going on."""

from datetime import timedelta

import pytest

from dq_assets_tests.databases.mart import CONNECTION, Mart, orders_of
from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import said
from dq_assets_tests.story import ZONE, dq

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("time", ["-infinity", "infinity", "20250-06-01 00:00:00"])
@pytest.mark.parametrize("database", ["duckdb", pytest.param("postgres", marks=pytest.mark.services)], indirect=True)
def test_one_time_that_is_out_of_range_is_drafted_around_and_named(tmp_path, story, database, time):
    mart = Mart(story, database)
    database.do(f"insert into mart.orders values (1, '{time}', 'web', 's1', 1, 20)")
    story.folder = tmp_path / "drafted"

    drafted = dq("init", story.folder, "--from", database.url, "--timezone", ZONE, "--now", "2025-06-03T03:00")

    assert drafted.code == 0, drafted.err
    assert "event_time: ordered_at" in (story.folder / "watched/orders.yaml").read_text()
    assert mentions(said(mart.run(), "freshness", "watched.orders"), "block", "1 row", "ordered_at", "out of range")


@pytest.mark.parametrize(("step", "outcome"), [(1, "pass"), (7, "block")])
def test_a_streams_day_is_judged_by_the_hour(story, database, step, outcome):
    mart = Mart(story, database)
    today = [row for row in orders_of(mart.day + timedelta(1)) if row[1].hour < 16]
    database.insert("mart.orders", sorted(today, key=lambda row: row[1], reverse=True)[::step])
    story.settings(CONNECTION)
    story.write("watched/orders.yaml", "table: mart.orders\nevent_time: ordered_at\narrives: {every: 2h}")

    assert said(mart.run("16:05"), "volume", "watched.orders").startswith(f"{outcome}: 2025-06-03, up to 16:00")
