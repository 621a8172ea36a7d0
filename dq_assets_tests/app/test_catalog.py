import shutil
import subprocess
import sys
from decimal import Decimal

import polars as pl

from dq_assets_tests.story import Story


def test_a_run_succeeds_while_a_dashboard_holds_the_catalog_open(shop):
    hold = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()"
    command = [sys.executable, "-c", hold, shop.folder / "warehouse/catalog.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as dashboard:
        dashboard.stdout.readline()
        night = shop.night(1)
        dashboard.communicate(b"\n")

    assert night.troubles == []
    assert shop.rows("gold.channel_daily") == shop.gold(1)


def test_a_lost_or_damaged_catalog_is_made_again_with_every_result(shop):
    shop.night(1)
    results = shop.rows("dq_check_results")

    (shop.folder / "warehouse/catalog.duckdb").write_text("not a database")

    assert shop.dq("status").code == 0
    assert shop.rows("dq_check_results") == results


def test_a_project_that_is_moved_goes_on_where_it_was(shop, tmp_path):
    moved = Story.__new__(Story)
    moved.folder = shutil.copytree(shop.folder, tmp_path / "it's [moved]=here")
    shutil.rmtree(shop.folder)

    assert moved.rows("gold.channel_daily") == shop.gold(0)
    assert moved.run().published == []
    assert moved.run("2025-06-03T05:00", "--full-refresh").troubles == []


def test_a_removed_model_leaves_the_catalog(shop):
    shutil.rmtree(shop.folder / "models/gold")
    shop.run()

    assert shop.query("from dq_tables where table_name like 'gold%'") == []
    assert shop.dq("query", "from gold.channel_daily").code == 2


def test_a_delta_reader_gets_every_type_exactly(story):
    story.source("s", 'columns: {id: integer, amount: "decimal(38,10)"}\nkey: [id]')
    story.deliver("s/1.csv", "id,amount / 9007199254740993,1234567890123456789.0123456789")
    query = "select sum(id) as n, max(amount) as amount, list(id) as ids, {'a b': 1} as s, null as no from silver.s"
    story.model("gold.g", query, "grain: {aggregates: silver.s}")
    assert story.run().troubles == []

    amount = Decimal("1234567890123456789.0123456789")
    found = pl.scan_delta(str(story.folder / "warehouse/gold/g")).filter(pl.col("amount") == amount).collect()

    assert found.rows() == [(9007199254740993, amount, [9007199254740993], {"a b": 1}, None)]


def test_status_says_what_is_served_and_why(shop):
    shop.products("SKU-1,games", at="2025-06-03T04:10")
    shop.run("2025-06-03T04:30")

    status = shop.dq("status")

    assert status.code == 1
    assert "silver.products is held" in status.out
    assert "dq reject landing/products/products.csv" in status.out
    gold = shop.dq("status", "--json").json["tables"][-1]
    assert (gold["status"], gold["version"], gold["through"]) == ("skipped", 1, "2025-06-02")


def test_query_prints_values_as_text_and_cannot_write(shop):
    assert "\x1b" not in shop.dq("query", "select chr(27) || '[2J' as x").out
    assert shop.dq("query", "select count(*) as n from gold.channel_daily", "--json").json == [{"n": 30}]
    assert shop.dq("query", "drop view gold.channel_daily").code == 2


def test_a_catalog_that_is_made_in_pages_has_every_result_once(shop, monkeypatch):
    shop.run()
    whole = shop.rows("dq_check_results")
    monkeypatch.setattr("dq_assets.catalog.refresh.RESULTS_AT_ONCE", 3)
    (shop.folder / "warehouse/catalog.duckdb").unlink()

    assert shop.rows("dq_check_results") == whole and len(whole) > 20
