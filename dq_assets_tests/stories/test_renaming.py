"""`was` carries a table's past across a rename."""

import shutil

import pytest
from deltalake import DeltaTable

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import Sales

DAILY = "select _day as day, sum(net) as net from silver.sales group by 1"
GRAIN = "grain: {key: [day], aggregates: silver.sales}\nday: day\n"


@pytest.fixture
def sales(story):
    sales = Sales(story, "checks: [{name: small, rule: units < 5, on_fail: warn}]")
    story.model("gold.daily", DAILY, GRAIN)
    sales.history(30)
    shutil.rmtree(story.folder / "landing")
    return sales


def rename_the_source(story):
    (story.folder / "sources/sales.yaml").rename(story.folder / "sources/orders.yaml")
    for ending in ("sql", "yaml"):
        story.edit(f"models/gold/daily.{ending}", "silver.sales", "silver.orders")


def test_without_it_gold_is_held_and_with_it_whole(story, sales):
    rename_the_source(story)
    night = sales.night(1)
    assert night.blocked_by("gold.daily") == ["loss"]
    assert "was: sales" in night["gold.daily"]["message"]

    story.append("sources/orders.yaml", "was: sales")

    assert sales.run(1, "04:30").troubles == []
    assert story.rows("gold.daily", "count(*), sum(net)") == [(31, 31_000)]
    assert story.run("2025-06-04T05:00", "--full-refresh").troubles == []
    assert story.rows("silver.orders", "count(*)") == [(3100,)]


def test_it_carries_incidents_versions_and_the_delta_table(story, sales):
    before = sales.night(1, sales.rows(1, units=9))
    rename_the_source(story)
    story.append("sources/orders.yaml", "was: sales")
    story.dq("monitor", "--now", "2025-06-04T04:20")

    night = sales.run(1, "04:30")

    assert (night.published, night["silver.orders"]["version"]) == ([], before["silver.sales"]["version"])
    assert story.rows("dq_incidents", "id, table_name, state") == [("INC-1", "silver.orders", "open")]
    assert DeltaTable(story.folder / "warehouse/silver/orders").count() == 3100
    assert story.dq("rollback", "silver.orders", "--reason", "to see").code == 0
    assert story.rows("gold.daily", "count(*)") == [(30,)]


def test_a_renamed_model_keeps_the_days_that_it_kept(story, sales):
    story.append("models/gold/daily.yaml", "history: keep")
    sales.run(0)
    for file in (story.folder / "models/gold").iterdir():
        file.unlink()
    story.model("gold.takings", DAILY.replace("sum(net)", "2 * sum(net)"), f"{GRAIN}history: keep\nwas: daily")

    assert sales.night(1).troubles == []
    assert story.rows("gold.takings", "sum(net)") == [(32_000,)]


def test_a_name_that_is_still_in_use_is_refused(story, sales):
    story.model("gold.copy", DAILY, f"{GRAIN}was: daily")

    refused = story.dq("validate")

    assert refused.code == 2 and mentions(refused.err, "gold.daily", "still")
