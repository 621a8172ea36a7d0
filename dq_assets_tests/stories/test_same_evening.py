"""Feeds that send each day before its midnight."""

import os
from datetime import UTC, datetime, time, timedelta

import pytest

from dq_assets.core.calendar import days_between
from dq_assets.project.project import Project
from dq_assets_tests.sales import Sales, said
from dq_assets_tests.shop import day
from dq_assets_tests.story import dq

pytestmark = pytest.mark.slow
MORNING, EVENING = 'arrives: {by: "0 6 * * *"}', 'arrives: {by: "0 19 * * *", lag: 0}'
any_setting = pytest.mark.parametrize("arrives", ["", MORNING, EVENING], ids=["none", "morning", "lag 0"])


class Evenings(Sales):
    def send(self, night, rows=None, at="18:00", name=""):
        lines = ["id,sold_at,channel,units,net", *(self.rows(night) if rows is None else rows)]
        self.story.deliver(f"sales/{day(night)}{name}.csv", " / ".join(lines), f"{day(night)}T{at}")

    def evening(self, night, at="18:30"):
        return self.story.run(f"{day(night)}T{at}")

    def month(self):
        for night in range(-27, 1):
            self.send(night)
        assert self.evening(0).troubles == []
        return self


@any_setting
def test_a_tenth_of_a_file_is_held_that_evening_and_its_correction_is_published(story, arrives):
    sales = Evenings(story, arrives).month()

    sales.send(1, sales.rows(1, store=4, web=6))
    assert said(sales.evening(1), "volume").startswith("block: 2025-06-03: 10 rows, expected 100")
    assert story.query("select max(_day) from silver.sales") == [(day(0),)]

    sales.send(1, at="18:40")
    assert sales.evening(1, "18:45").troubles == []
    sales.send(2)
    assert said(sales.evening(2), "volume").startswith("pass: 2025-06-04: 100 rows")


@any_setting
def test_last_evenings_file_is_published_in_the_morning_and_is_not_late(story, arrives):
    sales = Evenings(story, arrives).month()

    for night in (1, 2):
        sales.send(night)
        morning = sales.run(night, "09:00")
        assert (morning.troubles, morning["silver.sales"]["through"]) == ([], str(day(night)))
    assert story.dq("monitor", "--now", f"{day(3)}T09:30").code == 0
    assert story.query("select count(*) from dq_incidents") == [(0,)]


def test_an_evening_that_brings_no_file_is_still_late(story):
    sales = Evenings(story, MORNING).month()

    assert sales.run(1, "09:00").blocked_by("bronze.sales") == ["arrival"]


def test_the_first_evening_after_one_file_of_history_is_judged(story):
    sales = Evenings(story, "")
    sales.history()

    sales.send(1, sales.rows(1, store=4, web=6))

    assert sales.evening(1).blocked_by("silver.sales") == ["volume"]


def test_a_day_in_two_parts_is_not_judged_by_its_first(story):
    sales = Evenings(story, "")
    for night in range(-27, 2):
        sales.send(night, sales.rows(night, store=40), "17:00", "-store")
        if night < 1:
            sales.send(night, sales.rows(night, web=60), "18:00", "-web")
    assert sales.evening(1, "17:30").troubles == []

    sales.send(1, sales.rows(1, web=6), "18:00", "-web")
    assert sales.evening(1).blocked_by("silver.sales") == ["volume"]


@pytest.mark.parametrize("parent", [", aggregates: silver.sales", ""], ids=["a parent", "no parent"])
def test_a_models_figures_are_judged_that_evening_too(story, parent):
    story.model(
        "gold.daily",
        "select _day as day, sum(net) as net from silver.sales group by all",
        f"grain: {{key: [day]{parent}}}\nday: day\n"
        "checks: [{name: takings, plausible: {metric: sum(net), within: 10%}, on_fail: block}]",
    )
    sales = Evenings(story, "").month()

    sales.send(1, sales.rows(1, net=13))

    assert sales.evening(1).blocked_by("gold.daily") == ["takings"]


def drafted(tmp_path, last, landing):
    """The source that `dq init` drafts from ten days of files, each of which landed so long after its day began."""
    for date in (last - timedelta(n) for n in range(10)):
        file = tmp_path / "in" / f"rates-{date}.csv"
        file.parent.mkdir(exist_ok=True)
        file.write_text("\n".join(["id,day", *(f"{date}-{n},{date}" for n in range(40))]) + "\n")
        os.utime(file, ((datetime.combine(date, time(), UTC) + landing).timestamp(),) * 2)
    assert dq("init", tmp_path / "project", "--from", tmp_path / "in").code == 0
    (source,) = Project.load(tmp_path / "project").sources
    return source.source.arrives, next((tmp_path / "project/sources").iterdir()).read_text()


def test_init_gives_a_live_evening_feed_its_deadline(tmp_path):
    arrives, _ = drafted(tmp_path, datetime.now(UTC).date() - timedelta(1), timedelta(hours=18, minutes=20))

    assert (arrives.by, arrives.lag) == ("0 20 * * *", 0)


@pytest.mark.parametrize(("hours", "suggested"), [(18, True), (26, False)])
def test_init_only_suggests_a_deadline_for_old_files(tmp_path, hours, suggested):
    arrives, text = drafted(tmp_path, day(0), timedelta(hours=hours))

    assert (arrives, "lag: 0" in text) == (None, suggested)


@pytest.mark.parametrize(
    ("first", "last", "shut", "closed"),
    [
        ("2025-07-01", "2025-09-30", ["2025-08-15", "2025-08-27"], ("sat", "sun", "XBOM")),
        ("2024-12-09", "2025-01-08", ["2024-12-25", "2025-01-01"], ("sat", "sun")),
        ("2025-07-01", "2025-09-30", ["2025-07-09", "2025-09-11"], ("sat", "sun")),
    ],
    ids=["India's exchanges", "any market", "lost days"],
)
def test_init_knows_a_market_by_the_days_that_it_was_shut(tmp_path, first, last, shut, closed):
    dates = days_between(datetime.fromisoformat(first).date(), datetime.fromisoformat(last).date())
    rows = [f"{date}-{n},{date}" for date in dates if date.weekday() < 5 and str(date) not in shut for n in range(3)]
    (tmp_path / "trades.csv").write_text("\n".join(["id,day", *rows]) + "\n")

    assert dq("init", tmp_path / "project", "--from", tmp_path / "trades.csv").code == 0

    (source,) = Project.load(tmp_path / "project").sources
    assert source.source.closed == closed
    assert source.calendar.is_open(datetime(2025, 10, 2).date()) == (len(closed) == 2)


@pytest.mark.parametrize("day_column", ["day: day", ""], ids=["by day", "whole"])
@pytest.mark.parametrize(("rows", "met"), [({}, True), ({"store": 4, "web": 6}, False), (None, False)])
def test_a_day_that_was_published_that_evening_meets_the_sla_with_no_morning_run(story, day_column, rows, met):
    story.settings("sla: {ready_by: '07:00'}")
    sales = Evenings(story, MORNING)
    grain = f"grain: {{key: [day], aggregates: silver.sales}}\n{day_column}"
    story.model("gold.daily", "select _day as day, sum(net) as net from silver.sales group by 1", grain)
    sales.month()
    if rows is not None:
        sales.send(1, sales.rows(1, **rows))
    sales.evening(1)

    report = story.dq("report", "--json", "--now", f"{day(2)}T07:30").json

    assert (report["met"], report["verdict"]["tone"]) == (met, "good" if met else "bad")


@any_setting
def test_the_first_of_two_equal_halves_is_not_held(story, arrives):
    sales = Evenings(story, arrives)
    for night in range(-27, 2):
        sales.send(night, sales.rows(night, store=50), "12:30", "-store")
        if night < 1:
            sales.send(night, sales.rows(night, web=50), "18:00", "-web")

    assert sales.evening(1, "13:00").troubles == []
    if arrives == MORNING:
        assert sales.run(1, "00:30").status("bronze.sales") == "waiting"
    assert sales.run(1, "07:00").blocked_by("silver.sales") == ["volume"]


def test_a_short_file_that_a_sender_of_mornings_sends_before_midnight_is_held_in_the_morning(story):
    sales = Evenings(story, "")
    for night in range(-27, 1):
        sales.deliver(night)
    assert sales.run(0).troubles == []

    sales.send(1, sales.rows(1, store=4, web=6), "23:50")

    assert sales.run(1).blocked_by("silver.sales") == ["volume"]


def hours(sales, night, first, last):
    return [row for hour in range(first, last) for row in sales.rows(night, f"{hour:02}:30", web=10)]


@pytest.mark.parametrize(("until", "outcome"), [(20, "pass"), (4, "warn")])
def test_an_export_of_the_day_so_far_that_is_cut_off_is_not_a_pass(story, until, outcome):
    sales = Evenings(story, "")
    for night in range(-27, 1):
        sales.send(night, hours(sales, night - 1, 20, 24) + hours(sales, night, 0, 20), "20:10")
    sales.evening(0, "21:00")

    sales.send(1, hours(sales, 0, 20, 24) + hours(sales, 1, 0, until), "20:10")

    assert said(sales.evening(1, "21:00"), "volume").startswith(f"{outcome}: 2025-06-03")


def test_a_flow_with_no_arrives_that_stops_is_noticed_that_day(story):
    sales = Evenings(story, "")
    for night, hour in [(night, hour) for night in range(-8, 2) for hour in range(0, 24, 4)][:-4]:
        sales.send(night, hours(sales, night, hour, hour + 4), f"{hour + 3:02}:55", f"-{hour:02}")

    assert sales.evening(1, "16:00").troubles == []
    assert said(sales.evening(1, "18:00"), "arrival", "bronze.sales").startswith(
        "warn: its last rows came on 2025-06-03, 10 hours ago"
    )


@pytest.mark.parametrize(("rows", "blocked"), [(100, []), (10, ["volume"])])
def test_a_weeks_file_that_comes_early_is_judged_when_it_comes(story, rows, blocked):
    sales = Sales(story, 'arrives: {by: "0 3 * * tue"}')
    sales.history()

    week = [row for night in (1, 2, 3, 4) for row in sales.rows(night, web=rows if night == 2 else 100)]

    assert sales.night(4, week).blocked_by("silver.sales") == blocked


def test_an_older_day_of_a_snapshot_is_judged_when_it_grows(story):
    sales = Sales(story, "load: snapshot")
    sales.history()

    def snapshot(last, rows_of_night):
        nights = range(-27, last + 1)
        return sales.night(last, [row for n in nights for row in sales.rows(n, web=rows_of_night.get(n, 100))])

    assert said(snapshot(1, {0: 200}), "volume").startswith("block: 2025-06-02: 200 rows")
    snapshot(2, {2: 50})
    sales.release(2)
    assert snapshot(3, {2: 70}).troubles == []
    assert snapshot(4, {}).troubles == []
    assert story.query("select day from dq_days where state = 'accepted'") == []


@pytest.mark.parametrize(("rows_a_day", "drafted"), [(1, (None, ())), (20, ("day", ("fri", "sat")))])
def test_init_takes_a_few_rows_in_five_years_for_a_list(tmp_path, rows_a_day, drafted):
    sundays = [datetime(2020, 1, 5).date() + timedelta(weeks=130 * n + week) for n in range(3) for week in (0, 3)]
    dates = [sunday + timedelta(n) for sunday in sundays for n in range(5)]
    rows = [f"{date}-{n},{date}" for date in dates for n in range(rows_a_day)]
    (tmp_path / "events.csv").write_text("\n".join(["id,day", *rows]) + "\n")

    assert dq("init", tmp_path / "project", "--from", tmp_path / "events.csv").code == 0

    (source,) = Project.load(tmp_path / "project").sources
    assert (source.source.event_time, source.source.closed) == drafted


@any_setting
def test_a_file_for_tomorrow_is_not_late_and_is_judged_when_it_comes(story, arrives):
    sales = Evenings(story, arrives)
    for night in range(-27, 2):
        sales.send(night, sales.rows(night + 1, web=10 if night == 1 else 100), "13:00")
        if night == 0:
            assert sales.evening(0).troubles == []

    assert said(sales.evening(1, "23:00"), "volume").startswith("block: 2025-06-04: 10 rows")
    assert said(sales.run(1), "volume").startswith("block: 2025-06-04: 10 rows")
