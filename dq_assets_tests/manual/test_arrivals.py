"""The two timelines in docs/arrivals.md are what a run gives."""

import pytest

from dq_assets_tests.manual.pages import ROOT, Page, spans
from dq_assets_tests.story import Story

PAGE = Page(ROOT / "docs/arrivals.md")
DAYS = {"Sun": "2025-06-01", "Mon": "2025-06-02", "Tue": "2025-06-03"}


def shop(folder, settings, sunday_lands):
    story = Story(folder)
    story.source("orders", f"columns: {{id: text, ordered_at: timestamp}}\nkey: id\n{settings}")
    story.model(
        "gold.daily",
        "select _day as order_date, count(*) as orders from silver.orders group by all",
        "day: order_date\ngrain: {key: order_date, aggregates: silver.orders}",
    )
    story.deliver("orders/2025-06-01.csv", "id,ordered_at / 1,2025-06-01 10:00", sunday_lands)
    return story


def test_the_late_night(tmp_path):
    story = shop(tmp_path, PAGE.blocks[0][1], "2025-06-02T02:00")
    story.run("2025-06-02T02:30")

    for time, happened, bronze, arrival, gold, through in PAGE.rows("A late night"):
        if "landed at 05:30" in happened:
            rows = "id,ordered_at / 2,2025-06-02 10:00 / 3,2025-06-03 01:00"
            story.deliver("orders/2025-06-02.csv", rows, "2025-06-03T05:30")
        weekday, clock = time.split()
        night = story.run(f"{DAYS[weekday]}T{clock}")

        assert [
            night.status("bronze.orders"),
            night.check("bronze.orders", "arrival")["outcome"],
            night.status("gold.daily"),
            night["gold.daily"]["through"],
        ] == [*spans(bronze + arrival + gold), DAYS[through]], time
    assert str(story.rows("gold.daily", "order_date")[-1][0]) == DAYS["Tue"]


@pytest.mark.parametrize("row", PAGE.rows("How far a table has got"), ids=lambda row: row[0])
def test_through(tmp_path, row):
    arrives, _, source, model = row
    settings = "event_time: ordered_at\n" + "".join(f"arrives: {rhythm}" for rhythm in spans(arrives))

    night = shop(tmp_path, settings, "2025-06-02T02:00").run("2025-06-03T04:00")

    assert (night["silver.orders"]["through"], night["gold.daily"]["through"]) == (DAYS[source], DAYS[model])
