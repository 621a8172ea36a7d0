"""Where release 2.0.0 had guessed, the owner is told once, and no served row changes unannounced."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.released.copies import copy_of

pytestmark = pytest.mark.slow


def test_old_deliveries_get_their_accounts_and_each_guess_is_told_once(tmp_path):
    story = copy_of("guessed", tmp_path)

    night = story.run("2025-06-03T04:00")

    told = dict(night.troubles)
    assert (night.code, sorted(told)) == (
        0,
        ["silver.batches", "silver.corrected", "silver.overwritten", "silver.resent"],
    )
    assert mentions(told["silver.batches"], "2025-06-02.csv", "3 records")
    assert mentions(told["silver.corrected"], "1 record"), "it lacks only its last line"
    assert story.rows("silver.batches", "id") == [("d",), ("e",)]
    assert story.rows("silver.resent", "distinct n") == [(2,)]
    old = "dq_deliveries where landed_at < '2025-06-03 03:00'"  # The copy's files have new times, and so come again.
    assert story.rows(old, "table_name, row_count, served, withdrawn, unread") == [
        ("silver.batches", 2, 2, 0, 0),
        ("silver.batches", 3, 0, 3, 0),
        ("silver.corrected", 5, 5, 0, 0),
        ("silver.corrected", 6, 0, 1, 0),
        ("silver.overwritten", 2, 2, 0, 0),
        ("silver.overwritten", 4, 0, 0, 4),
        ("silver.resent", 3, 0, 0, 0),
        ("silver.resent", 3, 3, 0, 0),
    ]
    assert story.run("2025-06-03T05:00", "--full-refresh").troubles == []
    assert story.rows("silver.batches", "id") == [("d",), ("e",)]

    story.append("sources/batches.yaml", "same_path: adds")

    assert story.run("2025-06-03T06:00").troubles == []
    assert len(story.rows("silver.batches")) == 5


def test_a_short_overlap_that_was_counted_twice_is_told_once(tmp_path):
    story = copy_of("doubled", tmp_path)

    night = story.run("2025-06-03T05:00")

    [(table, told)] = night.troubles
    assert (night.code, table) == (0, "silver.doubled")
    assert mentions(told, "2.csv repeats", "1.csv", "counted both")
    assert (len(story.rows("silver.doubled")), len(story.rows("silver.apart"))) == (13, 12)
    assert story.run("2025-06-03T06:00").troubles == []
