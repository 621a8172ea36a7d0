"""What holds a table is not excused by the next day, nor by an edit of the check."""

import pytest

from dq_assets_tests.sales import Sales, said
from dq_assets_tests.shop import day
from dq_assets_tests.stories.test_profile import COLUMNS, IN_CENTS, begin, deliver, each, sales

pytestmark = pytest.mark.slow
EDIT = "profile: {ignore: [note]}"


def test_a_first_load_that_is_held_is_still_held_on_later_days(story):
    feed = Sales(story)
    first = feed.history(rows=lambda night: feed.rows(night, web=10) if night in (0, -9) else feed.rows(night))
    assert first.blocked_by("silver.sales") == ["volume"]

    feed.deliver(1, feed.rows(1, web=20))
    later = feed.night(2)

    assert said(later, "volume").startswith("block")
    assert [n for n in (-9, 0, 1, 2) if str(day(n)) in said(later, "volume")] == [0, 1]
    assert feed.release(2).status("silver.sales") == "published"


def undated(story, load, nights):
    story.source("s", f"columns: {COLUMNS}\nkey: [id]\nload: {load}\n")
    for night in nights:
        rows = sales(night, 100)
        lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
        story.deliver(f"s/{day(night)}.csv", " / ".join(lines), f"{day(night + 1)}T02:00")


@pytest.mark.parametrize("load", ["snapshot", "append"])
def test_an_edit_of_profile_does_not_let_a_delivery_in_cents_through(story, load):
    undated(story, load, range(-16, 0))
    assert deliver(story, 0, sales(0, 100)).troubles == []
    assert deliver(story, 1, IN_CENTS(sales(1, 100))).blocked_by("silver.s") == ["profile"]

    story.append("sources/s.yaml", EDIT)
    assert story.run(f"{day(2)}T05:00").blocked_by("silver.s") == ["profile"]

    story.edit("sources/s.yaml", "ignore: [note]", "ignore: [net]")
    assert story.run(f"{day(2)}T06:00").status("silver.s") == "published"


def test_the_newest_delivery_of_a_first_load_is_not_history(story):
    undated(story, "append", range(-16, 0))

    assert deliver(story, 0, IN_CENTS(sales(0, 100))).blocked_by("silver.s") == ["profile"]
    assert deliver(story, 1, sales(1, 100)).blocked_by("silver.s") == ["profile"]


@pytest.mark.parametrize("night", [0, -10])
def test_an_edit_of_profile_does_not_let_a_day_through_that_came_again_in_cents(story, night):
    begin(story, settings="load: merge")
    assert deliver(story, 1, sales(1) + IN_CENTS(sales(night))).blocked_by("silver.s") == ["profile"]

    story.append("sources/s.yaml", EDIT)

    assert story.run(f"{day(2)}T05:00").blocked_by("silver.s") == ["profile"]


def test_a_snapshots_day_is_cleared_by_its_correction_and_not_by_an_edit(story):
    def snapshot(last, spoil=None):
        days = [sales(night, 120) for night in range(-15, last + 1)]
        days[-1] = spoil(days[-1]) if spoil else days[-1]
        return deliver(story, last, [row for rows in days for row in rows])

    def warned():
        return story.query("select day from dq_days where table_name = 'silver.s' and len(warned) > 0")

    story.source("s", f"columns: {COLUMNS}\nkey: [id]\nevent_time: at\nload: snapshot\n")
    for night in range(15):
        snapshot(night)

    snapshot(15, each(net=lambda row: row["net"] * 4))
    assert warned() == [(day(15),)]
    assert (snapshot(16).troubles, warned()) == ([], [])

    assert snapshot(17, IN_CENTS).blocked_by("silver.s") == ["profile"]
    story.append("sources/s.yaml", EDIT)
    assert story.run(f"{day(18)}T05:00").blocked_by("silver.s") == ["profile"]


def test_fridays_file_is_not_history_to_a_first_load_on_monday(story):
    feed = Sales(story, "closed: [sat, sun]")
    weekdays = [night for night in range(-30, -2) if day(night).weekday() < 5]
    feed.deliver(-3, [row for night in weekdays for row in feed.rows(night, web=10 if night == -3 else 100)])

    assert said(feed.run(-1), "volume").startswith("block: 2025-05-30")
