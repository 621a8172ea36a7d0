"""Changes that a business really makes need an edit at most, and never a repair."""

import pytest

HEADER = "id,day,region,units"


@pytest.fixture
def sales(story):
    columns = "columns:\n  id: text\n  day: date\n  region: text\n  units: integer\n"
    story.source("sales", columns + "key: [id]\nevent_time: day\nvolume: {by: [region]}")
    story.source("regions", "load: snapshot\ncolumns: {region: text, zone: text}\nkey: [region]")
    story.model(
        "gold.zones",
        "select day, zone, sum(units) as units from silver.sales left join silver.regions using (region) group by all",
        """
        grain: {key: [day, zone], aggregates: silver.sales, conserve: [units]}
        day: day
        lookups: {silver.regions: [region]}
        """,
    )
    story.deliver("regions/all.csv", "region,zone / north,home / south,abroad")
    story.deliver("sales/1.csv", f"{HEADER} / a,2025-06-01,north,1 / b,2025-06-02,south,2")
    assert story.run().troubles == []
    return story


def next_night(story, rows):
    story.deliver("sales/2.csv", rows, "2025-06-04T02:00")
    return story.run("2025-06-04T04:00")


def test_a_new_region_needs_nothing(sales):
    sales.deliver("regions/all.csv", "region,zone / north,home / south,abroad / west,far", "2025-06-04T01:00")

    night = next_night(sales, f"{HEADER} / c,2025-06-03,west,3")

    assert night.code == 0
    assert night["gold.zones"]["days_written"] == 1
    assert sales.rows("gold.zones", "zone") == [("abroad",), ("far",), ("home",)]


def test_a_renamed_category_rewrites_only_the_days_that_have_it(sales):
    sales.deliver("regions/all.csv", "region,zone / north,domestic / south,abroad", "2025-06-03T03:00")

    night = sales.run()

    assert (night.troubles, night["gold.zones"]["days_written"]) == ([], 1)
    assert sales.rows("gold.zones", "zone") == [("abroad",), ("domestic",)]


def test_a_new_source_column_warns_and_is_recovered_from_the_archive_once_it_is_declared(sales):
    night = next_night(sales, f"{HEADER},coupon / c,2025-06-03,north,3,JUNE")
    assert (night.code, night.check("bronze.sales", "schema")["outcome"]) == (0, "warn")
    (sales.folder / "landing/sales/2.csv").unlink()

    sales.edit("sources/sales.yaml", "key:", "  coupon: {type: text, optional: true}\nkey:")

    assert sales.run("2025-06-04T05:00").troubles == []
    assert sales.rows("silver.sales", "id, coupon") == [("a", None), ("b", None), ("c", "JUNE")]


def test_a_column_that_the_sender_renames_needs_one_line(sales):
    assert next_night(sales, "id,day,region,qty / c,2025-06-03,north,3").blocked_by("bronze.sales") == ["schema"]

    sales.edit("sources/sales.yaml", "units: integer", "units: {type: integer, from: [qty]}")

    assert sales.run("2025-06-04T05:00").troubles == []
    assert sales.rows("gold.zones", "units") == [(1,), (2,), (3,)]


def test_a_column_is_renamed_in_a_source_and_its_model_in_one_edit(sales):
    sales.edit("sources/sales.yaml", "units: integer", "qty: {type: integer, from: [units]}")
    sales.edit("models/gold/zones.sql", "sum(units) as units", "sum(qty) as qty, count(*) as lines")
    sales.edit("models/gold/zones.yaml", "[units]", "[qty]")

    assert sales.run().troubles == []
    assert sales.rows("gold.zones", "qty, lines") == [(1, 1), (2, 1)]


def test_removing_a_held_model_ends_its_incident(sales):
    sales.append("models/gold/zones.yaml", "checks: [{name: big, rule: units > 9}]")
    assert sales.run().status("gold.zones") == "held"
    for ending in ("sql", "yaml"):
        (sales.folder / f"models/gold/zones.{ending}").unlink()

    assert sales.run().troubles == []
    assert sales.dq("incidents", "--json").json == []
    assert "gold.zones" not in sales.dq("status").out
