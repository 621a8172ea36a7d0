"""What only a second engine can show. The stories of nights run on Spark too: see `--engine`."""

import json

import pytest

from dq_assets_tests.engines.spark.local import SETTINGS
from dq_assets_tests.shop import Shop
from dq_assets_tests.story import Story

pytestmark = pytest.mark.services

SPARK = f"engine: {json.dumps(SETTINGS)}"
SALES = "id,sold_on,units,price / 1,2025-06-01,2,1.50 / 2,2025-06-01,3,10.25 / 3,2025-06-02,,7"


def test_a_warehouse_moves_between_engines_with_no_rebuild(tmp_path):
    shop, on_duckdb = Shop(tmp_path / "moving"), Shop(tmp_path / "staying")
    nights = [(shop.run(), on_duckdb.run())]

    for night, engine in enumerate([SPARK, ""], 1):
        shop.always = engine
        shop.settings()
        assert shop.run(f"2025-06-0{2 + night}T05:00").published == []
        refund = shop.lines(-3)[0] | {"net": 10, "sku": "SKU-1", "updated_at": f"2025-06-0{2 + night} 12:00:00"}
        nights.append(tuple(each.night(night, [*shop.lines(night), refund]) for each in (shop, on_duckdb)))

    for moved, stayed in nights:
        assert moved.troubles == []
        assert moved.json["tables"] == stayed.json["tables"]
    assert shop.rows("gold.channel_daily") == shop.gold(2)
    for table in ("silver.orders", "silver.order_lines", "gold.channel_daily"):
        assert shop.rows(table) == on_duckdb.rows(table)
        assert shop.query(f"describe {table}") == on_duckdb.query(f"describe {table}")


def sales(folder, engine, code):
    story = Story(folder, engine)
    story.source(
        "sales", "columns: {id: integer, sold_on: date, units: integer, price: 'decimal(9,2)'}\nevent_time: sold_on"
    )
    story.source("rates", "columns: {rate: integer}\nload: snapshot")
    story.edit("sources/sales.yaml", "event_time", "load: append\nevent_time")
    story.deliver("sales/all.csv", SALES)
    story.deliver("rates/all.csv", "rate / 2")
    settings = (
        "inputs: {sales: silver.sales, rates: silver.rates}\ngrain: {key: [id], keeps: silver.sales}\nday: sold_on"
    )
    story.model("gold.priced", code, settings)
    return story


def test_a_pandas_model_runs_on_the_workers_a_day_at_a_time(tmp_path):
    code = """
        import os
        def build(sales, rates):
            sales["net"] = sales.price * rates.rate[0]
            sales["note"] = ["big" if price > 10 else None for price in sales.price]
            print(sales.sold_on.nunique(), file=open(__file__ + ".days", "a"), flush=True)
            return sales.assign(process=os.getpid())
    """
    on_spark, on_duckdb = sales(tmp_path / "spark", SPARK, code), sales(tmp_path / "duckdb", "", code)

    assert on_spark.run().troubles == on_duckdb.run().troubles == []

    same = "* exclude (process)"
    assert on_spark.rows("gold.priced", same) == on_duckdb.rows("gold.priced", same)
    assert on_spark.query("describe gold.priced") == on_duckdb.query("describe gold.priced")
    assert (on_spark.folder / "models/gold/priced.py.days").read_text().split()[-2:] == ["1", "1"]
    (on_spark.folder / "models/gold/priced.py.days").unlink()
    assert on_duckdb.rows("gold.priced", "distinct process")[0] not in on_spark.rows("gold.priced", "process")

    on_spark.edit("models/gold/priced.py", "rates.rate[0]", "rates.nope")
    assert "models/gold/priced.py, line 3: AttributeError" in on_spark.run()["gold.priced"]["message"]
