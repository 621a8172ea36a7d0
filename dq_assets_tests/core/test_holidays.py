from datetime import date

import pytest

from dq_assets.core.calendar import public_holidays

EASTER_MONDAY, PEACE_FESTIVAL = date(2025, 4, 21), date(2025, 8, 8)


@pytest.mark.parametrize(
    ("code", "day", "off"),
    [
        ("DE-Augsburg", PEACE_FESTIVAL, True),
        ("de-augsburg", PEACE_FESTIVAL, True),
        ("DE-BY", PEACE_FESTIVAL, False),
        ("DE-Bayern", date(2025, 1, 6), True),
        ("gb-eng", EASTER_MONDAY, True),
        ("GB-SCT", EASTER_MONDAY, False),
        ("us", date(2025, 7, 4), True),
    ],
)
def test_a_place_has_its_own_holidays_in_any_spelling(code, day, off):
    assert (day in public_holidays(code)) is off


@pytest.mark.parametrize(
    ("code", "offered"), [("GB", "GB-ENG"), ("UK", "GB-SCT"), ("DE-Munich", "DE-BY"), ("Narnia", "US"), ("MON", "US")]
)
def test_a_code_that_names_no_one_calendar_is_refused_with_those_that_do(story, code, offered):
    story.settings(f"calendar: {{holidays: {code}}}")

    output = story.dq("validate")

    assert output.code == 2 and offered in output.err
