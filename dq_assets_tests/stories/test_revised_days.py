"""An old day is judged by where its revisions have taken it, however small each of them is."""

import pytest

from dq_assets_tests.sales import DAILY, Sales, said
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow
BAND = f"{DAILY}\nvolume: {{warn: 10%, block: 30%}}"


def add_late_rows(sales, night, rows):
    """To the day of night 1."""
    return sales.night(night, [*sales.rows(night), *sales.rows(1, f"11:{night:02}", store=rows // 2, web=rows // 2)])


def outcome(night):
    return night.check("silver.sales", "volume")["outcome"]


def snapshot(sales, night, sizes):
    days = (sales.rows(then, web=sizes.get(then, 100)) for then in range(-27, night + 1))
    return sales.night(night, [row for rows in days for row in rows])


def test_small_steps_warn_once_they_leave_the_band_and_then_block(story):
    sales = Sales(story, BAND)
    sales.history()
    sales.night(1)

    nights = [add_late_rows(sales, night, 8) for night in (2, 3, 4, 5)]

    assert list(map(outcome, nights)) == ["pass", "warn", "pass", "block"]
    assert said(nights[-1], "volume").startswith(f"block: {day(1)}: 132 rows, expected 100")


def test_a_released_day_is_held_again_once_small_steps_have_added_up(story):
    sales = Sales(story, BAND)
    sales.history()
    sales.night(1, sales.rows(1, store=80, web=120))
    sales.release(1)

    assert [outcome(add_late_rows(sales, night, 8)) for night in (2, 3, 4)] == ["pass", "pass", "block"]


@pytest.mark.parametrize("sizes", [(108, 116), (92, 84)])
def test_an_old_day_of_a_snapshot_cannot_creep_out_of_its_band(story, sizes):
    sales = Sales(story, f"{BAND}\nload: snapshot")
    snapshot(sales, 0, {})

    inside, outside = (snapshot(sales, night, {-3: rows}) for night, rows in enumerate(sizes, 1))

    assert inside.troubles == []
    assert said(outside, "volume").startswith(f"warn: {day(-3)}: {sizes[1]} rows, expected 100")


def test_a_snapshots_new_day_is_judged_although_the_days_before_it_have_shrunk(story):
    sales = Sales(story, f"{DAILY}\nload: snapshot")
    for night in (0, 1):
        snapshot(sales, night, {})

    night = snapshot(sales, 2, {0: 55, 1: 55, 2: 55})

    assert said(night, "volume").startswith(f"block: {day(2)}: 55 rows, expected 100")
