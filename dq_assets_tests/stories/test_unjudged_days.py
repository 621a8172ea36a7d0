"""Days that could be served without being judged: those of hourly feeds, snapshots and feeds that stop."""

import random
from datetime import datetime, time, timedelta

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import Sales, said
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow


class Hourly:
    """Six rows an hour at night and sixty by day, give or take chance. Each hour's file lands five minutes after it."""

    def __init__(self, story, settings):
        self.story, self.chance = story, random.Random(1)
        story.source("taps", f"columns: {{id: text, tapped_at: timestamp}}\nkey: [id]\n{settings}")

    def lines(self, night, hour, share=1):
        usual = (60 if 7 <= hour < 20 else 6) * share
        rows = max(round(self.chance.gauss(usual, usual**0.5)), 1)
        return [f"{night}-{hour}-{n},{day(night)} {hour:02}:{59 * (n + 1) // rows:02}:00" for n in range(rows)]

    def send(self, night, hours, share=1, lines=None):
        for hour in hours:
            self.landed = datetime.combine(day(night), time(hour, 5)) + timedelta(hours=1)
            rows = ["id,tapped_at", *(lines or self.lines(night, hour, share))]
            self.story.deliver(f"taps/{day(night)}T{hour:02}.csv", " / ".join(rows), self.landed.isoformat())

    def run(self):
        return self.story.run((self.landed + timedelta(minutes=5)).isoformat())


DATED, EVERY = "event_time: tapped_at", "arrives: {every: 70m}"


@pytest.mark.parametrize("settings", [f"{DATED}\n{EVERY}", DATED, ""], ids=["every", "dated", "undated"])
def test_an_hourly_feed_is_quiet_and_a_morning_at_a_tenth_is_an_incident_before_noon(story, settings):
    feed = Hourly(story, settings)
    for night in range(-7, 1):
        feed.send(night, range(8))
        assert feed.run().troubles == []
        feed.send(night, range(8, 24))

    feed.send(1, range(7))
    feed.send(1, range(7, 10), share=0.1)
    night = feed.run()

    assert night.check("silver.taps", "volume")["outcome"] in ("warn", "block")
    assert mentions(said(night, "volume", "silver.taps"), "2025-06-03", "up to")
    assert story.query("select count(*) from dq_incidents") == [(1,)]


def test_history_in_one_file_gives_the_hours_and_one_release_covers_the_day(story):
    feed = Hourly(story, f"{DATED}\n{EVERY}")
    feed.send(0, [23], lines=[line for night in range(-27, 1) for h in range(24) for line in feed.lines(night, h)])
    feed.send(1, range(7))
    assert said(feed.run(), "volume", "silver.taps").startswith("pass: 2025-06-03, up to 07:00")

    feed.send(1, range(7, 14), share=0.1)
    assert feed.run().blocked_by("silver.taps") == ["volume"]
    assert story.dq("release", "silver.taps", "--reason", "a strike", "--now", "2025-06-03T14:30").code == 0
    feed.send(1, [14], share=0.1)
    assert feed.run().status("silver.taps") == "published"


def snapshot(story, night, nights, last=None):
    sales = Sales(story, "load: snapshot")
    rows = [row for n in nights for row in (last if last is not None and n == night else sales.rows(n))]
    return sales.night(night, rows)


@pytest.mark.parametrize("first_load", [True, False])
def test_a_snapshots_newest_day_is_judged(story, first_load):
    if not first_load:
        assert snapshot(story, 0, range(-22, 1)).troubles == []

    night = snapshot(story, 1, range(-22, 2), Sales(story).rows(1, store=10, web=15))

    assert said(night, "volume").startswith("block: 2025-06-03: 25 rows, expected 100")
    assert snapshot(story, 2, range(-22, 3)).troubles == []


def test_a_snapshot_of_all_history_grows_quietly_from_its_first_day_but_may_not_double_its_days(story):
    for night in range(5):
        assert snapshot(story, night, range(night + 1)).troubles == []

    sales = Sales(story, "load: snapshot")
    twice = [row for n in range(6) for clock in ("10:00", "11:00") for row in sales.rows(n, clock)]
    assert sales.night(5, twice).status("silver.sales") == "held" or "warn" in said(sales.run(5), "volume")


def test_a_snapshot_of_open_items_is_not_judged_by_its_shrinking_days(story):
    sales = Sales(story, "load: snapshot\nloss: {on_fail: report}")
    for night in range(3):
        rows = [row for age in range(16) for row in sales.rows(night - age, web=400 // (age + 1))]
        assert sales.night(night, rows).troubles == []


def price_list(story, night, version, at="01:00"):
    rows = " / ".join(f"{n},{10 + version}" for n in range(30))
    story.deliver("prices/prices.csv", f"sku,price / {rows}", f"{day(night + 1)}T{at}")
    return story.run(f"{day(night + 1)}T04:00")


PRICES = "load: snapshot\ncolumns: {sku: text, price: integer}\nkey: [sku]\n"


def test_an_undated_snapshot_that_stops_is_an_incident(story):
    story.source("prices", PRICES)
    for night in range(5):
        assert price_list(story, night, night).troubles == []
    assert story.run(f"{day(7)}T04:00").troubles == []

    assert story.dq("monitor", "--now", f"{day(12)}T09:00").code in (0, 1)
    assert story.query("select table_name, check_name from dq_incidents") == [("bronze.prices", "arrival")]
    assert mentions(said(story.run(f"{day(35)}T04:00"), "arrival", "bronze.prices"), "warn", "2025-06-07")


@pytest.mark.parametrize("arrives", ["", 'arrives: {by: "0 3 * * *"}'])
def test_a_snapshot_that_changed_daily_and_then_froze_is_an_incident(story, arrives):
    story.source("prices", PRICES + arrives)
    nights = [price_list(story, night, min(night, 4)) for night in range(14)]

    assert [night.troubles for night in nights[:11]] == [[]] * 11
    assert mentions(said(nights[-1], "arrival", "bronze.prices"), "warn", "same file", "2025-06-07")
    assert price_list(story, 14, 5).troubles == []


@pytest.mark.parametrize("edits", [[0], [0, 1, 2], [0, 2, 19, 24, 60]], ids=["once", "set up", "now and then"])
def test_a_list_that_is_edited_now_and_then_may_stand_for_months(story, edits):
    story.source("prices", PRICES)
    for version, night in enumerate(edits):
        price_list(story, night, version)

    assert story.run(f"{day(200)}T04:00").troubles == []


def filtered(story, day_setting="day: day"):
    story.model(
        "gold.web",
        "select _day as day, sum(net) as net from silver.sales where channel = 'web' group by all",
        f"grain: {{key: [day], aggregates: silver.sales, where: channel = 'web'}}\n{day_setting}",
    )
    return Sales(story, "profile: {on_fail: report}")


@pytest.mark.parametrize("day_setting", ["day: day", ""])
def test_a_filter_that_no_longer_matches_is_an_incident_until_its_days_are_filled(story, day_setting):
    sales = filtered(story, day_setting)
    assert sales.history(10).troubles == []

    for night in (1, 2):
        result = sales.night(night, sales.rows(night, store=40, online=60))
    assert mentions(said(result, "missing_days", "gold.web"), "warn", "2025-06-04", "silver.sales", "2025-06-03")
    assert mentions(said(sales.night(3), "missing_days", "gold.web"), "warn", "2025-06-03")
    assert story.query("select check_name from dq_incidents") == [("missing_days",)]

    story.edit("models/gold/web.sql", "= 'web'", "<> 'store'")
    story.edit("models/gold/web.yaml", "= 'web'", "<> 'store'")
    assert sales.run(3, "09:00").troubles == []


@pytest.mark.parametrize("has_web", [lambda n: n % 3 == 0, lambda n: day(n).weekday() < 5], ids=["rare", "weekdays"])
def test_a_filter_that_often_matches_nothing_is_quiet(story, has_web):
    sales = filtered(story)

    def rows(night):
        return sales.rows(night, store=100, web=int(has_web(night)))

    sales.history(15, rows)
    for night in range(1, 7):
        sales.deliver(night, rows(night))
    assert sales.run(6).troubles == []


@pytest.mark.parametrize("first_load", [True, False])
def test_snapshots_that_are_read_in_one_run_are_all_checked_before_history_serves_them(story, first_load):
    story.source("prices", PRICES + "versions: true\nchecks: [{name: positive, rule: price > 0}]")
    if not first_load:
        story.deliver("prices/2025-05-30.csv", "sku,price / a,4 / b,7", "2025-05-30T01:00")
        assert story.run("2025-05-30T04:00").troubles == []
    for date, price in [("2025-05-31", -5), ("2025-06-01", 5), ("2025-06-02", 6)]:
        story.deliver(f"prices/{date}.csv", f"sku,price / a,{price} / b,7", f"{date}T01:00")

    night = story.run()
    assert (night.status("silver.prices"), night.blocked_by("silver.prices_history")) == (
        "published",
        ["past_versions"],
    )

    rejected = story.dq("reject", "landing/prices/2025-05-31.csv", "--reason", "wrong", "--now", "2025-06-03T05:00")
    assert rejected.code == 0, rejected.err
    assert story.run("2025-06-03T06:00").troubles == []
    assert story.query("select min(price) > 0 from silver.prices_history") == [(True,)]


def test_a_day_that_has_been_held_for_eight_days_is_not_history_to_an_edited_check(story):
    sales = Sales(story, "volume: {warn: 12%, block: 40%}")
    sales.history()
    sales.deliver(1, sales.rows(1, store=20, web=30))
    for night in range(2, 11):
        sales.deliver(night)
    assert sales.run(10).blocked_by("silver.sales") == ["volume"]

    story.edit("sources/sales.yaml", "block: 40%", "block: 30%")

    assert said(sales.run(10, "09:00"), "volume").startswith("block: 2025-06-03: 50 rows")


def test_twenty_days_of_a_thousand_rows_and_then_ten(story):
    sales = Sales(story, "")
    sales.history(20, lambda night: sales.rows(night, web=1000))

    assert sales.night(1, sales.rows(1, web=10)).blocked_by("silver.sales") == ["volume"]


def test_the_sixth_peak_on_the_first_of_a_month_is_quiet(story):
    sales = Sales(story, "")

    def rows(night):
        return sales.rows(night, web=600 if day(night).day == 1 else 100)

    sales.deliver(28, [row for night in range(-130, 29) for row in rows(night)])
    sales.run(28)

    assert (str(day(29)), sales.night(29, rows(29)).troubles) == ("2025-07-01", [])


@pytest.mark.parametrize("arrives", ["", 'arrives: {by: "0 3 * * *"}'])
def test_a_markets_holiday_needs_no_file_and_an_unforeseen_closure_takes_one_release(story, arrives):
    story.settings("calendar: {holidays: NYSE}")
    sales = Sales(story, f"closed: [sat, sun, holidays]\n{arrives}")
    good_friday = -45  # The exchange closes, and the country does not.
    assert str(day(good_friday)) == "2025-04-18"
    for night in (good_friday - 1, good_friday + 3):
        assert sales.night(night).troubles == []

    held = sales.night(good_friday + 5)
    table = "bronze.sales" if arrives else "silver.sales"
    assert held.status(table) == "held"
    assert sales.release(good_friday + 5, table=table).troubles == []
    assert sales.night(good_friday + 6).troubles == []


def test_a_warned_day_stays_so_until_each_of_its_segments_is_within_its_band(story):
    sales = Sales(story, "volume: {warn: 12%, by: [channel]}")
    sales.history()
    sales.night(1, sales.rows(1, store=35, web=45))

    def warned(night, **late):
        sales.night(night, sales.rows(night) + sales.rows(1, f"2{night - 2}:00", **late))
        return story.query("select warned from dq_days where table_name = 'silver.sales' and day = '2025-06-03'")[0][0]

    assert warned(2, web=15)
    assert not warned(3, store=2)


def test_an_hourly_snapshot_that_drains_and_fills_is_held_only_when_it_is_empty(story):
    story.source("outages", "load: snapshot\ncolumns: {id: integer}\nkey: [id]")

    def send(hour, rows):
        ids = " / ".join(str(100 * hour + n) for n in range(rows))
        story.deliver("outages/now.csv", f"id / {ids}", f"2025-06-03T{hour:02}:00")

    for hour, rows in enumerate([40, 30, 45, 33, 60, 44, 70, 50, 80]):
        send(hour, rows)
        story.run(f"2025-06-03T{hour:02}:05")

    send(9, 30)
    night = story.run("2025-06-03T09:05")
    assert night.status("silver.outages") == "published", night.troubles
    send(10, 0)
    assert story.run("2025-06-03T10:05").blocked_by("silver.outages") == ["volume", "loss"]
