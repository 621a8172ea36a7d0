"""A day that has only begun, or that a table never got, is not ready, whichever table is promised."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.test_days import at, report, states
from dq_assets_tests.oncall.test_days_of_every_feed import CAN_BE_USED, said, shop
from dq_assets_tests.sales import DAILY
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow


def go_without(sales, night):
    sales.run(night, "06:30")
    assert sales.story.dq("release", "bronze.sales", "--reason", "lost", *at(night, "06:35")).code == 0
    sales.run(night, "06:40")


def test_a_promise_of_the_published_copy_is_one_of_its_tables(story):
    sales = shop(story)
    story.settings(f"""
        sla: {{ready_by: '07:00', tables: [publish.bi]}}
        connections: {{dwh: {{url: 'duckdb:///{story.folder}/bi.duckdb'}}}}
        publish: {{bi: {{schema: analytics}}}}
        """)
    sales.history()
    assert said(story, 0)[0] == "good"

    go_without(sales, 1)

    assert report(story, 1)["met"] is False and "are missing" in said(story, 1)[1]


def test_a_promise_of_bronze_is_not_kept_by_a_file_that_silver_holds(story):
    sales = shop(story)
    story.settings("sla: {ready_by: '07:00', tables: [bronze.sales]}")
    sales.history()
    assert said(story, 0)[0] == "good"

    sales.night(1, sales.rows(1, web=3))

    assert report(story, 1)["met"] is False and CAN_BE_USED not in said(story, 1)[1]


@pytest.mark.parametrize("arrives", ["", DAILY])
def test_a_days_first_rows_in_yesterdays_file_do_not_meet_the_sla(story, arrives):
    sales = shop(story, arrives)
    sales.history()
    sales.night(1, [*sales.rows(1), *sales.rows(2, "01:00", web=3)])
    assert said(story, 1)[0] == "good"

    go_without(sales, 2) if arrives else sales.run(2)

    assert report(story, 2)["met"] is False and said(story, 2)[0] == "bad"
    sales.deliver(2, at="09:00")
    sales.night(3)
    assert report(story, 3)["met"] is True and states(story, "gold.daily", 2) == {2: "checked", 3: "checked"}


def test_a_day_that_the_files_have_skipped_is_missing_while_it_holds_the_table(story):
    sales = shop(story, "")
    sales.history()

    assert sales.night(2).blocked_by("silver.sales") == ["volume"]

    assert states(story, "gold.daily", 1) == {1: "missing", 2: "held"}
    assert mentions(said(story, 2)[1], f"Missing, with no rows: {day(1)}")


def test_an_edit_to_a_check_does_not_hold_an_old_release_against_today(story):
    sales = shop(story, DAILY + "\nvolume: {warn: 10%, block: 30%}")
    sales.history()
    sales.night(1, sales.rows(1, store=4, web=6))
    sales.release(1)
    sales.night(2)
    story.edit("sources/sales.yaml", "30%", "35%")

    sales.night(3)

    tone, words = said(story, 3)
    assert tone == "good" and f"Accepted, although a check failed: {day(1)}" in words
