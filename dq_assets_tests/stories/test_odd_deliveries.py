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


@pytest.mark.parametrize("name", [LATIN_1, "a\nb.csv", "it's [1] *.csv", "2025-13-45.csv", "9999-12-31.csv", "00000000.csv"])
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


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("first_night", [True, False])
@pytest.mark.parametrize(
    ("kind", "odd"),
    [
        ("date", "9999-12-31"),
        ("date", "0001-01-01"),
        ("timestamp", "9999-12-31 23:59:59"),
        ("timestamp", "0001-01-01 00:00:00"),
        ("timestamp", "9999-12-31T23:59:59Z"),
        ("timestamp", "0001-01-01T00:00:00Z"),
    ],
)
def test_a_date_at_the_end_of_the_calendar(shop, kind, odd, first_night, zone):
    shop.edit("dq.yaml", "America/New_York", zone)
    shop.source("orders", f"columns: {{id: integer, at: {kind}, n: integer}}\nkey: [id]\nevent_time: at\nkey_window: 30d")
    shop.model(
        "gold.running",
        "select a._day as day, sum(b.n) as n from (select distinct _day from silver.orders) a"
        " join silver.orders b on b._day between a._day - 2 and a._day group by 1",
        "grain: {key: [day]}\nday: day\ndays_back: 2",
    )
    days = [date(2025, 6, 1) + timedelta(n) for n in range(3)]
    for n, day in enumerate(days):
        has_it = n == (0 if first_night else 1)
        shop.deliver(f"orders/{day}.csv", f"id,at,n / {n},{day},1" + f" / 99,{odd},1" * has_it, f"{day}T08:00")
        night = shop.run(f"{day + timedelta(1)}T04:00")
        assert night.status("silver.other") in ("published", "unchanged")
        assert not [t for t in night.json["tables"] if t["status"] == "failed"]
    every_screen_works(shop, "2025-06-04T05:00")
    if night.code:
        assert odd[:10] in str(night.troubles)
    else:
        assert shop.rows("gold.running", "count(*)") == [(4,)]
