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
