"""What was released before versions had a record of days is still named after the upgrade."""

from datetime import date

import pytest

from dq_assets_tests.released.copies import RELEASES, copy_of
from dq_assets_tests.released.write import answer, orders


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_day_is_accepted_until_it_is_corrected(release, tmp_path):
    story = copy_of(release, tmp_path)

    def accepted():
        return [(day["table"], day["day"]) for day in answer(story, ["report"])["days"] if day["state"] == "accepted"]

    assert accepted() == [("gold.daily", "2025-06-03")]
    story.run("2025-06-05T04:05")
    assert accepted() == [("gold.daily", "2025-06-03")]
    assert story.rows("dq_days where table_name = 'silver.orders'", "day, state") == [
        (date(2025, 6, 2), "unchecked"),
        (date(2025, 6, 3), "accepted"),
        (date(2025, 6, 4), "unchecked"),
    ]

    orders(story, 3, "4,A,90,150.00,2")
    story.run("2025-06-05T04:08")

    assert accepted() == []
