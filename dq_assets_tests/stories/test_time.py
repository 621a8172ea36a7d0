import json
import os
import shutil
import subprocess
import sys

import pytest

from dq_assets_tests.sales import DAILY, Sales, said


def test_a_late_file_waits_then_warns_then_holds_and_only_warns_once_it_is_here(story):
    sales = Sales(story)
    sales.history(2)

    def bronze(at):
        night = sales.run(1, at)
        return night.status("bronze.sales"), night.check("bronze.sales", "arrival")["outcome"], night.code

    assert bronze("03:14") == ("waiting", "note", 1)
    assert bronze("03:15") == ("waiting", "warn", 1)
    assert bronze("05:00") == ("held", "block", 1)
    sales.deliver(1, at="05:30")
    assert bronze("06:00") == ("published", "warn", 0)
    assert sales.night(2).troubles == []


def test_closed_days_need_no_file(story):
    story.settings("calendar: {events: [{name: Stocktake, from: 2025-06-06, closed: true}]}")
    sales = Sales(story, f"{DAILY}\nclosed: [sat, sun]")
    sales.history(1)
    for night in (1, 2, 3):
        sales.deliver(night)

    monday = sales.run(6)
    assert (monday.troubles, monday["silver.sales"]["through"]) == ([], "2025-06-08")
    assert sales.run(7).status("bronze.sales") == "waiting"


def test_a_weekly_source_is_due_on_mondays_with_every_day_of_its_week(story):
    sales = Sales(story, 'arrives: {by: "0 3 * * 1"}')
    sales.deliver(-1, [row for night in range(-7, 0) for row in sales.rows(night)])

    friday = sales.run(3)
    assert (friday.troubles, friday["silver.sales"]["through"]) == ([], "2025-06-01")
    assert sales.run(6).status("bronze.sales") == "waiting"
    week = [row for night in range(7) if night != 2 for row in sales.rows(night)]
    assert said(sales.night(6, week), "volume") == "block: 2025-06-04: no rows"


def test_an_all_day_feed_is_held_to_both_its_deliveries_and_its_events(story):
    sales = Sales(story, "arrives: {every: 1h, error_after: 1h}")
    sales.deliver(0, sales.rows(0) + sales.rows(1, "03:20"), at="03:30")
    first = sales.run(0)
    assert (first.troubles, first["silver.sales"]["through"]) == ([], "2025-06-02")

    assert sales.run(0, "05:30").blocked_by("bronze.sales") == ["arrival"]
    sales.deliver(0, sales.rows(1, "03:21"), at="05:40", name="stale")
    assert sales.run(0, "05:45").blocked_by("silver.sales") == ["freshness"]
    sales.deliver(0, sales.rows(1, "05:45"), at="05:50", name="fresh")
    assert sales.run(0, "05:55").troubles == []


def test_nothing_waits_for_an_optional_source(story):
    sales = Sales(story, 'arrives: {by: "0 3 * * *", error_after: never}')
    sales.history(2)

    missed = sales.run(1, "12:00")
    assert (missed.code, missed.check("bronze.sales", "arrival")["outcome"]) == (0, "warn")
    assert sales.night(2).troubles == []


def test_a_day_that_will_never_come_needs_one_release(story):
    sales = Sales(story)
    sales.history(2)
    assert sales.night(2).blocked_by("bronze.sales") == ["arrival"]

    assert sales.release(2, table="bronze.sales").troubles == []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "the table has no rows"),
        (["a,,web,1,1", "b,,web,1,1"], "2 rows with no sold_at"),
        (["a,2099-01-01 00:00:00,web,1,1"], "every row is dated in the future"),
    ],
)
def test_freshness_with_nothing_to_look_at_blocks(story, rows, cause):
    assert said(Sales(story, "").night(0, rows), "freshness").startswith(f"block: {cause}")


def test_one_row_from_2099_leaves_a_source_stale(story):
    sales = Sales(story)
    sales.history(2)

    night = sales.night(1, [*sales.rows(0), "a,2099-01-01 00:00:00,web,1,1"])

    assert night.status("bronze.sales") == "waiting"
    assert "up to 2025-06-02" in said(night, "arrival", "bronze.sales")


@pytest.mark.slow
def test_the_machines_time_zone_changes_nothing(story, tmp_path):
    sales = Sales(story)
    sales.deliver(0, sales.rows(-1, "23:30") + sales.rows(0, "00:30") + sales.rows(0, "23:59"))

    def run_in(zone):
        folder = shutil.copytree(story.folder, tmp_path / zone)
        command = [sys.executable, "-m", "dq_assets", "run", "--json", "--now", "2025-06-03T04:00", "--project", folder]
        output = subprocess.run(command, env=os.environ | {"TZ": zone}, capture_output=True, check=True).stdout
        return json.loads(output)["tables"], type(story)(folder, story.always).rows("silver.sales")

    assert run_in("UTC") == run_in("Asia/Kolkata")
