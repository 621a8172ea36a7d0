"""A model that breaks its declared grain is held, and readers keep what they had."""

import polars as pl
import pytest

from dq_assets_tests.messages import mentions

SALES = """
columns: {id: text, day: date, sku: text, net: "decimal(12,2)"}
key: [id]
event_time: day
"""


@pytest.fixture
def seller(story):
    """Its mapping has no key of its own, so only the model's checks stand between it and gold."""
    story.source("sales", SALES)
    story.source("products", "load: snapshot\ncolumns: {sku: text, category: text}")
    story.model(
        "silver.lines",
        "select s.id, s.day, s.sku, p.category, s.net from silver.sales as s join silver.products as p using (sku)",
        "grain: {key: [id], keeps: silver.sales, conserve: [net]}\nday: day",
    )
    story.model(
        "gold.daily",
        "select day, sum(net) as net from silver.lines group by day",
        "grain: {key: [day], aggregates: silver.lines, conserve: [net]}\nday: day",
    )
    story.deliver("sales/1.csv", "id,day,sku,net / a,2025-06-01,X,10 / b,2025-06-02,Y,5")
    story.deliver("products/p.csv", "sku,category / X,toys / Y,tools")
    assert story.run().troubles == []
    return story


def seen_by_readers(story):
    delta = pl.read_delta(str(story.folder / "warehouse/gold/daily")).sort("day").rows()
    return delta, story.rows("gold.daily"), story.query("select version from dq_tables where table_name = 'gold.daily'")


def test_a_second_mapping_row_is_held_at_the_model_until_the_file_is_corrected(seller):
    before = seen_by_readers(seller)
    seller.deliver("products/p.csv", "sku,category / X,toys / X,games / Y,tools")

    night = seller.run()

    assert night.blocked_by("silver.lines") == ["unique", "row_count", "conserved"]
    assert all("id=a" in check["message"] for check in night["silver.lines"]["checks"][:3])
    assert night.status("gold.daily") == "skipped"
    assert seen_by_readers(seller) == before

    seller.deliver("products/p.csv", "sku,category / X,games / Y,tools")
    assert seller.run().troubles == []


def test_an_inner_join_that_drops_unmapped_rows_is_held(seller):
    before = seen_by_readers(seller)
    seller.deliver("sales/2.csv", "id,day,sku,net / c,2025-06-02,NEW,7")

    night = seller.run()

    assert night.blocked_by("silver.lines") == ["row_count", "conserved"]
    assert "1 input row lost: id=c" in night["silver.lines"]["message"]
    assert "sku=NEW" in night["silver.lines"]["message"]
    assert seen_by_readers(seller) == before


def test_a_join_that_doubles_revenue_under_an_aggregate_is_held(seller):
    before = seen_by_readers(seller)
    seller.edit("models/gold/daily.sql", "silver.lines", "silver.lines, silver.products")

    night = seller.run()

    assert night.blocked_by("gold.daily") == ["conserved"]
    assert "net on 2025-06-01: 10.00 in, 20.00 out" in night["gold.daily"]["message"]
    assert seen_by_readers(seller) == before


def test_an_aggregate_may_not_lose_a_day_unless_its_where_says_so(seller):
    seller.edit("models/gold/daily.sql", "group by", "where sku = 'X' group by")
    assert "2025-06-02: 1 row in, 0 out" in seller.run().check("gold.daily", "row_count")["message"]

    seller.edit("models/gold/daily.yaml", "conserve:", "where: sku = 'X', conserve:")
    assert seller.run().blocked_by("gold.daily") == ["loss"]


def test_an_exploded_parent_must_have_a_child_and_its_children_must_add_up(seller):
    query = "select id, day, part, net / 2 as share from silver.sales, (values (1), (2)) as parts(part)"
    settings = "grain: {key: [id, part], explodes: silver.sales, conserve: {share: net}}"
    seller.model("gold.halves", query, settings)
    assert seller.run().troubles == []

    seller.model("gold.halves", query + " where id <> 'b'", settings)
    night = seller.run()

    assert night.blocked_by("gold.halves") == ["row_count", "conserved"]
    assert "lost: id=b" in night["gold.halves"]["message"]


def test_a_union_keeps_the_rows_of_all_its_parents(seller):
    seller.source("stores", SALES)
    seller.deliver("stores/1.csv", "id,day,sku,net / z,2025-06-02,X,1")
    query = "select id, day, net from silver.sales union all select id, day, net from silver.stores"
    seller.model(
        "gold.both", query, "grain: {key: [id], keeps: [silver.sales, silver.stores], conserve: [net]}\nday: day"
    )
    assert seller.run().troubles == []

    seller.deliver("stores/2.csv", "id,day,sku,net / a,2025-06-02,X,1")

    assert "id=a twice, on 2025-06-01 and 2025-06-02" in seller.run()["gold.both"]["message"]


def test_a_models_key_may_not_be_null(seller):
    seller.edit("models/silver/lines.sql", "s.id,", "nullif(s.id, 'a') as id,")

    assert mentions(seller.run().check("silver.lines", "unique")["message"], "1 of 2", "NULL", "key")


def test_floats_are_conserved_to_rounding_and_no_further(seller):
    settings = "grain: {key: [id], keeps: silver.sales, conserve: [net]}"
    seller.model("gold.floats", "select id, cast(net as double) / 49 * 49 as net from silver.sales", settings)
    assert seller.run().check("gold.floats", "conserved")["outcome"] == "pass"

    seller.model("gold.floats", "select id, cast(net as double) + 0.001 as net from silver.sales", settings)
    assert seller.run().blocked_by("gold.floats") == ["conserved"]


def test_a_new_day_that_is_lost_whole_is_held(seller):
    seller.deliver("sales/2.csv", "id,day,sku,net / c,2025-06-03,NEW,7", "2025-06-04T02:00")

    assert seller.run("2025-06-04T04:00").blocked_by("silver.lines") == ["row_count", "conserved"]


@pytest.mark.parametrize("day", ["day: day", ""])
def test_a_first_build_that_loses_everything_is_held(seller, day):
    seller.model("gold.none", "select id, day from silver.sales where false", f"grain: {{keeps: silver.sales}}\n{day}")

    assert seller.run().blocked_by("gold.none") == ["row_count"]
