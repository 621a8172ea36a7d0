"""A day that is empty, partial or taken away is called so, and for the right reason."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.test_days import at, report, states, unresolved
from dq_assets_tests.oncall.test_days_of_every_feed import CAN_BE_USED, LAGGED, TOTALS, said, shop
from dq_assets_tests.sales import DAILY
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow

SNAPSHOT = f"{DAILY}\nload: snapshot"
ONLY_REPORTS = "volume: {on_fail: report}"


def test_a_day_whose_file_is_rejected_is_no_longer_ready_in_a_feed_with_no_deadline(story):
    sales = shop(story, "")
    sales.history()
    sales.night(1)
    assert said(story, 1)[0] == "good"
    story.dq("reject", f"landing/sales/{day(1)}.csv", "--reason", "a test export", *at(1, "08:00"))

    sales.run(1, "08:10")

    tone, words = said(story, 1, "08:20")
    assert tone == "bad" and "in doubt" in words
    sales.deliver(1, sales.rows(1, "11:00"), "09:00", name="b")
    sales.run(1, "09:10")
    assert said(story, 1, "09:20")[0] == "good"


def test_a_day_that_a_whole_models_filter_has_emptied_is_missing(story):
    sales = shop(story, gold="grain: {key: [day]}", code=TOTALS.replace("group by", "where units = 1 group by"))
    sales.history()

    sales.night(1, sales.rows(1, units=2))

    assert states(story, "gold.daily", 1) == {1: "missing"} and said(story, 1)[0] == "bad"
    sales.night(2)
    assert states(story, "gold.daily", 1) == {1: "missing", 2: "checked"}
    story.edit("models/gold/daily.sql", "units = 1", "units > 0")
    sales.run(2, "05:00")
    assert states(story, "gold.daily", 1) == {2: "checked"}


def test_the_first_rows_of_a_lagging_feeds_next_day_are_provisional(story):
    sales = shop(story, LAGGED)
    sales.night(0, [row for night in range(-28, 0) for row in sales.rows(night)])

    sales.night(1, [*sales.rows(0), *sales.rows(1, "00:10", web=3)])

    assert states(story, "gold.daily") == states(story, "silver.sales") == {0: "checked", 1: "provisional"}
    assert "More rows of the day are expected" in said(story, 1)[1]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ('arrives: {by: "0 3 * * *", error_after: never}', "but provisional"),
        (f"{DAILY}\nclosed: [wed]", "when it is closed"),
    ],
)
def test_a_day_with_only_its_first_rows_is_amber_for_that_reason(story, settings, reason):
    sales = shop(story, settings)
    sales.history()
    sales.night(1, [*sales.rows(1), *sales.rows(2, "01:00", web=3)])

    sales.run(2, "06:00")

    tone, words = said(story, 2)
    assert tone == "warn" and reason in words and "too little" not in words


def test_a_gap_in_history_is_listed_with_no_rows_until_it_is_filled(story):
    sales = shop(story)
    sales.history(rows=lambda night: [] if night == -3 else sales.rows(night))
    gap = f"dq_days where day = '{day(-3)}' and table_name = 'silver.sales'"
    assert story.rows(gap, "row_count, state") == [(0, "unchecked")] and said(story, 0)[0] == "good"

    sales.night(1, [*sales.rows(-3), *sales.rows(1)])

    assert story.rows(gap, "row_count, state") == [(100, "checked")]


def test_a_short_day_is_named_where_volume_only_reports(story):
    sales = shop(story, f"{DAILY}\n{ONLY_REPORTS}")
    sales.history()

    assert sales.night(1, sales.rows(1, store=4, web=6)).troubles == unresolved(story) == []

    tone, words = said(story, 1)
    assert tone == "good" and mentions(words, "far from the usual", "silver.sales") and CAN_BE_USED not in words
    assert story.rows("dq_days where len(warned) > 0 and table_name = 'silver.sales'", "day") == [(day(1),)]
    sales.night(2)
    assert CAN_BE_USED in said(story, 2)[1]


@pytest.mark.parametrize("edit", [ONLY_REPORTS, "volume: {warn: 20%, block: 50%}"])
def test_an_edit_of_volume_leaves_an_accepted_failure_on_its_own_day(story, edit):
    sales = shop(story)
    sales.history()
    sales.night(1, sales.rows(1, store=4, web=6))
    sales.release(1)
    story.append("sources/sales.yaml", edit)

    sales.night(2)

    assert states(story, "gold.daily", 1) == {1: "accepted", 2: "checked"}
    assert said(story, 2)[0] == "good" and report(story, 2)["accepted"] == []


def test_a_snapshot_that_is_held_in_bronze_holds_only_the_days_that_it_changes(story):
    sales = shop(story, SNAPSHOT)
    sales.history()
    rows = [row for night in (*range(-27, 1), 2) for row in sales.rows(night)]

    sales.deliver(2, [*rows, *sales.rows(-1, "11:00", web=1)])
    sales.run(2)

    assert states(story, "gold.daily", -2) == {-2: "unchecked", -1: "held", 0: "checked", 1: "missing", 2: "held"}


@pytest.mark.parametrize("load", [2, 3])
def test_an_old_day_may_not_shrink_in_a_young_snapshot(story, load):
    sales = shop(story, SNAPSHOT)
    sales.history()
    if load == 3:
        assert sales.night(1, [row for night in range(-27, 2) for row in sales.rows(night)]).troubles == []

    rows = [row for night in range(-27, load) for row in sales.rows(night)[: 60 if night == -5 else 100]]

    assert sales.night(load - 1, rows).blocked_by("silver.sales") == ["loss"]
