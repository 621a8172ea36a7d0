"""One odd date or file name holds at most its own source."""

import os
from datetime import date, timedelta

import pytest

from dq_assets_tests.story import dq

pytestmark = pytest.mark.slow

LATIN_1 = os.fsdecode("März.csv".encode("latin-1"))


@pytest.fixture
def shop(story):
    story.source("other", "columns: {id: integer}\nkey: [id]")
    story.deliver("other/1.csv", "id / 1")
    return story


def every_screen_works(story, now):
    for command in ("status", "report", "incidents"):
        assert story.dq(command, "--now", now).code in (0, 1)


@pytest.mark.parametrize(
    "name", [LATIN_1, "a\nb.csv", "it's [1] *.csv", "2025-13-45.csv", "9999-12-31.csv", "00000000.csv"]
)
def test_a_file_with_an_odd_name_is_loaded_once(shop, name):
    shop.source("orders", "columns: {id: integer, day: date}\nload: append\nevent_time: day")
    shop.deliver(f"orders/{name}", "id,day / 1,2025-06-02")

    assert shop.run().troubles == []
    assert shop.run().published == []
    assert shop.rows("silver.orders", "id") == shop.rows("silver.other", "id") == [(1,)]
    every_screen_works(shop, "2025-06-03T05:00")


def test_a_faulty_file_whose_name_is_not_utf_8_can_be_rejected_as_the_message_says(shop):
    shop.source("orders", "columns: {id: integer}\nkey: [id]")
    shop.deliver(f"orders/{LATIN_1}", "id / x")

    night = shop.run()
    assert (night.status("bronze.orders"), night.status("silver.other")) == ("held", "published")
    shown = night.check("bronze.orders", "schema")["message"].partition(",")[0]
    assert shop.dq("reject", shown, "--reason", "wrong").code == 0


def test_init_reads_a_file_whose_name_is_not_utf_8(tmp_path):
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports" / LATIN_1).write_text("id,n\n1,2\n")
    os.utime(tmp_path / "exports" / LATIN_1, (1e9, 1e9))

    assert dq("init", tmp_path / "project", "--from", tmp_path / "exports").code == 0
    assert dq("run", "--project", tmp_path / "project").code == 0


ENDS = [
    ("date", "9999-12-31", "America/New_York"),
    ("date", "0001-01-01", "America/New_York"),
    ("timestamp", "9999-12-31 23:59:59", "America/New_York"),
    ("timestamp", "9999-12-31T23:59:59Z", "Asia/Tokyo"),
    ("timestamp", "0001-01-01 00:00:00", "Asia/Tokyo"),
    ("timestamp", "0001-01-01T00:00:00Z", "America/New_York"),
]
RUNNING = (
    "select a.day, sum(b.n) as n from (select distinct {day} as day from silver.orders) a"
    " join silver.orders b on b.{day} between a.day - 2 and a.day group by 1"
)


def three_nights(shop, odd):
    for n in range(3):
        day = date(2025, 6, 1) + timedelta(n)
        rows = f"id,at,ends,n / {n},{day},{day},1" + f" / 99,{odd},1" * (n == 1)
        shop.deliver(f"orders/{day}.csv", rows, f"{day + timedelta(1)}T02:00")
        night = shop.run(f"{day + timedelta(1)}T04:00")
        assert night.status("silver.other") in ("published", "unchanged")
    every_screen_works(shop, "2025-06-04T05:00")
    return night


@pytest.mark.parametrize(("kind", "odd", "zone"), ENDS)
def test_an_event_time_at_an_end_of_the_calendar_holds_its_source(shop, kind, odd, zone):
    shop.edit("dq.yaml", "America/New_York", zone)
    columns = f"columns: {{id: integer, at: {{type: {kind}}}, ends: date, n: integer}}"
    shop.source("orders", f"{columns}\nkey: [id]\nevent_time: at\nkey_window: 30d")
    shop.model("gold.running", RUNNING.format(day="_day"), "grain: {key: [day]}\nday: day\ndays_back: 2")

    said = three_nights(shop, f"{odd},2025-06-02").check("bronze.orders", "schema")["message"]

    assert "2025-06-02.csv, column at" in said and "null_values" in said
    shop.edit("sources/orders.yaml", f"{{type: {kind}}}", f'{{type: {kind}, null_values: ["{odd}"]}}')
    shop.run("2025-06-04T06:00")
    assert shop.rows("bronze.orders", "id") == [(0,), (1,), (2,), (99,)]


@pytest.mark.parametrize(("kind", "odd", "zone"), ENDS)
def test_such_a_date_in_another_column_is_loaded(shop, kind, odd, zone):
    shop.edit("dq.yaml", "America/New_York", zone)
    columns = f"columns: {{id: integer, at: date, ends: {kind}, n: integer}}"
    shop.source(
        "orders", f"{columns}\nkey: [id]\nevent_time: at\nchecks: [{{name: early, rule: ends < _day, on_fail: warn}}]"
    )
    shop.model("gold.ends", "select id, ends::date as day, n from silver.orders", "grain: {key: [id]}\nday: day")
    running = RUNNING.format(day="day").replace("silver.orders", "gold.ends")
    shop.model("gold.running", running, "grain: {key: [day]}\nday: day\ndays_back: 2")

    night = three_nights(shop, f"2025-06-02,{odd}")

    assert shop.rows("silver.orders", "id") == [(0,), (1,), (2,), (99,)]
    if odd.endswith("Z"):  # In this zone, its day is past the end.
        assert "9999" in night["gold.ends"]["message"]
    else:
        assert shop.rows("gold.running", "n") == [(1,), (1,), (2,), (3,)]
