"""Tables that are someone else's, measured where they are."""

from datetime import timedelta

import pytest

from dq_assets_tests.databases.engines import READER_PASSWORD
from dq_assets_tests.databases.mart import CONNECTION, FIRST_LOOK, ORDERS, Mart, open_incidents, orders_of
from dq_assets_tests.story import ZONE, dq

TABLE = "watched.orders"


def blocked(mart, check, *names, at="04:00"):
    night = mart.run(at)
    assert (night.code, night.status(TABLE)) == (1, "failing")
    assert mart.incidents == [(TABLE, check)]
    assert all(name in night.check(TABLE, check)["message"] for name in names), night.check(TABLE, check)


def healthy(mart, at="05:00"):
    assert (mart.run(at).troubles, mart.incidents) == ([], [])


def test_each_fault_opens_one_incident_that_its_cure_resolves(story, database):
    mart, do = Mart(story, database).watch(), database.do
    do("create table mart.copy as select * from mart.orders")

    do("insert into mart.orders select * from mart.copy")
    blocked(mart, "unique", "twice")
    do("delete from mart.orders; insert into mart.orders select * from mart.copy")
    healthy(mart, "04:00")
    do("truncate mart.orders")
    blocked(mart, "loss", "rows to 0")
    do("insert into mart.orders select * from mart.copy")
    healthy(mart)

    mart.load(lambda rows: [])
    assert mart.run("03:05").status(TABLE) == "waiting"
    blocked(mart, "freshness", "2025-06-03", "2025-06-02")
    database.insert("mart.orders", [row for row in orders_of(mart.day) if row[2] != "app"])
    blocked(mart, "volume", "channel=app")
    database.insert("mart.orders", [row for row in orders_of(mart.day) if row[2] == "app"])
    healthy(mart)

    mart.load(lambda rows: [(*row[:-1], row[-1] * 100) for row in rows])
    blocked(mart, "profile", "net", "times")
    do("update mart.orders set net = net / 100 where net > 1000")
    healthy(mart)

    do("alter table mart.orders drop column units")
    blocked(mart, "schema", "units", at="05:30")
    assert story.dq("release", TABLE, "--reason", "it is in another table now").code == 0
    story.edit("watched/orders.yaml", "rule: units > 0", "rule: net > 0")
    healthy(mart, "06:00")


@pytest.mark.parametrize(
    ("change", "outcome", "names"),
    [
        ("rename column net to amount", "block", ["net", "amount"]),
        ("alter column net type decimal(12,0)", "block", ["net", "DECIMAL(12,2)"]),
        ("drop column ordered_at", "block", ["ordered_at"]),
        ("rename to sales", "block", ["mart.orders"]),
        ("alter column units type bigint", "note", ["units"]),
        ("add column note text", "note", ["note"]),
    ],
)
def test_a_change_of_columns_fails_only_if_it_can_break_a_reader(story, duck, change, outcome, names):
    mart = Mart(story, duck, days=2).watch()
    duck.do(f"alter table mart.orders {change}")
    schema = mart.run("05:00").check(TABLE, "schema")
    assert schema["outcome"] == outcome and all(name in schema["message"] for name in names)
    assert mart.incidents == ([(TABLE, "schema")] if outcome == "block" else [])


def test_old_days_are_judged_again_when_their_count_changes_and_no_fault_ends_by_growing_old(story, duck):
    mart = Mart(story, duck, days=12).watch(ORDERS + "window: 2d")
    old = orders_of(FIRST_LOOK - timedelta(9))[0]
    duck.do(f"update mart.orders set units = 0 where order_id = {old[0]}")
    healthy(mart)
    assert mart.run("05:30", "--full-refresh").blocked_by(TABLE) == ["units_positive"]
    assert mart.run("05:45").blocked_by(TABLE) == ["units_positive"]
    duck.do("update mart.orders set units = 1 where units = 0")
    duck.insert("mart.orders", [(1, *old[1:4], -1, 5)])
    blocked(mart, "units_positive", "2025-05-24", at="06:00")
    duck.do("delete from mart.orders where order_id = 1")

    mart.load(lambda rows: [(old[0], *rows[0][1:]), *rows[1:]])
    for _ in range(3):
        blocked(mart, "unique", "2025-05-24", "2025-06-03")
        mart.load()


def test_the_first_hours_of_a_day_are_not_its_delivery(story, duck):
    mart = Mart(story, duck).watch()
    duck.insert("mart.orders", orders_of(FIRST_LOOK + timedelta(1))[:3])
    healthy(mart)
    mart.day += timedelta(1)
    assert mart.run("01:00").status(TABLE) == "waiting" and mart.incidents == []
    blocked(mart, "volume", "2025-06-03")


@pytest.mark.parametrize(
    ("arrives", "quiet_until", "outcome"), [("arrives: {every: 2h}", "01:00", "block"), ("", "23:00", "warn")]
)
def test_a_table_that_stops_is_noticed_with_any_rhythm(story, duck, arrives, quiet_until, outcome):
    mart = Mart(story, duck, days=5)
    story.settings(CONNECTION)
    story.write("watched/orders.yaml", f"table: mart.orders\nevent_time: ordered_at\n{arrives}")
    assert mart.run("00:30").troubles == mart.run(quiet_until).troubles == []
    assert story.run("2025-06-14T04:00").check(TABLE, "freshness")["outcome"] == outcome


def test_a_rolling_window_is_quiet_and_a_day_cut_out_of_it_is_not(story, duck):
    mart = Mart(story, duck, days=12).watch()
    mart.load()
    duck.do("delete from mart.orders where ordered_at < '2025-05-23 00:00-04'")
    night = mart.run()
    assert night.check(TABLE, "loss")["outcome"] == "pass" and night.troubles == []
    duck.do("delete from mart.orders where ordered_at between '2025-05-25 00:00-04' and '2025-05-25 23:59-04'")
    blocked(mart, "loss", "2025-05-25", at="05:00")


def test_a_table_without_days_is_judged_whole(story, database):
    database.do("create table mart.products (sku varchar(9), price decimal(9,2))")
    database.insert("mart.products", [(f"s{n}", 10 + n % 7) for n in range(60)])
    story.settings(CONNECTION)
    story.write("watched/products.yaml", "{table: mart.products, key: [SKU]}")
    for day in range(3, 10):
        assert story.run(f"2025-06-0{day}T04:00").troubles == []
    database.do("update mart.products set price = price * 100")
    assert story.run("2025-06-10T04:00").blocked_by("watched.products") == ["profile"]
    database.do("truncate mart.products")
    assert story.run("2025-06-10T05:00").code == 1
    assert ("watched.products", "loss") in open_incidents(story)
    assert ("watched.products", "volume") not in open_incidents(story)


def test_times_without_a_zone_are_read_in_the_connections(story, database):
    database.do("create table mart.t (seen timestamp)")
    database.insert("mart.t", [("2025-06-01 12:00:00",), ("2025-06-03 03:59:00",)])
    story.write("watched/t.yaml", "{table: mart.t, event_time: seen, arrives: {by: 0 3 * * *, error_after: 30m}}")
    story.settings(CONNECTION)
    assert story.run().blocked_by("watched.t")[0] == "freshness"
    story.settings('connections: {dwh: {url: "${DWH_URL}", timezone: UTC}}')
    assert story.run()["watched.t"]["through"] == "2025-06-02"


def test_odd_names_stay_names_and_no_secret_or_personal_value_is_kept(story, database):
    table, column = '"Odd ""100%"" :t; --"', '"it\'s ""%s"" {0}"'
    database.do(f'create table mart.{table} ({column} varchar(9), "Select" int, email varchar(40))')
    database.insert(f"mart.{table}", [("a", 1, "x@example.org"), ("a", None, "marked@example.org")])
    story.settings(CONNECTION)
    story.write(
        "watched/odd.yaml",
        f"""
        table: 'mart.{table}'
        key: ["it's \\"%s\\" {{0}}"]
        checks:
          - {{name: filled, not_null: [select]}}
          - {{name: everyone, sql: "select replace(email, '@', ' ') as x from watched.odd"}}
        """,
    )
    night = story.run()
    assert night.blocked_by("watched.odd") == ["unique", "filled", "everyone"]
    assert "=a twice" in night.check("watched.odd", "unique")["message"]
    assert [night.check("watched.odd", check)["failed_records"] for check in ("filled", "everyone")] == [1, 2]
    kept = b"".join(file.read_bytes() for file in story.folder.rglob("*") if file.is_file()).lower()
    assert b"marked" not in kept and READER_PASSWORD.encode() not in kept


def test_init_drafts_what_then_runs_with_no_edit(tmp_path, story, database):
    mart = Mart(story, database)
    database.do("create table mart.products (sku varchar(10) primary key, email varchar(30))")
    database.insert("mart.products", [(f"s{n}", None) for n in range(60)])
    database.do("create table mart.nothing (a int)")
    story.folder = tmp_path / "drafted"
    output = dq("init", story.folder, "--from", database.url, "--timezone", ZONE, "--now", "2025-06-03T03:00")
    assert output.code == 0 and "mart.nothing" in output.out
    drafted = "".join(file.read_text() for file in story.folder.rglob("*.yaml"))
    for setting in ("key: [order_id]", "key: [sku]", "event_time: ordered_at", "by: [channel]", "0 3 * * *"):
        assert setting in drafted
    assert "email: true" in drafted and READER_PASSWORD not in drafted + output.out
    healthy(mart)
    mart.load(lambda rows: [(*rows[0][:3], "unknown", *rows[0][4:]), *rows[1:]])
    assert mart.run().check(TABLE, "known_sku")["outcome"] == "warn"
    assert story.dq("backtest").out.count(TABLE) >= 2


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("watched/a.yaml", "{table: a, connection: dhw}", ["dhw", "dwh"]),
        ("watched/a.yaml", "{table: a, checks: [{name: x, rule: a > 0, on_fail: quarantine}]}", ["quarantine"]),
        ("watched/a.yaml", "{table: a, arrives: {every: 1h}}", ["event_time"]),
        ("models/gold/m.sql", "select * from watched.orders", ["watched.orders", "source"]),
    ],
)
def test_what_cannot_work_is_refused_without_connecting(story, path, text, names):
    story.settings(CONNECTION)
    story.write("watched/orders.yaml", ORDERS + "  - {name: own_dialect, rule: \"`sku` rlike '^s'\"}")
    assert story.dq("validate").code == 0
    story.write(path, text)
    if path.endswith(".sql"):
        story.write("models/gold/m.yaml", "grain: {key: [order_id]}")
    output = story.dq("validate")
    assert output.code == 2 and all(name in output.err for name in names), output.err


def test_a_large_table_is_profiled_from_a_sample(story, database):
    database.do("create table mart.digits (d int)")
    database.insert("mart.digits", [(n,) for n in range(20)])
    rows = "select a.d * 400 + b.d * 20 + c.d as id, 10 + c.d as net from mart.digits a, mart.digits b, mart.digits c"
    database.do(f"create table mart.big as {rows}")
    story.settings(CONNECTION)
    story.write("watched/big.yaml", "{table: mart.big, key: [id]}")
    for day in range(3, 9):
        assert story.run(f"2025-06-0{day}T04:00").troubles == []
    database.do("update mart.big set net = net * 100")
    assert "about 100 times" in story.run("2025-06-09T04:00").check("watched.big", "profile")["message"]


def test_a_deleted_target_is_seen_in_the_old_rows_that_it_orphans(story, database):
    mart = Mart(story, database, days=10)
    database.do("create table mart.known as select order_id from mart.orders")
    story.write("watched/known.yaml", "table: mart.known")
    mart.watch(ORDERS + "  - {name: known, references: {columns: order_id, table: watched.known}}")
    database.do(f"delete from mart.known where order_id = {orders_of(FIRST_LOOK - timedelta(9))[0][0]}")
    blocked(mart, "known", "2025-05-24", at="05:00")
