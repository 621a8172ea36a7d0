"""`dq run --dry-run` says what a run would build, which days and why, and changes nothing."""

import pytest

from dq_assets_tests.messages import mentions

NOW = "2025-06-04T04:00"
MODEL = "select day, sum(units) as units from silver.sales group by 1"


def files_of(story):
    return {file: file.read_bytes() for file in story.folder.rglob("*") if file.is_file()}


def planned(story, *flags):
    before = files_of(story)
    tables = story.dq("run", "--dry-run", "--json", "--now", NOW, *flags).json["tables"]
    assert files_of(story) == before
    return {table.pop("table"): table for table in tables}


def actions(plan):
    return [table["action"] for table in plan.values()]


@pytest.fixture
def sales(story):
    story.source("sales", "columns: {id: text, day: date, units: integer}\nkey: [id]\nevent_time: day")
    story.model("gold.daily", MODEL, "grain: {key: [day], aggregates: silver.sales}\nday: day")
    story.model("gold.total", "select sum(units) as units from gold.daily", "grain: {key: [units]}")
    story.deliver("sales/1.csv", "id,day,units / a,2025-06-01,1 / b,2025-06-02,2")
    return story


def test_a_first_run_would_build_everything_and_the_next_nothing(sales):
    assert actions(planned(sales)) == ["read", "build whole", "build whole", "build whole"]
    assert not (sales.folder / "warehouse").exists()

    sales.run()

    assert actions(planned(sales)) == ["check"] * 4
    assert actions(planned(sales, "--full-refresh", "--select", "silver.sales")) == ["read", "build whole"]


def test_a_new_file_is_named_and_its_days_are_left_to_its_rows(sales):
    sales.run()
    sales.deliver("sales/2.csv", "id,day,units / c,2025-06-03,4", "2025-06-04T02:00")

    plan = planned(sales)

    assert actions(plan) == ["read", "build days", "build days", "build whole"]
    assert "landing/sales/2.csv" in plan["bronze.sales"]["reasons"][0]
    assert (plan["gold.daily"]["days"], plan["gold.daily"]["more_days"]) == ([], True)
    assert sales.run(NOW).published == list(plan)


def test_the_days_are_those_that_the_run_then_writes(sales):
    sales.run()
    sales.deliver("sales/2.csv", "id,day,units / c,2025-06-03,4 / d,2025-06-02,1", "2025-06-04T02:00")
    sales.run(NOW, "--select", "bronze.sales")

    plan = planned(sales)

    assert plan["silver.sales"]["days"] == plan["gold.daily"]["days"] == ["2025-06-02", "2025-06-03"]
    assert mentions(sales.dq("run", "--dry-run").out, "gold.daily", "2025-06-03, 2025-06-02", "silver.sales")
    assert sales.run(NOW)["gold.daily"]["days_written"] == 2


def test_an_edit_a_rename_a_rejection_and_a_rollback(sales):
    sales.run()
    sales.deliver("sales/2.csv", "id,day,units / c,2025-06-03,4", "2025-06-04T02:00")
    sales.run(NOW)

    sales.edit("models/gold/daily.sql", "sum(units)", "sum(units * 2)")
    assert actions(planned(sales)) == ["check", "check", "build whole", "build whole"]
    sales.edit("models/gold/daily.sql", " * 2", "")

    for file in (sales.folder / "models/gold").glob("total.*"):
        file.rename(file.with_stem("overall"))
    sales.append("models/gold/overall.yaml", "was: total")
    assert actions(planned(sales)) == ["check"] * 4

    sales.dq("reject", "2.csv", "--reason", "wrong")
    assert actions(planned(sales)) == ["read", "build whole", "build days", "build whole"]

    sales.dq("rollback", "silver.sales", "--reason", "wrong", "--now", NOW)
    assert actions(planned(sales))[1:] == ["hold", "skip", "skip"]
