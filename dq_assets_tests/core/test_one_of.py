"""`one_of` chooses the same days, whether it lists them or gives them as a range."""

from datetime import date, timedelta

import duckdb
import pytest

from dq_assets.core.sql import name, one_of, sql

DAYS = [date(2025, 5, 25) + timedelta(n) for n in range(12)]


@pytest.mark.parametrize(
    "wanted",
    [
        DAYS[2:4],
        DAYS[2:10],
        DAYS[9:1:-1],
        [None, *DAYS[2:10]],
        DAYS[1:5] + DAYS[6:11],
        DAYS[1:5] + DAYS[3:4] + DAYS[6:9],
    ],
    ids=["few", "in a row", "backwards", "with none", "a gap", "a gap and a repeat"],
)
def test_it_is_true_of_the_days_given_and_false_of_all_others(wanted):
    query = sql("select d, {c} from unnest(?) as days(d)", c=one_of(name("d"), wanted))

    found = duckdb.connect().execute(query, [[None, *DAYS]]).fetchall()

    assert dict(found) == {day: day in wanted for day in [None, *DAYS]}
