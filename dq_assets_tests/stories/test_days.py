"""A model with a `day` builds only the days that changed, and ends as if it had been built whole."""

from datetime import date
from decimal import Decimal

import pytest

from dq_assets_tests.messages import mentions

HEADER = "id,day,sku,n"
LINES = "select s.id, s.day, s.n, p.category from silver.s as s left join silver.p as p using (sku)"
KEEPS = "grain: {key: [id], keeps: silver.s}\nday: day\n"
DAILY = "grain: {key: [day], aggregates: silver.s, conserve: [n]}\nday: day\n"


@pytest.fixture
def week(story):
    story.source("s", "columns: {id: text, day: date, sku: text, n: integer}\nkey: [id]\nevent_time: day")
    story.source("p", "load: snapshot\ncolumns: {sku: text, category: text}\nkey: [sku]")
    story.deliver("s/1.csv", " / ".join([HEADER, *(f"k{d},2025-05-2{d},{'AB'[d == 3]},{d}" for d in range(1, 8))]))
    story.deliver("p/p.csv", "sku,category / A,old / B,old")
    return story


@pytest.mark.parametrize(
    ("setting", "days", "renamed"),
    [("", 7, 1), ("lookups: {silver.p: [sku]}", 1, 1), ("history: keep", 0, 0)],
)
def test_what_a_change_to_another_input_rebuilds(week, setting, days, renamed):
    week.model("gold.g", LINES, KEEPS + setting)
    week.run()
    week.deliver("p/p.csv", "sku,category / A,old / B,new / C,unused")

    assert week.run()["gold.g"]["days_written"] == days
    assert week.query("select count(*) from gold.g where category = 'new'") == [(renamed,)]


def test_an_edit_rebuilds_every_day_but_a_reformatting_none(week):
    week.model("gold.g", LINES, KEEPS)
    week.run()

    week.edit("models/gold/g.sql", "select ", "-- lines\nSELECT\n    ")
    assert week.run().status("gold.g") == "unchanged"

    week.edit("models/gold/g.sql", "s.n,", "s.n * 2 as n,")
    assert week.run()["gold.g"]["days_written"] == 7


def test_kept_history_gets_null_in_a_new_column(week):
    week.model("gold.g", LINES, KEEPS + "history: keep")
    week.run()
    week.edit("models/gold/g.sql", "s.n,", "s.n, s.sku,")
    week.deliver("s/2.csv", f"{HEADER} / k8,2025-05-28,A,8")

    assert week.run().troubles == []
    assert week.query("select count(*), count(sku) from gold.g") == [(8, 1)]


def test_a_late_row_reaches_every_day_of_a_rolling_window(week):
    rolling = """
        select day, sum(n) as n,
            sum(sum(n)) over (order by day range between interval 2 day preceding and current row) as n3
        from silver.s group by day"""
    week.model("gold.g", rolling, DAILY + "days_back: 2")
    week.run()
    week.deliver("s/2.csv", f"{HEADER} / late,2025-05-24,A,100")

    assert week.run()["gold.g"]["days_written"] == 3
    assert [n3 for _, _, n3 in week.rows("gold.g")] == [1, 3, 6, 109, 112, 115, 18]


def test_an_aligned_input_is_read_by_day_too(week):
    week.source("costs", "columns: {day: date, cost: integer}\nkey: [day]\nevent_time: day")
    week.deliver("costs/1.csv", "day,cost / 2025-05-21,1 / 2025-05-22,1")
    query = "select day, sum(n) as n, max(cost) as cost from silver.s left join silver.costs using (day) group by day"
    week.model("gold.g", query, DAILY + "aligned: [silver.costs]")
    week.run()
    week.deliver("costs/2.csv", "day,cost / 2025-05-22,9")

    assert week.run()["gold.g"]["days_written"] == 1
    assert week.rows("gold.g")[1] == (date(2025, 5, 22), 2, 9)


def test_a_row_must_stay_on_the_day_of_its_input(week):
    week.model("gold.g", "select id, day + 1 as day from silver.s", KEEPS)
    code = "import pandas\ndef build(s):\n    return s.assign(day=s.day + pandas.Timedelta(days=1))"
    week.model("gold.p", code, f"inputs: {{s: silver.s}}\n{KEEPS}")

    night = week.run()

    assert night.blocked_by("gold.g") == night.blocked_by("gold.p") == ["row_count"]


def test_a_failed_build_holds_only_what_depends_on_it(week):
    week.model("silver.broken", "select id, day, cast(sku as integer) as sku from silver.s", KEEPS)
    week.model("gold.below", "select id from silver.broken", "grain: {key: [id], keeps: silver.broken}")
    week.model("gold.apart", LINES, KEEPS)

    night = week.run()

    assert [night.status(t) for t in ("silver.broken", "gold.below", "gold.apart")] == [
        "failed",
        "skipped",
        "published",
    ]
    assert list((week.folder / "warehouse/silver/broken").glob("*.parquet")) == []


def test_select_builds_a_table_and_what_it_needs(week):
    week.model("gold.g", "select day, sum(n) as n from silver.s group by day", DAILY)

    assert week.run("2025-06-03T04:00", "--select", "gold.g").published == ["bronze.s", "silver.s", "gold.g"]


PANDAS = """
def build(sales):
    print("building")
    sales["note"] = sales["sku"].where(sales["sku"] == "B")
    return sales.groupby("day").agg(n=("n", "sum"), third=("n", lambda n: n.sum() / 3), note=("note", "first"))
"""


def test_a_pandas_model_builds_by_day_and_keeps_its_types_on_a_night_of_nulls(week):
    week.model("gold.g", PANDAS, DAILY + "inputs: {sales: silver.s}")
    week.run()
    week.deliver("s/2.csv", f"{HEADER} / k8,2025-05-28,A,9")

    assert week.run()["gold.g"]["days_written"] == 1
    assert week.rows("gold.g")[2::5] == [(date(2025, 5, 23), 3, 1.0, "B"), (date(2025, 5, 28), 9, 3.0, None)]


def test_an_error_in_a_pandas_model_gives_its_line(week):
    week.model("gold.g", PANDAS.replace('"day"', '"dya"'), DAILY + "inputs: {sales: silver.s}")

    assert "models/gold/g.py, line 4: KeyError: 'dya'" in week.run()["gold.g"]["message"]


def test_columns_pin_the_output(week):
    pinned = 'inputs: {sales: silver.s}\ncolumns: {day: date, n: integer, third: "decimal(9,2)", note: text}'
    week.model("gold.g", PANDAS, DAILY + pinned)
    week.run()
    assert week.rows("gold.g", "third")[0] == (Decimal("0.33"),)

    week.edit("models/gold/g.py", '("n", "sum")', '("n", "mean")')
    assert mentions(week.run()["gold.g"]["message"], "`columns`", "n as integer", "DOUBLE")


def test_a_column_may_have_a_name_that_duckdb_gives_to_files(story):
    story.source("scans", "columns: {id: integer, day: date, file_index: integer}\nkey: [id]\nevent_time: day")
    story.deliver("scans/1.csv", "id,day,file_index / 1,2025-06-01,7 / 2,2025-06-02,9")
    assert story.run().troubles == []
    assert story.rows("silver.scans", "id, file_index") == [(1, 7), (2, 9)]
