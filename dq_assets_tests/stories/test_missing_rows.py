"""When a day's rows are missed, and when it is too early to miss them."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import DAILY, Sales, said
from dq_assets_tests.shop import day
from dq_assets_tests.stories.test_same_evening import EVENING, Evenings

pytestmark = pytest.mark.slow


def in_year(year, rows):
    return [row.replace(",2025-", f",{year}-") for row in rows]


@pytest.mark.parametrize("year", [None, 2024, 2026, 1970], ids=lambda year: str(year or "no rows"))
def test_with_no_deadline_a_morning_file_that_lacks_its_day_is_held_that_night(story, year):
    sales = Sales(story, "")
    sales.history()

    night = sales.night(1, in_year(year, sales.rows(1)) if year else [])

    assert night.code == 1
    assert said(night, "volume").startswith("block: 2025-06-03: no rows, expected 100")
    assert story.query("select count(*) from silver.sales") == [(2800,)]
    sales.deliver(1, at="05:00")
    assert sales.run(1, "05:10").troubles == []
    assert story.query("select count(*) from silver.sales") == [(2900,)]


def test_an_evening_file_with_no_rows_is_held_that_evening_and_may_be_released(story):
    sales = Evenings(story, "").month()

    sales.send(1, [])

    assert said(sales.evening(1), "volume").startswith("block: 2025-06-03: no rows")
    assert sales.release(1).status("silver.sales") != "held"
    sales.send(2)
    assert sales.evening(2).troubles == []


@pytest.mark.parametrize("nights", [[-3], range(-90, -70)], ids=["a late row", "a backfill"])
def test_old_rows_that_land_before_the_mornings_file_do_not_stand_for_it(story, nights):
    sales = Sales(story, "")
    sales.history()

    sales.deliver(1, [row for night in nights for row in sales.rows(night, "11:00", web=1)], "01:00", "-old")

    assert "2025-06-03" not in said(sales.run(1, "01:30"), "volume")


def test_an_empty_part_is_not_taken_for_the_whole_day(story):
    sales = Sales(story, "")
    for night in range(-7, 1):
        sales.deliver(night, sales.rows(night, store=1), "01:00", "-store")
        sales.deliver(night, sales.rows(night, web=99), "02:00", "-web")
    sales.run(0)

    sales.deliver(1, [], "01:00", "-store")

    assert sales.run(1, "01:30").troubles == []


def test_a_closed_day_may_have_a_file_with_no_rows(story):
    sales = Sales(story, "closed: [tue]")
    sales.history()

    assert sales.night(1, []).troubles == []


@pytest.mark.parametrize("year", [2024, 2052])
def test_a_few_rows_of_another_year_are_told_of(story, year):
    sales = Sales(story)
    sales.history()

    night = sales.night(1, sales.rows(1)[:95] + in_year(year, sales.rows(1)[95:]))

    assert mentions(said(night, "freshness"), "warn", "5 rows", f"{year}-06-03", "landing/sales/2025-06-03.csv")
    assert story.query("select check_name from dq_incidents") == [("freshness",)]


def test_a_source_of_bookings_may_have_rows_far_ahead(story):
    sales = Sales(story)
    sales.deliver(0, [row for night in range(-27, 20) for row in sales.rows(night, web=100 if night < 1 else 1)])
    sales.run(0)

    assert sales.night(1, sales.rows(1) + sales.rows(200, web=1)).troubles == []


def growing(story):
    """Seven tenths of a day come at 18:00, and the rest at 06:00."""
    sales = Evenings(story, EVENING)
    for night in range(-27, 2):
        sales.send(night, sales.rows(night, "10:00", web=70))
        if night < 1:
            sales.deliver(night, sales.rows(night, "22:00", web=30), "06:00", "-rest")
    assert sales.evening(1).troubles == []
    return sales


def test_a_day_that_is_due_on_the_day_and_grows_after_midnight_is_judged_when_it_has_grown(story):
    sales = growing(story)
    assert sales.run(1, "04:00").troubles == []

    sales.deliver(1, sales.rows(1, "22:00", web=30), "06:00", "-rest")

    assert said(sales.run(1, "06:10"), "volume").startswith("pass: 2025-06-03: 100 rows")


def test_a_day_whose_rest_does_not_come_at_its_hour_is_judged_as_it_stands(story):
    assert said(growing(story).run(1, "09:00"), "volume").startswith("block: 2025-06-03: 70 rows, expected 100")


def test_a_day_that_was_not_built_because_of_a_question_is_not_called_empty(story):
    sales = Sales(story, f"load: merge\n{DAILY}")
    sales.history()
    rows = [row for clock in ("09:00", "10:00", "11:00", "12:00") for row in sales.rows(1, clock, store=10, web=15)]
    sales.night(1, rows)

    sales.deliver(1, [f"new{row}" for row in rows], "09:00")
    night = sales.night(2)

    assert night.blocked_by("silver.sales") == ["unique"]
    assert night.check("silver.sales", "volume")["outcome"] == "skip"
    story.append("sources/sales.yaml", "same_path: adds")
    assert said(sales.run(2, "05:00"), "volume").startswith("block: 2025-06-03: 200 rows")


def snapshot(sales, night, first, net):
    """`net` gives the amount of the rows of a day."""
    amounts = {n: net(n) for n in range(first, night + 1)}
    rows = [
        f"{n}-{k},{day(n)} 10:00:00,web,1,{amount and amount + (n * k) % 7 + k % 5}"
        for n, amount in amounts.items()
        for k in range(40)
    ]
    return sales.night(night, rows)


@pytest.mark.parametrize("nights", [0, 1, 3])
def test_a_young_snapshots_new_day_in_cents_is_held_until_it_is_corrected(story, nights):
    sales = Sales(story, "load: snapshot")
    for night in range(nights):
        assert snapshot(sales, night, -40, lambda n: 20).troubles == []

    held = snapshot(sales, nights, -40, lambda n: 2000 if n == nights else 20)

    assert mentions(said(held, "profile"), "block", str(day(nights)), "net", "times its usual size")
    assert snapshot(sales, nights + 1, -40, lambda n: 20).troubles == []


def test_a_young_snapshots_new_day_may_be_empty_only_if_new_days_have_been(story):
    sales = Sales(story, "load: snapshot")
    snapshot(sales, 0, -40, lambda n: 20)

    assert mentions(said(snapshot(sales, 1, -40, lambda n: "" if n == 1 else 20), "profile"), "block", "net", "empty")


def test_a_new_day_in_cents_is_held_in_a_snapshot_of_the_last_twelve_days(story):
    sales = Sales(story, "load: snapshot")
    for night in range(14):
        assert snapshot(sales, night, night - 11, lambda n: 20).troubles == []

    held = snapshot(sales, 14, 3, lambda n: 2000 if n == 14 else 20)

    assert mentions(said(held, "profile"), "block", str(day(14)), "net", "times its usual size")
