"""Damage that meets something else: a close, kept history, a rename, an erasure, or more damage."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from deltalake import DeltaTable

from dq_assets.app.commands import run as run_command
from dq_assets.verification.session import Session
from dq_assets_tests.story import Story
from dq_assets_tests.verification.small_shop import SmallShop, unresolved, verify

pytestmark = pytest.mark.slow

NEXT, LATER = "2025-06-04T04:00", "2025-06-05T04:00"
ROWS = [("a", "2025-05-30", "ann", 10), ("b", "2025-06-01", "Xqzw", 20), ("c", "2025-06-02", "cy", 30)]


class Books(Story):
    files = SmallShop.files

    def __init__(self, folder, more=""):
        super().__init__(folder)
        columns = "columns: {id: text, day: date, who: text, net: integer}"
        self.source("orders", f"{columns}\nkey: [id]\nload: merge\nevent_time: day")
        self.model(
            "gold.lines", "select id, day, who, net from silver.orders", f"grain: {{key: [id]}}\nday: day\n{more}"
        )
        self.send(2, *ROWS)
        assert self.run().troubles == []

    def send(self, day, *rows):
        lines = ["id,day,who,net", *(",".join(map(str, row)) for row in rows)]
        self.deliver(f"orders/2025-06-{day:02}.csv", " / ".join(lines), f"2025-06-{day + 1:02}T02:00")

    def rot(self, table):
        """The file keeps its size, and can still be read."""
        [file] = (file for file in self.files(table) if b"Xqzw" in file.read_bytes())
        file.write_bytes(file.read_bytes().replace(b"Xqzw", b"Xqzv"))

    def lose(self, *tables):
        for table in tables:
            for file in self.files(table):
                file.unlink()

    def close(self):
        assert self.dq("close", "gold.lines", "--through", "2025-06-01", "--reason", "Booked").code == 0

    def lines(self, table="gold.lines"):
        return self.rows(table, "id, day::text, who, net")


def test_a_closed_table_that_loses_its_files_comes_back_unasked(tmp_path):
    books = Books(tmp_path)
    books.close()
    books.lose("gold.lines")
    assert books.run(NEXT).code == 0
    assert books.lines() == ROWS


@pytest.mark.parametrize("lost", [["gold.lines"], ["gold.lines", "silver.orders"]])
def test_a_loss_lets_no_row_move_between_closed_months(tmp_path, lost):
    books = Books(tmp_path)
    books.close()
    assert books.run(NEXT).code == 0
    books.lose(*lost)
    swapped = [("a", "2025-06-01", "ann", 10), ("b", "2025-05-30", "Xqzw", 20)]
    books.send(4, *swapped)
    assert "closed" in books.run(LATER).blocked_by("gold.lines")
    if len(lost) == 1:
        assert books.lines() == ROWS
    assert books.dq("release", "gold.lines", "--reason", "Restated").code == 0
    assert books.run(LATER).code == 0
    assert books.lines()[:2] == swapped


def test_a_closed_table_whose_input_is_lost_too_is_not_held_if_nothing_changed(tmp_path):
    books = Books(tmp_path)
    books.close()
    assert books.run(NEXT).code == 0
    books.lose("gold.lines", "silver.orders")
    assert books.run(LATER).code == 0
    assert books.lines() == ROWS


def test_a_close_outlives_the_loss_of_the_state(tmp_path):
    books = Books(tmp_path)
    books.close()
    (tmp_path / "warehouse/_dq/state.sqlite").unlink()
    assert verify(books, "--repair", now="2025-06-03T12:00").json["restored_state"]
    books.send(3, ("a", "2025-05-30", "ann", 11))
    assert books.run(NEXT).blocked_by("gold.lines") == ["closed"]


def test_kept_history_takes_a_correction_that_comes_while_its_input_is_lost(tmp_path):
    books = Books(tmp_path, "history: keep")
    books.lose("silver.orders")
    books.send(3, ("a", "2025-05-30", "ann", 11))
    assert books.run(NEXT).code == 0
    assert books.lines() == [("a", "2025-05-30", "ann", 11), *ROWS[1:]]


def test_kept_history_that_was_built_from_a_damaged_input_is_repaired_with_it(tmp_path):
    books = Books(tmp_path)
    books.rot("silver.orders")
    books.model(
        "gold.kept", "from silver.orders select id, day, who, net", "grain: {key: [id]}\nday: day\nhistory: keep"
    )
    assert books.run(NEXT).code == 0
    assert books.lines("gold.kept") == ROWS


def test_kept_history_does_not_copy_damaged_rows_into_a_new_file(tmp_path):
    books = Books(tmp_path, "history: keep")
    books.rot("gold.lines")
    books.send(3, ("c", "2025-06-02", "cy", 31))
    assert books.run(NEXT).code == 0
    assert books.lines() == [*ROWS[:2], ("c", "2025-06-02", "cy", 31)]
    assert ("gold.lines", "storage", "warn") in unresolved(books)


def test_a_rename_does_not_make_a_damaged_file_sound(tmp_path):
    books = Books(tmp_path, "history: keep")
    books.rot("gold.lines")
    for file in list((tmp_path / "models/gold").iterdir()):
        file.rename(file.with_stem("sales"))
    books.append("models/gold/sales.yaml", "was: gold.lines")
    assert books.run(NEXT).code == 0
    assert books.lines("gold.sales") == ROWS


def test_an_erasure_is_refused_until_damage_is_repaired(tmp_path):
    books = Books(tmp_path)
    books.rot("gold.lines")
    erase = ("erase", "silver.orders", "--match", "id=a", "--reason", "Asked", "--now", "2025-06-03T13:00")
    refused = books.dq(*erase)
    assert refused.code and "files of gold.lines are damaged" in refused.err
    assert verify(books, "--repair", now="2025-06-03T12:00").code == 0
    assert books.dq(*erase).code == 0
    assert books.lines() == ROWS[1:]


def test_the_repair_of_one_table_repairs_its_damaged_input_first(tmp_path):
    books = Books(tmp_path)
    books.rot("silver.orders")
    books.rot("gold.lines")
    assert verify(books, "--repair", "--select", "gold.lines").code == 0
    assert books.lines() == books.lines("silver.orders") == ROWS


@pytest.mark.parametrize(
    ("old", "new"), [('\\"net\\"', '\\"nat\\"'), ("2025-06-02", "2025-06-01"), ('Records\\": 3', 'Records\\": 2')]
)
def test_a_log_that_lists_the_right_files_and_misdescribes_them_is_written_again(tmp_path, old, new):
    books = Books(tmp_path)
    books.edit("warehouse/gold/lines/_delta_log/00000000000000000000.json", old, new)
    assert verify(books).code == 1
    assert verify(books, "--repair").code == 0
    log = DeltaTable(tmp_path / "warehouse/gold/lines")
    actions = log.get_add_actions(flatten=True)
    assert [field.name for field in log.schema().fields] == ["id", "day", "who", "net"]
    assert [str(*actions.column(column).to_pylist()) for column in ("num_records", "max.day")] == ["3", "2025-06-02"]


def test_a_watched_table_whose_old_day_fails_is_not_called_repaired(tmp_path):
    story = Story(tmp_path, 'connections: {mart: {url: "duckdb:///mart.duckdb"}}')
    watched = "connection: mart\ntable: main.t\nkey: [id]\nevent_time: day\nchecks: [{name: sold, rule: units > 0}]"
    story.write("watched/t.yaml", watched)
    with duckdb.connect(tmp_path / "mart.duckdb") as db:
        db.execute(
            "create table t as select i id, date '2025-06-02' - (i // 3)::int as day, 1 units from range(60) r(i)"
        )
    assert story.run().code == 0
    with duckdb.connect(tmp_path / "mart.duckdb") as db:
        db.execute("update t set units = -1 where id = 50")
    output = verify(story, "--repair", now="2025-06-03T12:00")
    [table] = output.json["tables"]
    assert (output.code, table["repaired"]) == (1, False)
    assert "Not compared: `sold`, which failed in the last run" in table["message"]


def with_kept_history_of_a_lookup(folder, lookup):
    books = Books(folder)
    books.source("teams", "columns: {who: text, team: text}\nkey: [who]\nload: merge")
    books.deliver("teams/1.csv", "who,team / ann,Xqzw / cy,blue")
    books.model("gold.teams", "select who, team from silver.teams", "grain: {key: [who]}")
    code = f"select id, day, team from silver.orders left join {lookup} using (who)"
    books.model("gold.kept", code, "grain: {key: [id], keeps: silver.orders}\nday: day\nhistory: keep")
    assert books.run("2025-06-03T05:00").code == 0
    books.send(3, ("d", "2025-06-03", "ann", 40))
    return books


@pytest.mark.parametrize("is_rewritten", [False, True])
@pytest.mark.parametrize("lookup", ["silver.teams", "gold.teams"])
def test_a_damaged_lookup_is_repaired_before_kept_history_reads_it(tmp_path, lookup, is_rewritten):
    books = with_kept_history_of_a_lookup(tmp_path, lookup)
    books.rot("silver.teams" if is_rewritten else lookup)
    if is_rewritten:
        books.deliver("teams/2.csv", "who,team / cy,red", "2025-06-04T02:00")

    assert books.run(NEXT).code == 0

    assert books.rows("gold.kept", "id, team") == [("a", "Xqzw"), ("b", None), ("c", "blue"), ("d", "Xqzw")]


def test_kept_history_waits_for_a_damaged_lookup_that_cannot_be_repaired(tmp_path):
    books = with_kept_history_of_a_lookup(tmp_path, "silver.teams")
    books.rot("silver.teams")
    books.rot("bronze.teams")

    books.run(NEXT)

    assert ("d", "Xqzv") not in books.rows("gold.kept", "id, team")
    assert verify(books, "--repair").code == 0
    assert books.rows("gold.kept", "id, team")[-1] == ("d", "Xqzw")


def test_a_close_outlives_the_loss_of_a_large_state(tmp_path):
    books, state = Books(tmp_path), tmp_path / "warehouse/_dq/state.sqlite"
    with closing(sqlite3.connect(state)) as db:
        db.executescript("create table padding as select zeroblob(70000000); drop table padding")
    books.close()
    state.unlink()
    assert verify(books, "--repair", now="2025-06-03T12:00").json["restored_state"]
    books.send(3, ("a", "2025-05-30", "ann", 11))
    assert books.run(NEXT).blocked_by("gold.lines") == ["closed"]


def test_the_share_begins_when_gold_is_served_and_the_alerts_are_sent(tmp_path, monkeypatch):
    books, events = Books(tmp_path), []
    books.send(3, ("d", "2025-06-03", "ann", 40))
    after_run, verify_share = run_command.after_run, Session.verify_share

    def sending(*arguments):
        after_run(*arguments)
        events.append("alerts sent")

    def sharing(*arguments):
        catalog = duckdb.connect(tmp_path / "warehouse/catalog.duckdb", read_only=True)
        events.append(("share", *catalog.sql("select count(*) from gold.lines").fetchall()[0]))
        catalog.close()
        return verify_share(*arguments)

    monkeypatch.setattr(run_command, "after_run", sending)
    monkeypatch.setattr(Session, "verify_share", sharing)
    books.run(NEXT)

    assert events == ["alerts sent", ("share", 4)]


def test_bronze_does_not_copy_damaged_rows_into_a_new_file(tmp_path):
    books = Books(tmp_path)
    books.settings("verify: {every: never}")
    [damaged] = books.files("bronze.orders")
    books.rot("bronze.orders")
    for part in range(40):
        books.deliver(f"orders/part-{part}.csv", f"id,day,who,net / x{part},2025-06-03,dee,5", "2025-06-04T02:00")

    books.run(NEXT)

    assert damaged not in books.files("bronze.orders")
    assert books.lines("bronze.orders")[:3] == ROWS


def test_the_repair_of_bronze_reaches_what_was_built_from_it(tmp_path):
    books = Books(tmp_path)
    books.send(3, ("d", "2025-06-03", "dee", 5))
    books.run(NEXT)
    books.rot("bronze.orders")

    books.dq("reject", "landing/orders/2025-06-03.csv", "--reason", "A test", "--now", "2025-06-04T10:00")
    books.run(LATER)

    assert books.lines() == books.lines("bronze.orders") == ROWS


def test_kept_history_that_someone_edited_and_vacuumed_is_not_taken_for_compacted(tmp_path):
    books = Books(tmp_path, "history: keep")
    table = DeltaTable(tmp_path / "warehouse/gold/lines")
    table.update({"net": "net + 1"})
    table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)

    books.run(NEXT)

    assert books.lines() == ROWS
    assert ("gold.lines", "storage", "warn") in unresolved(books)


def held_behind_a_damaged_input(folder):
    """Silver has moved on, and the version of it that gold was built from has a damaged file."""
    books = Books(folder)
    books.close()
    [old] = books.files("silver.orders")
    books.send(3, ("e", "2025-06-01", "eve", 7))
    assert books.run(NEXT).status("gold.lines") == "held"
    assert old not in books.files("silver.orders")
    old.write_bytes(old.read_bytes().replace(b"Xqzw", b"Xqzv"))
    return books


def test_a_sound_table_is_not_blamed_for_differing_from_a_damaged_old_input(tmp_path):
    output = verify(held_behind_a_damaged_input(tmp_path), "--select", "gold.lines")

    assert (output.code, output.json["tables"][0]["outcome"]) == (1, "skip")


def test_a_held_table_is_not_served_again_from_a_damaged_old_input(tmp_path):
    books = held_behind_a_damaged_input(tmp_path)
    books.lose("gold.lines")

    assert books.run(LATER).code == 1

    assert list((tmp_path / "warehouse/gold/lines").glob("*.parquet")) == []
