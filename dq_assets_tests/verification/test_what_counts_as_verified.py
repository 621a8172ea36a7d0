"""What could not be compared is not verified, and a cursor that missed rows is not used again."""

import shutil
from pathlib import Path

import duckdb
import pytest

from dq_assets_tests.databases.conftest import duck, postgres, postgres_server  # noqa: F401
from dq_assets_tests.databases.test_publishing import BI, assert_equal_to_gold, bi, next_file, sales  # noqa: F401
from dq_assets_tests.ingest.test_database import ledger  # noqa: F401
from dq_assets_tests.story import Story
from dq_assets_tests.verification.small_shop import differing, unresolved, verify
from dq_assets_tests.verification.test_damage_and_more import NEXT, Books

# ruff: noqa: F811 (the fixtures are imported)
pytestmark = pytest.mark.slow

COPY = 'connections: {mart: {url: "duckdb:///mart.duckdb"}}'


def outcome(output, table):
    return next(one["outcome"] for one in output.json["tables"] if one["table"] == table)


def verified_at(story, table):
    tables = story.dq("status", "--json", "--now", "2025-06-04T13:00").json["tables"]
    return next(one["verified_at"] for one in tables if one["table"] == table)


@pytest.mark.parametrize("has_run_since", [False, True])
def test_a_copy_that_is_cut_short_is_not_verified(story, duck, has_run_since):
    sales(story)
    story.run()
    file = Path(duck.url.removeprefix("duckdb:///"))
    file.write_bytes(file.read_bytes()[:20_000])
    if has_run_since:
        assert story.run(NEXT).status(BI) == "failed"

    assert verify(story).code == 1
    assert verify(story, "--repair").code == 1

    file.unlink()
    assert verify(story, "--repair").code == 0
    assert_equal_to_gold(story, duck)


@pytest.mark.parametrize(
    "edit",
    [
        "delete from analytics.dq_tables",
        "drop table analytics.dq_tables",
        "update analytics.dq_tables set through = '2030-01-01'",
        "update analytics.dq_tables set status = 'held'",
        "insert into analytics.dq_tables select * from analytics.dq_tables",
    ],
)
def test_what_a_copy_says_of_its_tables_is_verified(story, bi, edit):
    sales(story)
    story.run()
    assert verify(story, now="2025-06-03T12:00").code == 0
    bi.do(edit)

    assert list(differing(verify(story, now="2025-06-03T12:00"))) == [BI]

    assert verify(story, "--repair", now="2025-06-03T12:00").code == 0
    assert verify(story, now="2025-06-03T12:00").code == 0


def test_a_copy_that_a_run_left_out_is_no_difference(story, duck):
    sales(story)
    story.run()
    story.run(next_file(story, 4, "3,2025-06-03,30"), "--select", "gold.daily")

    assert verify(story).code == 0


def test_a_model_that_was_edited_is_not_verified_until_it_is_built(tmp_path):
    books = Books(tmp_path)
    before = verified_at(books, "gold.lines")
    books.edit("models/gold/lines.sql", "who", "upper(who) as who")

    output = verify(books)

    assert (output.code, outcome(output, "gold.lines"), outcome(output, "silver.orders")) == (1, "skip", "pass")
    assert verified_at(books, "gold.lines") == before
    books.run(NEXT)
    assert verify(books).code == 0


def test_a_watched_table_is_not_verified_while_it_fails(tmp_path):
    def set_units(units):
        with duckdb.connect(tmp_path / "mart.duckdb") as db:
            db.execute(f"update t set units = {units} where id = 50")

    story, noon = Story(tmp_path, COPY), "2025-06-03T12:00"
    watched = "connection: mart\ntable: main.t\nkey: [id]\nevent_time: day\nchecks: [{name: sold, rule: units > 0}]"
    story.write("watched/t.yaml", watched)
    with duckdb.connect(tmp_path / "mart.duckdb") as db:
        db.execute("create table t as select i id, date '2025-06-02' - i::int // 3 as day, 1 units from range(60) r(i)")
    story.run()
    set_units(-1)

    assert [verify(story, *flags, now=noon).code for flags in (["--repair"], ["--repair"], [])] == [1, 1, 1]

    set_units(1)
    assert verify(story, "--repair", now=noon).code == 0
    assert unresolved(story) == []
    story.edit("watched/t.yaml", "units > 0", "units > 5")
    assert verify(story, now=noon).code == 1


def with_a_cursor_that_missed_a_row(ledger, load):
    ledger.pulls(load=load)
    ledger.sell("a")
    ledger.run()
    ledger.sell("b", day="2025-01-01")
    assert ledger.run(NEXT).code == 0
    assert ledger.units == [("a", 1), ("b", 1)]


@pytest.mark.parametrize("load", ["key: [id]", "key: [id]\nload: append", "load: append"])
def test_a_cursor_that_missed_a_row_is_not_used_until_it_is_edited(ledger, load):
    with_a_cursor_that_missed_a_row(ledger, load)
    ledger.sell("c", day="2025-01-02")
    assert ledger.run("2025-06-04T05:00").code == 0
    assert ledger.units == [("a", 1), ("b", 1), ("c", 1)]

    ledger.edit("sources/sales.yaml", "lookback: ", "lookback: 1")
    ledger.sell("d", day="2025-01-03")
    ledger.run("2025-06-04T06:00")
    assert len(ledger.units) == 3


@pytest.mark.parametrize("load", ["key: [id]\nload: append", "load: append"])
def test_an_edit_does_not_count_twice_once_the_cursor_is_given_up(ledger, load):
    with_a_cursor_that_missed_a_row(ledger, load)
    ledger.correct("b", 7)
    ledger.sell("c", day="2025-06-03")

    assert ledger.run("2025-06-05T04:00").code == 1

    assert ledger.units == [("a", 1), ("b", 1), ("c", 1)]
    assert ("bronze.sales", "verify", "block") in unresolved(ledger)


def test_a_warehouse_that_is_gone_is_not_verified(tmp_path):
    books = Books(tmp_path)
    shutil.rmtree(tmp_path / "warehouse")

    assert verify(books).code == 1
