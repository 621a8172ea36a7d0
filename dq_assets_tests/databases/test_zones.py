"""A zone whose name Postgres also knows as an abbreviation still has its summer time."""

from datetime import date

import pytest

from dq_assets_tests.databases.mart import CONNECTION
from dq_assets_tests.story import ZONE

pytestmark = pytest.mark.services


@pytest.mark.parametrize(("zone", "summer_offset"), [("CET", 2), ("EET", 3), ("WET", 1), ("Europe/Berlin", 2)])
def test_the_first_hour_of_a_summer_day_is_of_that_day(story, pg, zone, summer_offset):
    pg.do("create table mart.orders (id int, at timestamptz)")
    pg.do(f"insert into mart.orders values (1, '2025-06-02 00:30+0{summer_offset}')")
    story.settings(CONNECTION)
    story.edit("dq.yaml", ZONE, zone)
    story.write("watched/orders.yaml", "table: mart.orders\nkey: [id]\nevent_time: at")

    story.run()

    assert story.rows("dq_days", "day, row_count") == [(date(2025, 6, 2), 1)]
