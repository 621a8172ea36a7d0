from datetime import date, timedelta

import pytest

from dq_assets.checks.kinds.loss.causes import left_the_window


def days(first, last, weekends=True):
    first, last = date.fromisoformat(f"2025-{first}"), date.fromisoformat(f"2025-{last}")
    every = (first + timedelta(n) for n in range((last - first).days + 1))
    return {day: 10 for day in every if weekends or day.weekday() < 5}


@pytest.mark.parametrize(
    ("before", "after", "days_passed", "rolls"),
    [
        (days("05-04", "06-03"), days("05-05", "06-04"), 0, True),
        (days("05-04", "06-03"), days("05-07", "06-06"), 0, True),
        (days("05-04", "06-03"), days("05-05", "06-03"), 1, True),
        (days("06-03", "06-03"), days("06-04", "06-04"), 0, True),
        (days("05-09", "06-03", weekends=False), days("05-13", "06-05", weekends=False), 0, True),
        (days("03-01", "05-31"), days("04-01", "06-01"), 0, True),
        (days("05-05", "06-01"), days("05-12", "06-02"), 0, True),
        (days("05-04", "06-03"), days("05-05", "06-03"), 0, False),
        (days("05-04", "06-03"), days("05-07", "06-04"), 0, False),
        (days("05-04", "06-03"), days("06-04", "06-04"), 1, False),
        (days("03-01", "06-10"), days("04-01", "06-11"), 0, False),
        (days("05-01", "05-31"), days("06-01", "06-01"), 1, False),
    ],
)
def test_the_oldest_days_may_leave_as_fast_as_the_window_moves(before, after, days_passed, rolls):
    lost = before.keys() - after.keys()

    assert left_the_window(before, after, lost, max(after), days_passed) == (lost if rolls else set())
