"""Each load mode keeps each record once, and says so when it cannot."""

from datetime import date

import pytest

from dq_assets_tests.messages import mentions

PAIRS = "columns: {a: text, b: text, n: integer}\nkey: [a, b]\n"
EVENTS = "columns: {id: text, day: date, n: integer, version: integer}\nevent_time: day\nvolume: {on_fail: report}\n"
MERGED = EVENTS + "key: [id]\nlatest_by: version\n"
HEADER = "id,day,n,version"


def test_parts_of_a_key_do_not_run_together(story):
    story.source("s", PAIRS)
    story.deliver("s/1.csv", "a,b,n / N-1,7,1 / N,1-7,2")

    assert story.run().troubles == []
    assert len(story.rows("silver.s")) == 2


@pytest.mark.parametrize("load", ["merge", "append", "snapshot"])
@pytest.mark.parametrize(
    ("setting", "complaint"), [("", "2 rows have NULL in the key"), ("nullable_key: [b]", "a=x, b=NULL")]
)
def test_a_null_key_blocks_and_so_does_a_nullable_one_that_repeats(story, load, setting, complaint):
    story.source("s", f"{PAIRS}load: {load}\n{setting}")
    story.deliver("s/1.csv", "a,b,n / x,,1 / x,,2")

    night = story.run()

    assert night.blocked_by("silver.s") == ["unique"]
    assert complaint in night["silver.s"]["message"]
    assert "dq reject landing/s/1.csv" in night["silver.s"]["message"]


def test_a_nullable_key_merges_across_nights(story):
    story.source("s", PAIRS + "nullable_key: [b]")
    story.deliver("s/1.csv", "a,b,n / x,,1")
    story.run()
    story.deliver("s/2.csv", "a,b,n / x,,2", "2025-06-04T02:00")

    assert story.run("2025-06-04T04:00").troubles == []
    assert story.rows("silver.s", "a, b, n") == [("x", None, 2)]


def test_merge_takes_one_of_two_identical_rows_but_will_not_choose_between_different_ones(story):
    story.source("s", MERGED)
    story.deliver("s/1.csv", f"{HEADER} / k,2025-06-02,1,1 / k,2025-06-02,1,1 / k,2025-06-02,5,0")
    assert story.run().troubles == []
    assert story.rows("silver.s", "id, n") == [("k", 1)]

    story.deliver("s/2.csv", f"{HEADER} / k,2025-06-02,2,2 / k,2025-06-02,3,2")
    assert mentions(story.run()["silver.s"]["message"], "different rows", "version", "id=k")


@pytest.mark.parametrize("cure", ["replace", "reject"])
def test_a_faulty_delivery_counts_for_nothing_once_it_is_made_up_for(story, cure):
    story.source("s", MERGED)
    story.deliver("s/1.csv", f"{HEADER} / a,2025-06-02,1,1")
    faulty = story.deliver("s/2.csv", f"{HEADER} / b,2025-06-02,1,1 / ,2025-06-02,1,1")
    assert story.run().status("silver.s") == "held"

    faulty.unlink()
    assert story.run().status("silver.s") == "held", "b is still owed"
    if cure == "replace":
        story.deliver("s/2.csv", f"{HEADER} / b,2025-06-02,1,1 / c,2025-06-02,1,1")
    else:
        assert story.dq("reject", "landing/s/2.csv", "--reason", "a test export").code == 0

    assert story.run().troubles == []
    expected = [("a",), ("b",), ("c",)] if cure == "replace" else [("a",)]
    assert story.rows("silver.s", "id") == story.rows("bronze.s", "id") == expected


def test_append_blocks_a_key_that_comes_again_a_month_later_and_names_both_days(story):
    story.source("s", EVENTS + "key: [id]\nload: append")
    story.deliver("s/1.csv", f"{HEADER} / k,2025-05-01,1,1")
    story.run()
    story.deliver("s/2.csv", f"{HEADER} / k,2025-06-02,1,1")

    night = story.run()

    assert night.blocked_by("silver.s") == ["unique"]
    assert "id=k twice, on 2025-05-01 and 2025-06-02" in night["silver.s"]["message"]


def test_append_names_the_files_that_share_a_key_and_the_later_one_to_reject(story):
    story.source("s", EVENTS + "key: [id]\nload: append")
    story.deliver("s/1.csv", f"{HEADER} / k,2025-05-01,1,1")
    story.run()
    story.deliver("s/2 (1).csv", f"{HEADER} / k,2025-06-02,1,1")
    story.deliver("s/3.csv", f"{HEADER} / j,2025-06-02,1,1")

    message = story.run()["silver.s"]["message"]

    assert "are in landing/s/2 (1).csv, landing/s/1.csv" in message
    assert "dq reject 'landing/s/2 (1).csv'" in message
    assert "3.csv" not in message


def test_key_window_bounds_the_pass_over_old_keys(story):
    story.source("s", EVENTS + "key: [id]\nload: append\nkey_window: 10d")
    story.deliver("s/1.csv", f"{HEADER} / old,2025-05-01,1,1 / recent,2025-05-30,1,1")
    story.run()

    story.deliver("s/2.csv", f"{HEADER} / old,2025-06-02,1,1")
    assert story.run().check("silver.s", "unique")["outcome"] == "pass"
    story.deliver("s/3.csv", f"{HEADER} / recent,2025-06-02,1,1")
    assert story.run().check("silver.s", "unique")["outcome"] == "block"


def test_a_newer_version_on_another_day_changes_both_days_and_no_other(story):
    story.source("s", MERGED)
    story.model(
        "gold.g",
        "select day, sum(n) as n from silver.s group by day",
        "grain: {key: [day], aggregates: silver.s, conserve: [n]}\nday: day",
    )
    story.deliver("s/1.csv", f"{HEADER} / k,2025-05-31,5,1 / j,2025-05-31,1,1 / i,2025-06-01,1,1 / h,2025-06-02,1,1")
    story.run()
    story.deliver("s/2.csv", f"{HEADER} / k,2025-06-02,7,2")

    night = story.run()

    assert night["gold.g"]["days_written"] == 2
    assert story.rows("gold.g") == [(date(2025, 5, 31), 1), (date(2025, 6, 1), 1), (date(2025, 6, 2), 8)]


def test_a_deleted_key_is_not_brought_back_by_an_older_version(story):
    story.source("s", MERGED + "deleted_when: n < 0")
    story.deliver("s/1.csv", f"{HEADER} / k,2025-06-02,5,1 / j,2025-06-02,1,1")
    story.run()
    story.deliver("s/2.csv", f"{HEADER} / k,2025-06-02,-1,3")
    story.run()
    story.deliver("s/3.csv", f"{HEADER} / k,2025-06-02,6,2")

    assert story.run().status("silver.s") == "unchanged"
    assert story.rows("silver.s", "id") == [("j",)]


def test_same_day_replaces_only_the_days_that_a_delivery_covers(story):
    story.source("s", EVENTS + "load: append\nsame_day: replaces")
    story.deliver("s/export.csv", f"{HEADER} / a,2025-06-01,1,1 / b,2025-06-02,1,1")
    story.run()
    story.deliver("s/export.csv", f"{HEADER} / c,2025-06-02,1,1", "2025-06-03T03:00")

    assert story.run().troubles == []
    assert story.rows("silver.s", "id") == [("a",), ("c",)]
    assert len(story.rows("bronze.s")) == 3


def test_append_with_no_key_adds_nothing_for_a_copy_and_blocks_a_near_copy(story):
    story.source("s", EVENTS + "load: append")
    rows = f"{HEADER} / a,2025-06-02,1,1 / a,2025-06-02,1,1 / b,2025-06-02,1,1"
    story.deliver("s/1.csv", rows)
    story.deliver("s/1 copy.csv", rows)
    story.deliver("s/other.csv", f"{HEADER} / a,2025-06-02,1,1 / y,2025-06-02,1,1 / z,2025-06-02,1,1")
    assert story.run().troubles == []
    assert len(story.rows("silver.s")) == 6

    story.deliver("s/resent.csv", rows + " / c,2025-06-02,1,1", "2025-06-03T03:00")
    night = story.run()

    assert night.blocked_by("silver.s") == ["unique"]
    assert "resent.csv repeats" in night["silver.s"]["message"]


def test_a_snapshot_can_go_back_to_yesterdays_file_but_copying_the_folder_reorders_nothing(story):
    story.source("s", PAIRS + "load: snapshot")
    story.deliver("s/1.csv", "a,b,n / x,y,1", "2025-06-01T02:00")
    story.deliver("s/2.csv", "a,b,n / x,y,2", "2025-06-02T02:00")
    story.run()

    story.deliver("s/1.csv", "a,b,n / x,y,1", "2025-06-03T02:00")
    assert story.run().published == []

    story.deliver("s/3.csv", "a,b,n / x,y,1", "2025-06-03T03:00")
    assert story.run().published == ["silver.s"]
    assert story.rows("silver.s", "n") == [(1,)]


def test_a_newer_snapshot_supersedes_one_with_a_repeated_key(story):
    story.source("s", PAIRS + "load: snapshot")
    story.deliver("s/1.csv", "a,b,n / x,y,1 / x,y,2")
    assert story.run().blocked_by("silver.s") == ["unique"]

    story.deliver("s/2.csv", "a,b,n / x,y,3", "2025-06-03T03:00")

    assert story.run().troubles == []
