"""Days that must not be served in silence: sent ahead, sent twice, nearly empty on a holiday, or lost in a snapshot."""

import random

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.test_days import states
from dq_assets_tests.sales import DAILY, Sales, said
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow
HEADER = "id,sold_at,channel,units,net"


def send(story, name, rows, when):
    story.deliver(f"sales/{name}.csv", " / ".join([HEADER, *rows]), when)


def send_ahead(story, night, rows):
    send(story, day(night), rows, f"{day(night - 1)}T13:00")


def ahead_for_a_month(story, arrives):
    sales = Sales(story, arrives)
    for night in range(-26, 2):
        send_ahead(story, night, sales.rows(night))
    assert story.run(f"{day(0)}T14:00").troubles == []
    return sales


@pytest.mark.parametrize("arrives", ["", DAILY, 'arrives: {by: "0 3 * * *", lag: 0}'])
def test_tomorrows_file_is_judged_when_it_comes(story, arrives):
    sales = ahead_for_a_month(story, arrives)
    assert states(story, "silver.sales", 1) == {1: "checked"}

    send_ahead(story, 2, sales.rows(2, store=4, web=6))
    assert said(story.run(f"{day(1)}T14:00"), "volume").startswith("block: 2025-06-04: 10 rows, expected 100")
    send_ahead(story, 2, sales.rows(2, net=1000))
    assert story.run(f"{day(1)}T15:00").blocked_by("silver.sales") == ["profile"]
    send_ahead(story, 2, sales.rows(2))
    assert story.run(f"{day(1)}T16:00").troubles == []
    assert story.run(f"{day(2)}T04:00").troubles == []
    assert states(story, "silver.sales", 1) == {1: "checked", 2: "checked"}


@pytest.mark.parametrize("arrives", ["", DAILY])
def test_a_file_of_the_next_three_days_is_judged_at_once_and_meets_their_deadlines(story, arrives):
    sales = ahead_for_a_month(story, arrives)
    send_ahead(story, 2, [*sales.rows(2), *sales.rows(3), *sales.rows(4, web=5)])
    assert said(story.run(f"{day(1)}T14:00"), "volume").startswith("block: 2025-06-06: 5 rows")

    send_ahead(story, 2, [row for night in (2, 3, 4) for row in sales.rows(night)])

    assert story.run(f"{day(1)}T15:00").troubles == []
    assert story.run(f"{day(4)}T06:00").troubles == []


def test_a_first_file_that_holds_only_tomorrow_is_served(story):
    send_ahead(story, 1, Sales(story, "").rows(1))

    assert story.run(f"{day(0)}T14:00").troubles == []


def test_a_booking_for_tomorrow_does_not_finish_today_in_a_feed_of_yesterdays(story):
    sales = Sales(story, "")
    sales.history()
    send(story, "booking", sales.rows(2, web=1), f"{day(1)}T13:00")

    assert story.run(f"{day(1)}T14:00").troubles == []


def a_month_of_files(story, name=day):
    sales = Sales(story, "")
    for night in range(-27, 1):
        send(story, name(night), sales.rows(night), f"{day(night + 1)}T02:00")
    assert sales.run(0).troubles == []
    return sales


@pytest.mark.parametrize(("name", "order"), [(day, 1), (day, -1), (lambda night: f"batch_{night + 50}", 1)])
def test_yesterdays_file_under_todays_name_is_reported_that_night(story, name, order):
    sales = a_month_of_files(story, name)

    send(story, name(1), sales.rows(0)[::order], f"{day(2)}T02:00")

    assert said(sales.run(1), "volume").startswith("block: 2025-06-03: no rows")
    send(story, name(1), sales.rows(1), f"{day(2)}T05:00")
    assert sales.run(1, "05:30").troubles == []


def test_a_correction_or_a_copy_at_the_usual_hour_is_not_taken_for_todays_file(story):
    sales = a_month_of_files(story)

    send(story, f"{day(0)} (1)", sales.rows(0), f"{day(2)}T02:00")

    assert sales.run(1).troubles == []


@pytest.mark.parametrize(("rows", "outcome"), [(1, "warn"), (15, "skip")])
def test_a_holiday_may_be_quiet_but_one_row_is_an_alarm(story, rows, outcome):
    story.settings("calendar: {holidays: US}")
    sales = Sales(story)
    sales.night(16, [row for night in range(-12, 17) for row in sales.rows(night)])

    juneteenth = sales.night(17, sales.rows(17, web=rows))

    assert juneteenth.check("silver.sales", "volume")["outcome"] == outcome
    assert states(story, "silver.sales", 17) == {17: "unchecked"}


def days(sales, nights):
    return [row for night in nights for row in sales.rows(night)]


@pytest.mark.parametrize("age", [5, 28])
@pytest.mark.parametrize("one_name", [False, True])
def test_a_snapshot_whose_new_day_has_the_wrong_year_is_held(story, age, one_name):
    sales = Sales(story, "load: snapshot")
    for night in (-2, -1, 0, 1):
        wrong = [row.replace(",2025", ",2024") for row in sales.rows(1)] if night == 1 else sales.rows(night)
        send(
            story, "all" if one_name else day(night), days(sales, range(-age, night)) + wrong, f"{day(night + 1)}T02:00"
        )
        run = sales.run(night)
        assert night == 1 or run.troubles == []

    assert said(run, "volume").startswith("block: 2025-06-03: no rows")


@pytest.mark.parametrize("window", [2, 4])
def test_a_short_day_in_a_window_of_a_few_days_is_judged_as_a_day(story, window):
    sales = Sales(story, "load: snapshot\nloss: {on_fail: report}")
    for night in range(-3, 2):
        assert sales.night(night, days(sales, range(night - window + 1, night + 1))).troubles == []
    assert states(story, "silver.sales", 1) == {1: "checked"}

    night = sales.night(2, days(sales, range(3 - window, 2)) + sales.rows(2, store=20, web=30))

    assert mentions(said(night, "volume"), "warn", "2025-06-04: 50 rows")


def test_one_old_row_does_not_keep_a_young_snapshots_days_from_being_judged(story):
    sales = Sales(story, "load: snapshot")
    old = sales.rows(-40, web=1) + days(sales, range(-4, 1))
    assert sales.night(0, old).troubles == []

    assert sales.night(1, old + sales.rows(1, web=10)).blocked_by("silver.sales") == ["volume"]


@pytest.mark.parametrize(("gaps", "outcome"), [(True, "warn"), (False, "pass")])
def test_half_a_day_with_gaps_in_its_running_numbers_is_not_a_quiet_day(story, gaps, outcome):
    sales, chance = Sales(story, "volume: {on_fail: report}"), random.Random(1)

    def orders(night, numbers=range(400)):
        return [f"A{20000 + 400 * night + n},{day(night)} 10:00:00,web,1,{chance.randrange(500, 999)}" for n in numbers]

    sales.history(rows=orders)
    night = sales.night(1, orders(1, chance.sample(range(400), 200) if gaps else range(200)))

    assert night.check("silver.sales", "profile")["outcome"] == outcome
    assert ("id skips 50% of its running numbers" in said(night, "profile")) == gaps
