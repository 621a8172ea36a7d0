"""`dq status`, the report and the logs say that all is well only when it is."""

import shutil

import pytest

from dq_assets_tests.sales import Sales
from dq_assets_tests.shop import day

NOW = "--now", f"{day(1)}T06:00"


@pytest.fixture
def sales(story):
    sales = Sales(story)
    model = "select _day as day, sum(net) as net from silver.sales group by 1"
    story.model("gold.daily", model, "grain: {key: [day], aggregates: silver.sales}\nday: day")
    assert sales.history(3).troubles == []
    return sales


def page(story):
    story.dq("report", "--html", story.folder / "report.html", *NOW)
    return (story.folder / "report.html").read_text()


def test_status_fails_while_a_blocking_incident_is_open(story, sales):
    assert story.dq("status", "--json").json["ok"]
    story.dq("monitor", "--now", f"{day(10)}T06:00")

    status = story.dq("status", "--json")

    assert (status.code, status.json["incidents"][0]["check"]) == (1, "arrival")
    assert "INC-1" in status.json["problems"][0]


@pytest.mark.parametrize("lost", ["gold/daily", "gold/daily/_delta_log", "silver/sales", "bronze/sales"])
def test_a_deleted_table_is_an_incident_and_is_built_again(story, sales, lost):
    table = ".".join(lost.split("/")[:2])
    before = story.rows(table)
    shutil.rmtree(story.folder / "warehouse" / lost)
    (story.folder / "warehouse/catalog.duckdb").unlink()

    assert story.dq("status").code == story.dq("monitor", *NOW).code == 1
    assert ("in doubt" in page(story)) == (table == "gold.daily")

    assert sales.run(0, "06:10").status(table) == "published"
    assert story.rows(table) == before
    assert sales.run(0, "06:20").troubles == []
    assert (story.dq("status").code, story.rows("dq_incidents", "distinct state")) == (0, [("resolved",)])


def test_a_run_that_finds_a_table_deleted_tells_its_owner(story, sales):
    shutil.rmtree(story.folder / "warehouse/gold/daily")

    sales.run(0, "06:10")

    assert story.rows("dq_incidents", "table_name, check_name") == [("gold.daily", "storage")]


def test_the_report_says_what_was_accepted_how_large_it_is_and_by_whom(story, sales):
    story.source("ledger", "columns: {day: date, net: integer}\nkey: [day]")
    story.deliver("ledger/1.csv", f"day,net / {day(-2)},1000 / {day(-1)},1000 / {day(0)},653")
    story.append(
        "models/gold/daily.yaml", "checks: [{name: tie, reconcile: {with: silver.ledger, by: day, measure: net}}]"
    )
    assert sales.run(0, "05:00").blocked_by("gold.daily") == ["tie"]
    story.dq("release", "gold.daily", "--reason", "ledger is late", "--who", "controller", "--now", f"{day(1)}T05:05")
    sales.run(0, "05:10")

    verdict = page(story).partition('class="verdict')[2].partition("</section>")[0]

    assert "controller" in verdict and "53.1%" in verdict and "passed their checks" not in verdict
    assert "1 failure (1 accepted)" in story.dq("report", *NOW).out


def test_a_rejection_puts_the_day_in_doubt_before_any_run(story, sales):
    assert "are ready" in page(story) and "in doubt" not in page(story)

    story.dq("reject", f"landing/sales/{day(0)}.csv", "--reason", "a test export", *NOW)

    assert "in doubt" in page(story)
    assert story.dq("status").code == 1


def test_a_warning_ends_when_its_rows_are_corrected(story, sales):
    story.append("sources/sales.yaml", "checks: [{name: few, rule: units < 5, on_fail: warn}]")
    sales.night(1, sales.rows(1, units=9))
    assert sales.night(2).check("silver.sales", "few")["outcome"] == "warn"

    sales.deliver(1, at="23:00")

    assert sales.run(2, "05:00").troubles == []
    assert story.rows("dq_incidents", "id, state") == [("INC-1", "resolved")]


def test_a_drill_of_a_healthy_warehouse_speaks_of_no_backup(story, sales, caplog):
    sales.night(1)

    story.dq("drill", "--now", f"{day(2)}T06:00")

    assert "backup" not in caplog.text
