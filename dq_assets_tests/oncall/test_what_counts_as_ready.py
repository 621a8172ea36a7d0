"""Gold is ready only if it has what was due, whatever the feed's rhythm and whenever the run was made."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.test_days import BY_DAY, WHOLE, at, report, states
from dq_assets_tests.oncall.test_days_of_every_feed import CAN_BE_USED, SLA, TOTALS, said, shop
from dq_assets_tests.sales import DAILY, Sales
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow


def release(story, table, night):
    assert story.dq("release", table, "--reason", "an outage", *at(night, "04:05")).code == 0
    assert story.run(f"{day(night + 1)}T04:10").code == 0


def stock(story, arrives=DAILY):
    story.settings(SLA)
    story.source("stock", f"columns: {{id: text, n: integer}}\nkey: [id]\nload: snapshot\n{arrives}")
    story.model("gold.daily", "select id, n from silver.stock", "grain: {key: [id], keeps: silver.stock}")


def count_stock(story, night, when):
    story.deliver(f"stock/{day(night)}.csv", f"id,n / a,{night} / b,2", when)


def that_evening(story, sales, night, *flags, **channels):
    rows = ["id,sold_at,channel,units,net", *sales.rows(night, **channels)]
    story.deliver(f"sales/{day(night)}.csv", " / ".join(rows), f"{day(night)}T18:00")
    return story.run(f"{day(night)}T19:00", *flags)


@pytest.mark.parametrize("arrives", [DAILY, 'arrives: {by: "0 3 * * *", lag: 2}'])
def test_an_undated_feed_that_is_released_without_its_delivery_misses_the_sla(story, arrives):
    stock(story, arrives)
    count_stock(story, 0, f"{day(1)}T02:00")
    story.run(f"{day(1)}T04:00")
    story.run(f"{day(2)}T04:00")

    release(story, "bronze.stock", 1)

    assert report(story, 1)["met"] is False and "are missing" in said(story, 1)[1]
    count_stock(story, 2, f"{day(3)}T02:00")
    story.run(f"{day(3)}T04:00")
    assert report(story, 2)["attainment"] == {"met": 2, "days": 3}


def test_a_silence_of_hours_in_an_undated_feed_is_no_missing_day(story):
    stock(story, "arrives: {every: 1h}")
    count_stock(story, 0, f"{day(1)}T00:30")
    story.run(f"{day(1)}T01:00")
    story.run(f"{day(1)}T04:00")
    release(story, "bronze.stock", 0)
    count_stock(story, 1, f"{day(2)}T00:30")

    story.run(f"{day(2)}T01:00")

    assert states(story, "gold.daily", 1) == {1: "accepted"} and report(story, 1)["met"] is True


@pytest.mark.parametrize("gold", ["grain: {key: [day]}", "grain: {key: [day]}\nday: day"])
def test_a_day_is_missing_from_a_model_whose_grain_names_no_parent(story, gold):
    sales = shop(story, gold=gold)
    sales.history()
    sales.run(1)

    release(story, "bronze.sales", 1)

    assert states(story, "gold.daily", 1) == {1: "missing"} and report(story, 1)["met"] is False


def test_a_missing_day_is_not_held_against_the_closed_day_after_it(story):
    sales = shop(story, f"{DAILY}\nclosed: [wed]")
    sales.history(rows=lambda night: [] if day(night).weekday() == 2 else sales.rows(night))
    sales.run(1)
    release(story, "bronze.sales", 1)

    sales.run(2)

    assert report(story, 2)["attainment"] == {"met": 2, "days": 3}


def test_a_model_of_two_sources_is_not_plainly_ready_without_the_optional_one(story):
    both = "select _day as day, net from silver.sales union all select day, net from silver.post"
    sales = shop(
        story, gold="grain: {key: [day]}\nday: day", code=f"select day, sum(net) as net from ({both}) group by 1"
    )
    optional = 'arrives: {by: "0 3 * * *", error_after: never}'
    story.source("post", f"columns: {{day: date, net: integer}}\nkey: [day]\nevent_time: day\n{optional}")
    story.deliver("post/a.csv", " / ".join(["day,net", *(f"{day(night)},5" for night in range(-27, 1))]))
    sales.history()
    assert said(story, 0)[0] == "good"

    sales.night(1)

    tone, words = said(story, 1)
    assert tone == "warn" and mentions(words, "optional delivery did not come", "bronze.post")
    assert CAN_BE_USED not in words and report(story, 1)["met"] is True


def test_an_evening_run_that_left_gold_out_does_not_make_it_ready(story):
    sales = shop(story)
    sales.history()

    that_evening(story, sales, 1, "--select", "bronze.sales", "--select", "silver.sales")

    assert (said(story, 1)[0], report(story, 1)["met"]) == ("bad", False)


def test_a_file_that_was_rejected_that_evening_does_not_meet_the_sla(story):
    sales = shop(story)
    sales.history()
    that_evening(story, sales, 1)

    story.dq("reject", f"landing/sales/{day(1)}.csv", "--reason", "a test export", *at(0, "20:00"))

    assert report(story, 1)["met"] is False


def test_a_model_that_reads_the_date_is_not_ready_until_the_morning(story):
    code = TOTALS.replace("group by", "where _day < current_date group by")
    sales = shop(story, gold="grain: {key: [day]}", code=code)
    sales.history()
    that_evening(story, sales, 1)
    assert report(story, 1, "03:00")["ready_at"] is None

    sales.run(1)

    assert report(story, 1)["met"] is True


def test_a_whole_model_is_judged_by_the_day_that_came_that_evening(story):
    sales = shop(story, gold=WHOLE)
    story.model("gold.total", "select 1 as one, sum(net) as net from gold.daily", "grain: {key: [one]}")
    sales.history()

    that_evening(story, sales, 1)

    assert states(story, "gold.daily", 1) == states(story, "gold.total", 1) == {1: "checked"}
    tone, words = said(story, 1)
    assert tone == "good" and CAN_BE_USED in words and "were due" not in words


def test_an_undated_feed_that_is_due_that_evening_is_ready_with_that_day(story):
    stock(story, 'arrives: {by: "0 20 * * *", lag: 0}')
    for night in (0, 1):
        count_stock(story, night, f"{day(night)}T19:00")
        story.run(f"{day(night)}T20:05")

    assert report(story, 1)["met"] is True and "were due" not in said(story, 1)[1]


def test_a_model_that_breaks_in_the_morning_leaves_the_evenings_figures_ready(story):
    story.settings(SLA)
    story.model("gold.daily", TOTALS, BY_DAY)
    sales = Sales(story)
    sales.history()
    that_evening(story, sales, 1)
    story.edit("models/gold/daily.sql", "sum(net)", "sum(gross)")

    sales.run(1)

    assert not report(story, 1)["in_doubt"] and "newer data on hold" in said(story, 1)[1]


@pytest.mark.parametrize("late_rows", [2, 300], ids=["published", "held"])
def test_gold_that_a_run_left_out_is_not_called_what_was_last_delivered(story, late_rows):
    sales = shop(story)
    story.model("gold.total", "select 1 as one, sum(net) as net from gold.daily", "grain: {key: [one]}")
    sales.history()
    sales.night(1)
    sales.deliver(1, sales.rows(1, "11:00", web=late_rows), "05:00", "_late")

    story.run(f"{day(2)}T05:10", "--select", "bronze.sales", "--select", "silver.sales")

    assert states(story, "gold.daily", 1) == states(story, "gold.total", 1) == {1: "held"}
    tone, words = said(story, 1)
    assert tone == "warn" and "newer data on hold" in words
    if late_rows == 2:
        sales.run(1, "08:00")
        assert said(story, 1, "08:30")[0] == "good"


@pytest.mark.parametrize("dated", ["", "event_time: at"])
def test_a_model_is_not_ready_while_one_of_its_sources_is_released_without_its_delivery(story, dated):
    code = f"select day, net - (select count(*) from silver.refunds) as net from ({TOTALS})"
    sales = shop(story, gold="grain: {key: [day]}", code=code)
    story.source("refunds", f"columns: {{id: text, at: date}}\nkey: [id]\n{dated}\n{DAILY}")
    story.deliver("refunds/0.csv", f"id,at / a,{day(0)}", f"{day(1)}T02:00")
    sales.history()
    sales.night(1)

    release(story, "bronze.refunds", 1)

    tone, words = said(story, 1)
    assert report(story, 1)["met"] is False
    assert tone == "bad" and mentions(words, "incomplete", "without silver.refunds for Tuesday 3 June")
    story.deliver("refunds/1.csv", f"id,at / b,{day(1)}", f"{day(2)}T08:00")
    sales.run(1, "08:30")
    assert report(story, 1, "09:00")["ready_at"].endswith("12:30:00+00:00")


@pytest.mark.parametrize("late", [False, True])
def test_an_undated_feeds_missing_day_stays_missing_unless_its_own_file_comes(story, late):
    stock(story)
    count_stock(story, 0, f"{day(1)}T02:00")
    story.run(f"{day(1)}T04:00")
    story.run(f"{day(2)}T04:00")
    release(story, "bronze.stock", 1)
    if late:
        count_stock(story, 1, f"{day(2)}T09:00")

    for night in (2, 3):
        count_stock(story, night, f"{day(night + 1)}T02:00")
        story.run(f"{day(night + 1)}T04:00")

    assert states(story, "gold.daily", 1) == {3: "checked"} | ({} if late else {1: "missing"})
    assert said(story, 3)[0] == "good"


def test_a_restatement_colours_one_report(story):
    sales = shop(story)
    sales.history()
    assert story.dq("close", "gold.daily", "--through", day(-2), "--reason", "booked", *at(0, "09:00")).code == 0
    sales.night(1, [*sales.rows(1), *sales.rows(-3, "11:00", web=1)])
    release(story, "gold.daily", 1)
    assert "with 1 restatement" in said(story, 1)[1]

    sales.night(2)

    assert said(story, 2)[0] == "good" and report(story, 2)["restatements"] == []
