import shutil

import pytest

from dq_assets_tests.history.books import SALES

JULY = "2025-07-02T04:00"
TABLES = "silver.sales", "gold.daily", "gold.monthly"


@pytest.fixture
def books(story):
    story.source("sales", SALES + "\nvolume: {on_fail: report}")
    story.model(
        "gold.daily",
        "select day, sum(net) as net, sum(net / 3) as third from silver.sales group by day",
        "grain: {key: [day], aggregates: silver.sales}\nday: day",
    )
    story.model(
        "gold.monthly",
        "select date_trunc('month', day)::date as month, sum(net) as net from silver.sales group by 1",
        "grain: {key: [month], aggregates: silver.sales}",
    )
    story.deliver("sales/1.csv", "id,day,net / a,2025-05-12,100 / b,2025-05-30,100 / c,2025-06-10,7")
    assert story.run("2025-06-11T04:00").troubles == []
    return story


def close(story, table, through="2025-05-31", *flags):
    return story.dq("close", table, "--through", through, "--reason", "May is booked", "--who", "finance", *flags)


def correct(story, rows, name="2"):
    story.deliver(f"sales/{name}.csv", f"id,day,net / {rows}", "2025-07-02T02:00")
    return story.run(JULY)


@pytest.mark.parametrize("table", TABLES)
def test_a_correction_to_a_closed_month_is_held_until_it_is_restated(books, table):
    assert close(books, table).code == 0
    held = correct(books, "a,2025-05-12,9000")
    assert held.blocked_by(table) == ["closed"]
    assert "May 2025" in held[table]["message"]
    assert "net from 200 to 9,100" in held[table]["message"]
    assert books.query(f"select sum(net) from {table}") == [(207,)]
    assert books.query("select table_name from dq_incidents where resolved_at is null") == [(table,)]

    books.dq("release", table, "--reason", "a late invoice", "--who", "finance", "--now", "2025-07-02T05:00")
    assert books.run("2025-07-02T05:10").troubles == []
    assert books.query(f"select sum(net) from {table}") == [(9107,)]
    assert books.query("select count(*) from dq_incidents where resolved_at is null") == [(0,)]
    [restatement] = books.dq("report", "--json", "--now", "2025-07-02T06:00").json["restatements"]
    assert (restatement["table"], restatement["who"]) == (table, "finance")
    assert "from 200 to 9,100" in restatement["summary"]
    assert "Restatements:" in books.dq("report", "--now", "2025-07-02T06:00").out

    assert correct(books, "a,2025-05-12,100", "3").blocked_by(table) == ["closed"]


def test_open_days_new_columns_and_rebuilds_pass(books):
    for table in TABLES:
        close(books, table)
    quiet = correct(books, "c,2025-06-10,70 / a,2025-05-12,100")
    assert quiet.troubles == []
    assert [quiet.check(table, "closed")["outcome"] for table in TABLES] == ["pass"] * 3
    books.edit("models/gold/daily.sql", "sum(net) as net", "sum(net)::decimal(20, 2) as net, count(*) as n")
    assert books.run(JULY).troubles == []
    assert books.run(JULY, "--full-refresh").troubles == []


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("d,2025-05-20,5", "rows from 2 to 3"),
        ("a,2025-06-10,100", "net from 200 to 100"),
        ("a,2025-05-13,100", "the same totals"),
    ],
)
def test_a_row_that_comes_leaves_or_moves(books, rows, said):
    close(books, "silver.sales")
    assert said in correct(books, rows).check("silver.sales", "closed")["message"]


def test_a_release_accepts_only_the_change_that_was_shown(books):
    close(books, "gold.daily")
    correct(books, "a,2025-05-12,9000")
    books.dq("release", "gold.daily", "--reason", "a late invoice")
    assert correct(books, "a,2025-05-12,9001", "3").blocked_by("gold.daily") == ["closed"]


def test_an_edit_a_rejection_and_lost_files_do_not_get_round_it(books):
    close(books, "gold.daily")
    books.run(JULY)
    books.edit("models/gold/daily.sql", "as third", "as share")
    assert "third" in books.run(JULY).check("gold.daily", "closed")["message"]
    books.edit("models/gold/daily.sql", "as share", "as third")

    correct(books, "a,2025-05-12,9000")
    shutil.rmtree(books.folder / "warehouse/gold/daily")
    assert "net from 200 to 9,100" in books.run(JULY).check("gold.daily", "closed")["message"]
    books.dq("release", "gold.daily", "--reason", "a late invoice")
    assert books.run(JULY).status("gold.daily") == "published"

    books.dq("reject", "landing/sales/2.csv", "--reason", "a test file")
    assert books.run(JULY).blocked_by("gold.daily") == ["closed"]


def test_a_rollback_of_closed_days_is_a_restatement(books):
    correct(books, "a,2025-05-12,9000")
    close(books, "gold.daily")
    books.dq("rollback", "gold.daily", "--reason", "wrong", "--now", "2025-07-02T05:00")
    assert len(books.dq("report", "--json", "--now", "2025-07-02T06:00").json["restatements"]) == 1


def test_a_dry_run_closes_nothing_and_an_earlier_day_reopens(books):
    planned = close(books, "gold.daily", "2025-05-31", "--dry-run", "--json").json
    assert planned["decisions"][0]["kind"] == "close"
    assert correct(books, "a,2025-05-12,1").troubles == []
    close(books, "gold.daily")
    assert close(books, "gold.daily", "2025-05-31", "--json").json["decisions"] == []
    assert correct(books, "b,2025-05-30,2", "3").status("gold.daily") == "held"
    assert "reopening" in close(books, "gold.daily", "2025-05-29").out
    assert books.run(JULY).troubles == []


def test_a_check_of_the_teams_own_may_be_called_closed(books):
    books.append("models/gold/daily.yaml", "checks: [{name: closed, rule: net > 0}]")
    close(books, "gold.daily")
    assert correct(books, "a,2025-05-12,9000").blocked_by("gold.daily") == ["closed days"]


def test_what_cannot_be_closed(books):
    books.model("gold.total", "select sum(net) as net from silver.sales", "grain: {key: [], aggregates: silver.sales}")
    assert "never been published" in close(books, "gold.total").err
    books.run("2025-06-11T04:00")
    assert "no days" in close(books, "gold.total").err
    assert "silver.sales" in close(books, "bronze.sales").err
    assert "2025-06-10" in close(books, "gold.daily", "2025-06-30").err


def test_a_table_of_months_is_closed_by_whole_months(books):
    assert "each month" in close(books, "gold.monthly", "2025-06-05").err


def test_it_stays_closed_when_its_day_is_renamed(books):
    close(books, "gold.daily")
    books.edit("models/gold/daily.sql", "select day,", "select day as booked,")
    books.write("models/gold/daily.yaml", "grain: {key: [booked], aggregates: silver.sales}\nday: booked")
    assert books.run(JULY).blocked_by("gold.daily") == ["closed"]
    books.dq("release", "gold.daily", "--reason", "renamed")
    books.edit("models/gold/daily.sql", ", sum(net / 3) as third", "")
    assert "third" in books.run(JULY)["gold.daily"]["message"]
    books.dq("release", "gold.daily", "--reason", "unused")
    assert books.run(JULY).code == 0
    assert correct(books, "a,2025-05-12,9000").blocked_by("gold.daily") == ["closed"]


def test_a_rollback_upstream_waits_for_a_release(books):
    correct(books, "a,2025-05-12,9000")
    close(books, "gold.daily")
    assert books.dq("rollback", "silver.sales", "--reason", "wrong", "--now", "2025-07-02T05:00").code == 1
    assert "restatement" in books.dq("release", "gold.daily", "--reason", "it was wrong").out
    books.run("2025-07-02T06:00")
    assert books.query("select sum(net) from gold.daily") == [(207,)]
    assert books.query("select check_name from dq_incidents where resolved_at is null") == [("rollback",)]


def test_files_that_are_lost_before_it_has_seen_them(books):
    close(books, "gold.daily")
    shutil.rmtree(books.folder / "warehouse/gold/daily")
    assert "closed" in correct(books, "a,2025-05-12,9000").blocked_by("gold.daily")
