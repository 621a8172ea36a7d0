"""The verdicts alone, over weeks of counts."""

import random
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from dq_assets.checks.kinds.volume.bands import VolumeSettings
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.judges import DayJudge, DeliveryCount, DeliveryJudge, history
from dq_assets.core.calendar import Calendar, Event
from dq_assets.core.decisions import ReleasedFinding
from dq_assets_tests.messages import mentions

MONDAY = date(2025, 2, 3)
STATED = {"warn": "12%", "block": "40%"}
WEEK = [1000, 1000, 1000, 1000, 1000, 600, 500]
either_band = pytest.mark.parametrize("settings", [STATED, {}], ids=["stated", "learned"])


def replay(totals=None, settings=STATED, normals=(), calendar=None, first=MONDAY, **segments):
    """The verdicts by segment and by the number of days since `first`."""
    segments[TOTAL] = totals or [sum(rows) for rows in zip(*segments.values(), strict=True)]
    start = first.toordinal()
    counts = {s: {at: n for at, n in enumerate(rows, start) if n} for s, rows in segments.items()}
    accepted = [ReleasedFinding("volume", first + timedelta(n), segment) for segment, n in normals]
    calendar = calendar or Calendar(ZoneInfo("UTC"))
    judge = DayJudge.over(counts, VolumeSettings(**settings), calendar, new_normals=accepted)
    days = history(counts[TOTAL], start + len(segments[TOTAL]) - 1)
    return {(one.segment, one.at - start): one for one in judge.replay(days)}


def found(verdicts):
    return {key if key[0] else key[1]: one.outcome for key, one in verdicts.items() if one.found}


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [(880, "pass"), (1120, "pass"), (879, "warn"), (600, "warn"), (599, "block"), (1401, "block"), (0, "block")],
)
def test_a_stated_band_has_exact_edges(rows, outcome):
    assert replay([*WEEK * 4, rows])[TOTAL, 28].outcome == outcome


def test_the_baseline_is_the_mean_of_the_last_four_same_weekdays():
    counts = [rows for monday in (900, 960, 1000, 1000, 1080) for rows in (monday, *WEEK[1:])]

    assert str(replay([*counts, 500])[TOTAL, 35]) == "500 rows, expected 1,010 ±40%"


@either_band
def test_weekends_are_quiet_and_a_tenfold_spike_is_not(settings):
    assert found(replay([*WEEK * 6, 10_000], settings)) == {42: "block"}


@either_band
def test_a_half_empty_tuesday_is_in_no_baseline(settings):
    verdicts = replay([*WEEK * 5, 1000, 500, *WEEK[2:], *WEEK], settings)

    assert found(verdicts) == {36: "block"}
    assert verdicts[TOTAL, 43].band.expected == 1000


@either_band
def test_one_week_of_history_is_a_skip_with_its_reason_but_zero_still_blocks(settings):
    verdicts = replay([*WEEK, 400, 0], settings)

    assert verdicts[TOTAL, 7].outcome == "skip"
    assert "1 earlier Monday" in str(verdicts[TOTAL, 7])
    assert found(verdicts) == {8: "block"}


@pytest.mark.parametrize(("settings", "weeks"), [(STATED, 4), ({}, 2)])
def test_a_lasting_shift_stops_alarming_and_is_guarded_at_its_new_level(settings, weeks):
    doubled = [2 * rows for rows in WEEK]
    verdicts = replay([*WEEK * 9, *doubled * 6, 1000], settings)

    assert list(found(verdicts)) == [*range(63, 63 + 7 * weeks), 105]


def test_two_bad_tuesdays_do_not_make_a_good_one_wrong():
    bad = [1000, 500, *WEEK[2:]]

    assert list(found(replay([*WEEK * 5, *bad, *bad, *WEEK], {}))) == [36, 43]


@either_band
def test_a_new_normal_restarts_the_baseline(settings):
    doubled = [2 * rows for rows in WEEK]

    assert list(found(replay([*WEEK * 5, *doubled * 2, 1000], settings, normals=[(TOTAL, 35)]))) == [35, 49]


def test_a_silent_segment_blocks_until_it_is_retired():
    segments = {"web": [650] * 70, "shop": [350] * 35 + [0] * 35}

    assert found(replay(**segments))["shop", 69] == "block"
    assert found(replay(normals=[("shop", 35)], **segments)) == {35: "warn", ("shop", 35): "block"}


def test_a_segment_is_established_within_days_but_not_for_its_first_weekend():
    assert found(replay(web=[900] * 4, shop=[50, 50, 50, 0])) == {("shop", 3): "block"}
    assert found(replay(web=[900] * 35, trade=[50, 50, 50, 50, 50, 0, 0] * 5)) == {}


def test_a_new_segment_is_a_note_and_a_small_one_is_not_judged():
    verdicts = replay(web=[2000] * 70, app=[0] * 30 + [5] + [100] * 39, fax=[10] * 40 + [0, 19, 1] * 10)

    assert found(verdicts) == {("app", 30): "note"}


def test_an_event_has_no_band_and_joins_no_baseline_but_needs_rows():
    sale = Event.model_validate({"name": "Sale", "from": MONDAY + timedelta(28), "to": MONDAY + timedelta(29)})
    verdicts = replay([*WEEK * 4, 9000, 0, *WEEK[2:], *WEEK], calendar=Calendar(ZoneInfo("UTC"), events=(sale,)))

    assert found(verdicts) == {29: "block"}
    assert "Sale" in str(verdicts[TOTAL, 28])


def test_the_learned_band_is_loose_around_a_holiday():
    counts, first = [*WEEK * 7, 1000, 1000, 1000, 550, 100, 350, 500], date(2025, 5, 12)

    assert found(replay(counts, {}, calendar=Calendar(ZoneInfo("UTC"), "US"), first=first)) == {}
    assert list(found(replay(counts, {}, first=first))) == [52, 53, 54]


@pytest.mark.parametrize("mean", [8, 30, 1000])
def test_the_learned_band_seldom_fires_on_chance_alone(mean):
    chance = random.Random(mean)
    counts = [max(round(chance.gauss(mean, mean**0.5)), 1) for _ in range(300)]

    assert len(found(replay(counts, {}))) <= 3


def test_the_band_says_what_it_can_see():
    chance = random.Random(1)
    noisy = replay([round(1000 * chance.lognormvariate(0, 0.3)) for _ in range(70)], {})

    assert mentions(replay(WEEK * 5, {})[TOTAL, 34].band.sight, "15%", "blocks", "25%")
    assert "half" in noisy[TOTAL, 69].band.sight


def test_a_stray_row_from_long_ago_does_not_open_years_of_empty_days():
    today = MONDAY.toordinal()

    assert history([date(1970, 1, 1).toordinal(), today - 1], today) == range(today - 1, today + 1)


@pytest.mark.parametrize(
    ("rows", "snapshot", "outcome"),
    [
        ([5000, 5001], True, "pass"),
        ([5000, 4000], True, "warn"),
        ([5000, 2500], True, "block"),
        ([3, 6], True, "pass"),
        ([0], True, "block"),
        ([5000], True, "skip"),
        ([500, 100], False, "skip"),
        ([500] * 8 + [490], False, "pass"),
        ([500] * 8 + [250], False, "block"),
        ([500] * 8 + [0], False, "block"),
    ],
)
def test_a_delivery_is_compared_with_those_before_it(rows, snapshot, outcome):
    judge = DeliveryJudge.over(
        [DeliveryCount(n, {TOTAL: count}, {}) for n, count in enumerate(rows)], VolumeSettings(), snapshot
    )

    assert [judge.delivery(at)[0].outcome for at in range(len(rows))][-1] == outcome
