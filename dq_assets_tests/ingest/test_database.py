"""Database sources, on SQLite, which needs no server."""

import sqlite3
from contextlib import closing

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.story import Story

DAILY = 'event_time: day\narrives: {by: "0 3 * * *"}'


class Ledger(Story):
    def __init__(self, folder):
        super().__init__(folder)
        self.sql("create table sales (id text, day text, units, updated_at text, serial integer)")
        self.pulls()

    def pulls(self, how="table: sales, cursor: updated_at, lookback: 3d", more="", load="key: [id]"):
        columns = "columns: {id: text, day: date, units: integer, updated_at: timestamp, serial: integer}"
        self.write("sources/sales.yaml", f"database: {{url: 'sqlite:///erp.db', {how}}}\n{columns}\n{load}\n{more}")

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.folder / "erp.db")) as db, db:
            db.execute(statement, parameters)

    def sell(self, id_, units=1, day="2025-06-02", updated_at="", serial=None):
        at = f"{day} 12:00:00" if updated_at == "" else updated_at
        self.sql("insert into sales values (?, ?, ?, ?, ?)", id_, day, units, at, serial)

    def correct(self, id_, units):
        self.sql("update sales set units = ? where id = ?", units, id_)

    @property
    def units(self):
        return self.rows("silver.sales", "id, units")

    def troubles_at(self, now):
        self.dq("monitor", "--now", now)
        return [incident["check"] for incident in self.dq("incidents", "--json", "--now", now).json]


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


def test_a_pull_brings_only_what_no_earlier_one_did(ledger):
    ledger.sell("old", day="2025-01-01")
    ledger.sell("a")
    ledger.run()
    assert ledger.run().published == []

    for hour, units in ((5, 2), (6, 1), (7, 2)):
        ledger.correct("a", units)
        ledger.run(f"2025-06-03T0{hour}:00")
        assert ledger.units == [("a", units), ("old", 1)]
    assert len(ledger.rows("bronze.sales")) == 5


def test_a_change_behind_the_lookback_waits_for_a_full_refresh(ledger):
    ledger.sell("old", day="2025-01-01")
    ledger.sell("a")
    ledger.run()
    ledger.correct("old", 7)

    assert ledger.run().published == []
    ledger.run("2025-06-03T04:00", "--full-refresh")
    assert ledger.units == [("a", 1), ("old", 7)] and len(ledger.rows("bronze.sales")) == 3


def test_a_cursor_that_is_null_or_in_the_future_hides_no_row(ledger):
    ledger.sell("a")
    ledger.sell("future", updated_at="2099-01-01 00:00:00")
    ledger.run()
    ledger.sell("b", day="2025-06-03")
    ledger.sell("unstamped", updated_at=None)

    ledger.run("2025-06-04T04:00")

    assert [id_ for id_, _ in ledger.units] == ["a", "b", "future", "unstamped"]
    assert ledger.run("2025-06-04T05:00").published == []


def test_appended_rows_come_once_each_even_when_they_are_alike(ledger):
    ledger.pulls("query: \"select * from sales where id <> 'x:y' -- all\", cursor: serial", load="load: append")
    for id_, serial in (("a", 1), ("b", 2), ("x:y", 2)):
        ledger.sell(id_, serial=serial)
    ledger.run()
    for id_, serial in (("b", 2), ("c", 3), ("d", 4)):
        ledger.sell(id_, serial=serial)

    assert ledger.run().troubles == []
    assert ledger.run().published == []
    assert [id_ for id_, _ in ledger.units] == ["a", "b", "b", "c", "d"]


def test_a_snapshot_follows_deletions_and_can_go_back(ledger):
    ledger.pulls("table: sales", load="load: snapshot\nkey: [id]")
    ledger.sell("a")
    ledger.run()
    ledger.sell("b")
    assert ledger.run().published and not ledger.run().published

    ledger.sql("delete from sales where id = 'b'")
    ledger.run()

    assert ledger.units == [("a", 1)]


@pytest.mark.parametrize(("id_", "units", "held"), [("bad", 1.5, "bronze.sales"), (None, 1, "silver.sales")])
def test_a_faulty_pull_holds_until_the_database_is_mended(ledger, id_, units, held):
    ledger.sell("a", day="2025-05-01")
    ledger.run()
    ledger.sell("b", day="2025-05-10")
    ledger.sell(id_, units)

    for night in (ledger.run(), ledger.run()):
        assert night.status(held) == "held"
        assert mentions(night[held]["message"], "database", "dq reject pull:sales/000002.parquet")
    ledger.sql("update sales set id = 'c', units = 3 where day = '2025-06-02'")

    assert ledger.run().code == 0
    assert ledger.units == [("a", 1), ("b", 1), ("c", 3)] and len(ledger.rows("bronze.sales")) == 3


def test_rejected_rows_stay_out_until_they_change(ledger):
    ledger.sell("a")
    ledger.run()
    ledger.sell("wrong", 999)
    ledger.sell("right")
    ledger.run()
    reject = "reject", "pull:sales/000002.parquet", "--reason", "a bad batch"

    assert ledger.dq(*reject).code == 0
    ledger.run()
    assert ledger.units == [("a", 1)]
    ledger.correct("wrong", 9)
    ledger.run()
    assert ledger.units == [("a", 1), ("wrong", 9)]
    ledger.dq(*reject, "--undo")
    ledger.run()
    assert ledger.units == [("a", 1), ("right", 1), ("wrong", 9)]


def test_a_pull_with_nothing_new_meets_the_deadline_for_rows_that_came_earlier(ledger):
    ledger.pulls(more=DAILY)
    ledger.sell("a")
    ledger.run()
    ledger.sell("b", day="2025-06-03")
    assert ledger.run("2025-06-03T23:00")["silver.sales"]["through"] == "2025-06-02"

    assert ledger.troubles_at("2025-06-04T03:50") == []
    night = ledger.run("2025-06-04T04:00")

    assert night.troubles == [] and night["silver.sales"]["through"] == "2025-06-03"


def test_a_database_that_lacks_the_day_is_late(ledger):
    ledger.pulls(more=DAILY)
    ledger.sell("a")
    ledger.run()

    assert ledger.run("2025-06-04T03:05").status("bronze.sales") == "waiting"
    assert ledger.troubles_at("2025-06-04T03:50") == ["arrival"]
    ledger.sell("b", day="2025-06-03")
    night = ledger.run("2025-06-04T04:00")
    assert night.code == 0 and night.check("bronze.sales", "arrival")["outcome"] == "warn"


def test_the_sensor_asks_for_a_pull_at_the_deadline_and_again_while_it_is_unmet(ledger, monkeypatch):
    from dq_assets_tests.orchestration.location import Location

    def asks(now):
        monkeypatch.setenv("DQ_NOW", now)
        location.cursors.clear()
        return bool(location.tick().run_requests)

    ledger.pulls(more=DAILY)
    ledger.sell("a")
    ledger.run()
    location = Location(ledger)

    assert [asks("2025-06-04T02:59"), asks("2025-06-04T03:00")] == [False, True]
    ledger.run("2025-06-04T03:00")
    assert [asks("2025-06-04T03:05"), asks("2025-06-04T03:10")] == [False, True]


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("table: nowhere", "no such table"),
        ("table: sales, cursor: updated", "Did you mean `updated_at`?"),
        ("table: sales, cursor: id", "no number, date or timestamp"),
        ("table: sales, cursor: serial, lookback: 1d", "`lookback` is for dates"),
    ],
)
def test_a_pull_that_cannot_be_made_fails_its_table(ledger, how, said):
    ledger.pulls(how)
    ledger.sell("a", serial=1)

    result = ledger.run()["bronze.sales"]

    assert result["status"] == "failed" and said in result["message"]


@pytest.mark.parametrize(
    ("how", "more", "said"),
    [
        ("cursor: id", "", "either `table` or `query`"),
        ("table: sales, lookback: 1d", "", "needs a `cursor`"),
        ("table: sales", "files: landing/*", "`files` is not for"),
        ("table: sales, cursor: serial", "load: snapshot", "takes no `cursor`"),
    ],
)
def test_settings_that_do_not_fit_are_refused(ledger, how, more, said):
    ledger.pulls(how, more)

    output = ledger.dq("validate")

    assert output.code == 2 and said in output.err


def test_a_row_that_commits_behind_a_numeric_cursor_is_found(ledger):
    ledger.settings("verify: {every: never}")  # The cursor alone must find it.
    ledger.pulls("table: sales, cursor: serial")
    for day, sold in enumerate([(1, 3), (2, 6), (5,)], 3):
        for serial in sold:
            ledger.sell(f"s{serial}", serial=serial)
        ledger.run(f"2025-06-0{day}T04:00")
    assert ledger.rows("silver.sales", "serial") == [(1,), (2,), (3,), (5,), (6,)]

    ledger.correct("s1", 9)
    assert ledger.run("2025-06-06T04:00").published == []


def test_a_cursor_value_that_stands_for_null_is_null(ledger):
    ledger.pulls(more='null_values: ["0000-00-00 00:00:00"]')
    ledger.sell("a")
    ledger.sell("never updated", updated_at="0000-00-00 00:00:00")
    assert ledger.run().troubles == []

    ledger.sell("b")

    assert ledger.run("2025-06-03T05:00").troubles == []
    assert ledger.rows("silver.sales", "id, updated_at is null") == [
        ("a", False),
        ("b", False),
        ("never updated", True),
    ]
