"""Every day and every file has its turn in time, and no share is large."""

import random
from datetime import date, timedelta

import pytest

from dq_assets.state.verifications import Rotation
from dq_assets.verification import turns
from dq_assets.verification.turns import Span, files_due, in_batches, next_turn
from dq_assets_tests.shop import day
from dq_assets_tests.verification.small_shop import unresolved
from dq_assets_tests.verification.test_damage import alter

START = date(2025, 1, 1)


@pytest.mark.parametrize("every", [1, 7, 90])
@pytest.mark.parametrize("rows_a_day", [10, 2_000, 28_000, 1_000_000])
def test_every_day_of_a_growing_table_has_its_turn_within_a_round(every, rows_a_day):
    dice, rotation = random.Random(every), Rotation(START, START)
    rows = {None: 5} | {START - timedelta(n): dice.randint(0, 2 * rows_a_day) for n in range(365)}
    verified_on = dict.fromkeys(rows, START)
    for today in (START + timedelta(n) for n in range(1, 200)):
        rows[today], verified_on[today] = dice.randint(0, 2 * rows_a_day), today
        span, rotation = next_turn(rows, rotation, today, every)
        taken = span.among(rows) if span else ()
        verified_on |= dict.fromkeys(taken, today)

        assert (today - min(verified_on.values())).days <= every
        if every == 90 and rows_a_day > 10:
            assert sum(rows[one] for one in taken) < sum(rows.values()) / 6


def test_a_large_table_with_no_days_is_verified_once_in_a_round():
    rotation, due = Rotation(START, START), []
    for n in range(1, 200):
        span, rotation = next_turn({None: 10**8}, rotation, START + timedelta(n), 90)
        due += [n] if span else []

    assert due == [90, 180]


def test_batches_take_each_day_once():
    rows = {None: 3} | {START + timedelta(n): n for n in range(40)}
    for span in (Span(), Span(START + timedelta(3)), Span(START, START + timedelta(30)), Span(None, START)):
        days = [one for batch in in_batches(span, rows, 50) for one in batch.among(rows)]
        assert sorted(days, key=str) == sorted(span.among(rows), key=str)


def test_every_file_has_its_turn_within_a_round():
    sizes = {f"file {n}": 5_000_000 for n in range(400)}
    checked_on = dict.fromkeys(sizes, START)
    for today in (START + timedelta(n) for n in range(1, 200)):
        sizes[str(today)], checked_on[str(today)] = 5_000_000, today
        due = files_due(sizes, checked_on, today, 90)
        checked_on |= dict.fromkeys(due, today)

        assert (today - min(checked_on.values())).days <= 90
        assert len(due) < len(sizes) / 10


def test_the_shares_of_a_round_reach_an_old_file(shop, monkeypatch):
    monkeypatch.setattr(turns, "SMALL_TABLE", 100)
    monkeypatch.setattr(turns, "SMALL_FILES", 1)
    shop.settings("verify: {every: 3d}")
    (shop.folder / f"landing/orders/{day(0)}.csv").unlink()
    alter(max(shop.folder.glob("warehouse/archive/orders/*"), key=lambda file: file.stat().st_size))

    said = []
    for night in (2, 3, 4):
        assert shop.night(night).code == 0
        said.append(shop.dq("status", "--json").json["tables"])

    assert ("bronze.orders", "verify", "warn") in unresolved(shop)
    assert [t["verified_at"][:10] for status in said for t in status if t["table"] == "gold.channel_daily"] == [
        str(day(night + 1)) for night in (2, 3, 4)
    ]


def test_only_the_first_run_of_a_day_verifies_and_never_turns_that_off(shop):
    def verified_at():
        return {table["verified_at"] for table in shop.dq("status", "--json").json["tables"]}

    shop.run("2025-06-04T09:00")
    assert verified_at() == {"2025-06-04T08:00:00+00:00"}

    shop.settings("verify: {every: never}")
    shop.night(2)
    assert verified_at() == {"2025-06-04T08:00:00+00:00"}
