"""The clock is an input: SQL reads the one that `--now` sets, and what reads it follows as it moves."""

from datetime import date

import pytest

COLUMNS = "columns: {id: text, day: date, due: timestamp}\nkey: [id]\nevent_time: day\n"
ROWS = "id,day,due / a,2025-06-01,2025-06-01 09:00 / b,2025-06-02,2025-06-03 12:00 / c,2025-06-02,2025-06-05 12:00"


@pytest.fixture
def bills(story):
    story.source("s", COLUMNS)
    story.deliver("s/1.csv", ROWS)
    return story


def ids(story, table):
    return "".join(row for (row,) in story.rows(table, "id"))


def test_every_function_of_the_clock_gives_now_in_the_projects_zone(bills):
    dates = ["business_day() + 1", "current_date", "today()", "date '2025-06-01' + age(date '2025-06-01')"]
    times = ["now()", "current_timestamp", "localtimestamp", "transaction_timestamp()", "ago(interval 0 day)"]
    times += ["get_current_timestamp()", "today() + localtime", "today() + cast(current_time as time)"]
    shown = [f"cast({d} as date)::text" for d in dates] + [f"strftime({t}, '%m-%d %H:%M')" for t in times]
    bills.model("gold.g", f"select 1 as id, [{', '.join(shown)}] as said", "grain: {key: [id]}")

    assert bills.run("2025-06-03T23:30").troubles == []
    assert bills.rows("gold.g", "said") == [(["2025-06-03"] * 4 + ["06-03 23:30"] * 8,)]


@pytest.mark.parametrize("settings", ["", "day: day"])
def test_a_row_leaves_a_model_when_its_time_is_up(bills, settings):
    grain = "grain: {key: [id], keeps: silver.s, where: due > now()}\n"
    bills.model("gold.g", "select id, day from silver.s where due > now()", grain + settings)
    bills.run()
    assert ids(bills, "gold.g") == "bc"

    assert bills.run("2025-06-03T11:00").status("gold.g") == "unchanged"
    assert bills.run("2025-06-03T13:00").status("gold.g") == "published"
    assert ids(bills, "gold.g") == "c"


def test_a_quarantined_row_comes_back_when_it_is_due(bills):
    bills.append("sources/s.yaml", "checks: [{name: due, rule: due <= now(), on_fail: quarantine, tolerate: 100%}]")
    bills.model("gold.g", "select id, day from silver.s", "grain: {key: [id], keeps: silver.s}\nday: day")
    bills.run()
    assert (ids(bills, "gold.g"), ids(bills, "quarantine.s")) == ("a", "bc")

    night = bills.run("2025-06-03T13:00")

    assert night["silver.s"]["days_written"] == 1
    assert (ids(bills, "gold.g"), ids(bills, "quarantine.s")) == ("ab", "c")


@pytest.mark.parametrize(
    "check",
    [
        "rule: \"id <> 'c' or due::date > business_day()\"",
        "rule: \"id <> 'c'\", where: due::date <= business_day()",
        "sql: \"from silver.s where id = 'c' and due::date <= business_day()\"",
    ],
)
def test_a_check_judges_served_rows_again_as_the_day_moves(bills, check):
    bills.append("sources/s.yaml", f"checks: [{{name: in_time, {check}}}]")
    assert bills.run().status("silver.s") == "published"
    assert bills.run("2025-06-05T04:00").blocked_by("silver.s") == []

    night = bills.run("2025-06-06T04:00")

    assert (night.blocked_by("silver.s"), night["silver.s"]["suspect"]) == (["in_time"], True)


def test_deleted_when_follows_the_clock_both_ways(bills):
    bills.append("sources/s.yaml", "deleted_when: due between now() - interval 1 day and now()")
    bills.run()
    assert ids(bills, "silver.s") == "abc"
    bills.run("2025-06-03T13:00")
    assert ids(bills, "silver.s") == "ac"
    bills.run("2025-06-04T13:00")
    assert ids(bills, "silver.s") == "abc"


def test_a_model_that_reads_the_date_is_left_alone_until_midnight(bills):
    bills.model("gold.g", "select id, business_day() as seen, random() as r from silver.s", "grain: {key: [id]}")
    bills.run()

    assert bills.run("2025-06-03T23:59").status("gold.g") == "unchanged"
    assert bills.run("2025-06-04T00:00").status("gold.g") == "published"
    assert set(bills.rows("gold.g", "seen")) == {(date(2025, 6, 3),)}
