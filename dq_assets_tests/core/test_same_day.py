"""Which senders' files hold the whole of the day on which they land."""

import pytest

from dq_assets.core.calendar import Calendar
from dq_assets.core.deliveries import Arrival
from dq_assets.core.same_day import SendingHabit
from dq_assets_tests.core.test_deadlines import ZONE, at, june, standing

SENDERS = {
    # the hours at which it sends; a file's rows, by days before its own date; whether the last file ends the day
    "the day, that evening": ([18], {0: 100}, True),
    "the day's rates, that morning": ([9], {0: 100}, True),
    "the day and some late rows": ([18], {0: 100, 1: 5}, True),
    "the last three days": ([13], {0: 100, 1: 100, 2: 100}, True),
    "the last two days": ([22], {0: 100, 1: 100}, True),
    "yesterday and the first hours": ([2], {0: 8, 1: 92}, False),
    "everything so far, at night": ([2], {0: 8, 1: 100, 2: 100}, False),
    "since the last export, at noon": ([12], {0: 50, 1: 50}, False),
    "since the last export, at six": ([18], {0: 75, 1: 25}, False),
    "each hour": (range(24), {0: 4}, False),
}


@pytest.mark.parametrize(("hours", "rows", "whole"), SENDERS.values(), ids=SENDERS)
def test_a_senders_habit(hours, rows, whole):
    arrivals = []
    for day in range(1, 11):
        held = {june(day - back): count for back, count in rows.items()}
        arrivals += [Arrival(at(f"{day} {hour:02}:00"), held.keys(), f"{day} {hour}", "", held) for hour in hours]

    assert SendingHabit(arrivals, Calendar(ZONE)).is_whole(june(10)) == whole


@pytest.mark.parametrize(("rows", "whole"), [(100, True), (55, False)])
def test_an_early_file_from_a_sender_of_mornings_ends_the_day_only_if_it_is_full(rows, whole):
    arrivals = [Arrival(at(f"{day + 1} 02:00"), {june(day)}, str(day), "", {june(day): 100}) for day in range(1, 10)]
    early = Arrival(at("10 15:00"), {june(10)}, "early", "", {june(10): rows})

    assert SendingHabit([*arrivals, early], Calendar(ZONE)).is_whole(june(10)) == whole


def test_todays_first_rows_in_yesterdays_file_are_not_a_day_however_small_the_feed():
    rows = {june(2): 1, june(3): 1}

    assert not SendingHabit([Arrival(at("3 05:30"), rows, "a", "", rows)], Calendar(ZONE)).is_whole(june(3))


@pytest.mark.parametrize(("by", "finished"), [("0 9 * * *", 3), ("0 * * * *", 2)])
def test_with_no_lag_one_deadline_a_day_finishes_it_and_the_first_of_many_does_not(by, finished):
    landed = {"3 00:30": [2], "3 08:30": [3]}

    assert standing({"by": by, "lag": 0}, landed, "3 09:10").watermarks.finished == june(finished)
