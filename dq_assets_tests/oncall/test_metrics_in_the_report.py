"""What a metric check finds of a day, or cannot find, reaches that day's report."""

import pytest

from dq_assets_tests.oncall.test_days_of_every_feed import said, shop
from dq_assets_tests.oncall.test_what_counts_as_ready import that_evening
from dq_assets_tests.sales import DAILY

pytestmark = pytest.mark.slow


def by_channel(story, on_fail, days=10):
    sales = shop(
        story,
        f"{DAILY}\nprofile: {{on_fail: report}}\nvolume: {{on_fail: report}}",
        "grain: {key: [day, channel], aggregates: silver.sales}\nday: day\n"
        f"checks: [{{name: takings, plausible: {{metric: sum(net), by: [channel], within: 20%}}, on_fail: {on_fail}}}]",
        "select _day as day, channel, sum(net) as net from silver.sales group by all",
    )
    assert sales.history(days).troubles == []
    return sales


def test_small_revisions_of_an_old_day_add_up(story):
    sales = by_channel(story, "block")
    sales.night(1)
    sales.deliver(1, sales.rows(1, net=11))
    assert sales.night(2).troubles == []
    assert sales.night(3).troubles == []

    sales.deliver(1, sales.rows(1, net=13))

    assert sales.night(4).blocked_by("gold.daily") == ["takings"]


def test_a_segment_that_vanishes_fails_once(story):
    sales = by_channel(story, "block")

    night = sales.night(1, sales.rows(1, store=40))

    assert "channel=web on 2025-06-03: no rows" in night["gold.daily"]["message"]
    assert sales.release(1, table="gold.daily").troubles == []
    assert sales.night(2, sales.rows(2, store=40)).troubles == []


def test_a_days_warning_stays_in_its_report_when_the_next_evening_is_good(story):
    sales = by_channel(story, "warn")
    that_evening(story, sales, 1, net=20)
    assert "1 warning is listed" in said(story, 1)[1] and "has a warning" not in said(story, 1)[1]

    that_evening(story, sales, 2)

    assert "The day has a warning from takings of gold.daily" in said(story, 1, "19:30")[1]
    assert "warning" not in said(story, 2)[1]


def test_the_report_says_that_a_check_is_too_young_to_judge(story):
    sales = by_channel(story, "block", days=6)
    sales.night(1)
    assert "too little like this day for takings of gold.daily" in said(story, 1)[1]

    sales.night(2)

    assert "too little" not in said(story, 2)[1]
