"""Files that come again without their end, and snapshots whose names mislead or tell the hour."""

import gzip
import shlex

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.stories.test_names_and_copies import APPEND, DAYS, MERGE, PARTS, SNAPSHOT, Feed, rows

pytestmark = pytest.mark.slow

VERSIONS = "versions: true\n"


def book(changed):
    """Twelve records, of which one more has changed each day."""
    return rows(1, 5)[:changed] + rows(1)[changed:]


def history(story):
    """The first record's amounts, each with the day and the hour from which it held."""
    return story.query(
        "select amount, day(valid_from), hour(valid_from) from silver.s_history where id = 'n1-0' order by 1"
    )


@pytest.mark.parametrize("load", [MERGE + DAYS, MERGE, APPEND + DAYS, APPEND, SNAPSHOT])
@pytest.mark.parametrize("lines", [rows(1), rows(1)[::-1]], ids=["oldest first", "newest first"])
def test_a_file_that_comes_again_without_its_last_line_is_held_until_it_is_whole(story, load, lines):
    feed = Feed(story, load)
    feed.night("2025-06-01", lines, "02T02")

    night = feed.night("2025-06-01", lines[:-1], "02T03")

    assert night.status("silver.s") == "held"
    assert mentions(night["silver.s"]["message"], "last 1 row", "cut off")
    assert feed.night("2025-06-01", lines, "02T04").troubles == []
    assert feed.totals == (12, 12)


@pytest.mark.parametrize("answer, total", [(1, (12, 12)), (2, (10, 14))])
def test_a_correction_that_may_be_cut_off_is_settled_by_either_rejection(story, answer, total):
    feed = Feed(story, MERGE)
    feed.night("export", rows(1), "02T02")

    told = feed.night("export", book(1)[:10], "02T03")["silver.s"]["message"].split("dq reject ")[answer]

    assert story.dq("reject", *shlex.split(told.partition("--reason")[0]), "--reason", "x", "--now", feed.now).code == 0
    assert story.run(feed.now).troubles == []
    assert feed.totals == total


def test_a_packed_file_that_was_cut_off_before_packing_is_held(story):
    Feed(story, MERGE)
    for hour, lines in ((2, rows(1)), (3, rows(1)[:-1])):
        packed = gzip.compress("\r\n".join(["id,at,amount", *lines]).encode())
        story.deliver("s/2025-06-01.csv.gz", packed, f"2025-06-02T0{hour}:00")
        night = story.run(f"2025-06-02T0{hour}:30")

    assert night.blocked_by("silver.s") == ["unique"]


@pytest.mark.parametrize("typo", ["2024-06-04", "2025-05-04", "2025-06-01_"])
def test_a_snapshot_that_is_dated_too_early_is_told_until_it_has_its_date(story, typo):
    feed = Feed(story, SNAPSHOT)
    for day in (1, 2, 3):
        feed.night(f"2025-06-0{day}", book(day), f"0{day + 1}T02")

    night = feed.night(typo, book(4), "05T02")

    assert mentions(dict(night.troubles)["silver.s"], typo, "mistyped")
    assert story.run(feed.now).check("silver.s", "loss")["outcome"] == "warn"
    assert feed.night("2025-06-04", book(4), "05T03").troubles == []
    assert feed.totals == (12, 28)


@pytest.mark.parametrize("typo", ["2025-06-01", "2025-06-02", "2025-05-30"])
def test_a_mistyped_snapshot_is_told_even_if_every_row_has_changed(story, typo):
    feed = Feed(story, SNAPSHOT)
    for day in (1, 3):
        feed.night(f"2025-06-0{day}", rows(1, day), f"0{day + 1}T02")

    assert mentions(dict(feed.night(typo, rows(1, 4), "05T02").troubles)["silver.s"], typo, "mistyped")
    assert feed.night("2025-06-04", rows(1, 4), "05T03").troubles == []
    assert feed.totals == (12, 48)


def test_an_old_snapshot_that_is_corrected_on_a_quiet_day_is_no_typo(story):
    feed = Feed(story, SNAPSHOT)
    for day in (1, 3):
        feed.night(f"2025-06-0{day}", rows(1, day), f"0{day + 1}T02")

    assert feed.night("2025-06-01", book(1), "05T02").troubles == []


LIST = [f"{n},2025-06-01 08:00:00,1" for n in range(200)]


@pytest.mark.parametrize("name", ["list", "2025-06-0{}"])
@pytest.mark.parametrize("left, status", [(197, "published"), (185, "held")])
def test_the_next_snapshot_that_lacks_only_its_last_lines_is_told(story, name, left, status):
    feed = Feed(story, SNAPSHOT)
    feed.night(name.format(1), LIST, "02T02")

    night = feed.night(name.format(2), LIST[:left], "03T02")

    assert night.status("silver.s") == status
    assert mentions(dict(night.troubles)["silver.s"], f"last {200 - left} rows", "cut off")
    assert feed.night(name.format(2), LIST[1:], "03T03").troubles == []
    assert feed.totals == (199, 199)


def test_a_snapshot_that_drains_from_its_end_is_told_of_twice(story):
    feed = Feed(story, SNAPSHOT)

    told = [bool(feed.night("list", LIST[: 200 - day], f"0{day}T02").troubles) for day in range(2, 7)]

    assert told == [False, True, True, False, False]


def test_a_new_name_may_correct_a_path_that_is_used_for_every_export(story):
    feed = Feed(story, MERGE + DAYS + "new_name: replaces")
    for day in (1, 2, 3):
        assert feed.night("export", rows(day), f"0{day + 1}T02").troubles == []
        assert feed.night(f"export_v{day}", rows(day)[:4] + rows(day)[5:], f"0{day + 1}T03").troubles == []

    assert feed.totals == (33, 33)


def test_a_snapshot_with_an_old_date_does_not_replace_an_undated_one_unasked(story):
    feed = Feed(story, SNAPSHOT)
    feed.night("list", rows(1, 2), "03T02")

    assert feed.night("list_2025-05-01", rows(1), "04T02").blocked_by("silver.s") == ["loss"]
    assert feed.night("list", rows(1, 3), "05T02").troubles == []
    assert feed.night("list_2025-06-05", rows(1, 4), "06T02").troubles == []
    assert feed.totals == (12, 48)


def test_the_hold_for_a_late_file_ends_when_it_comes(story):
    feed = Feed(story, MERGE + DAYS)
    for day in (1, 2, 3):
        feed.night(f"2025-06-0{day}", rows(day), f"0{day + 1}T02")

    assert feed.night("2025-06-05", rows(5), "06T02").blocked_by("silver.s") == ["volume"]
    assert feed.night("2025-06-04", rows(4), "06T05").troubles == []
    assert feed.totals == (60, 60)


def test_a_second_mistyped_snapshot_is_told_too(story):
    feed = Feed(story, SNAPSHOT)
    feed.night("2025-06-01", rows(1), "02T02")
    feed.night("2025-05-30", book(1), "03T02")

    assert mentions(dict(feed.night("2025-05-31", book(2), "04T02").troubles)["silver.s"], "mistyped")


@pytest.mark.parametrize("load", [MERGE, MERGE + DAYS])
@pytest.mark.parametrize("second, third", [("2025-06-02", "2025-05-03"), ("2025-06-04", "2025-06-03")])
def test_updates_that_a_mistyped_date_would_lose_are_told(story, load, second, third):
    feed = Feed(story, load)
    feed.night("2025-06-01", rows(1), "02T02")
    feed.night(second, rows(2), "03T02")
    updates = rows(2, 5)[:3] + rows(3)

    assert mentions(dict(feed.night(third, updates, "04T02").troubles)["silver.s"], "mistyped")
    assert feed.night("2025-06-05", updates + rows(4), "05T02").code == 0
    assert feed.totals == (48, 60)


def test_a_mistyped_date_that_loses_no_update_is_quiet(story):
    feed = Feed(story, MERGE + DAYS)
    feed.night("2025-06-01", rows(1), "02T02")

    assert feed.night("2024-06-02", rows(2), "03T02").troubles == []


@pytest.mark.parametrize("load", [MERGE, SNAPSHOT])
@pytest.mark.parametrize("erased", ["n1-3", "n1-11"])
def test_a_cut_is_seen_in_a_file_that_someone_was_erased_from(story, load, erased):
    feed = Feed(story, load)
    feed.night("2025-06-01", rows(1), "02T02")
    assert story.dq("erase", "silver.s", "--match", f"id={erased}", "--reason", "x", "--now", feed.now).code == 0

    assert "cut off" in feed.night("2025-06-01", rows(1)[:10], "02T05")["silver.s"]["message"]
    assert feed.totals == (11, 11)


@pytest.mark.parametrize("name", ["2025-06-01", "export"])
def test_a_copy_of_the_original_does_not_undo_a_renamed_correction(story, name):
    feed = Feed(story, MERGE + DAYS + "new_name: replaces")
    feed.night(name, rows(1), "02T02")
    feed.night(f"{name}_v2", book(1)[:3] + book(1)[4:], "02T03")

    assert feed.night(f"{name}_copy", rows(1), "02T04").troubles == []
    assert feed.totals == (11, 15)


@pytest.mark.parametrize(
    "first, second, lines",
    [
        ("2025-06-01", "2025-06-01_v2", rows(1)[::2]),
        ("01-06-2025", "fixed_01-06-2025", rows(1)[:3] + rows(1)[6:]),
        ("01Jun2025_v1", "01Jun2025_v2", rows(1)[:3] + rows(1)[6:]),
    ],
)
def test_a_renamed_correction_that_removes_many_rows_is_asked_about(story, first, second, lines):
    feed = Feed(story, MERGE + DAYS)
    feed.night(first, rows(1), "02T02")

    assert feed.night(second, lines, "02T03").blocked_by("silver.s") == ["unique"]
    assert feed.says("same_day: replaces").code == 0
    assert feed.totals == (len(lines), len(lines))


@pytest.mark.parametrize("wrong, right", [(":00:00", ":30:00"), ("06-01", "05-31")])
def test_a_correction_of_every_time_is_not_counted_twice(story, wrong, right):
    feed = Feed(story, APPEND + DAYS)
    feed.night("2025-06-01", rows(1), "02T02")

    night = feed.night("2025-06-01", [line.replace(wrong, right) for line in rows(1)], "02T05")

    assert night.blocked_by("silver.s") == ["unique"]
    assert "same_path: replaces" in night["silver.s"]["message"]
    assert feed.totals == (12, 12)


def test_a_late_snapshot_is_no_typo(story):
    feed = Feed(story, SNAPSHOT)
    feed.night("2025-06-01", book(1), "02T02")
    feed.night("2025-06-04", book(4), "05T02")

    assert feed.night("2025-06-03", book(3), "05T03").troubles == []


def test_a_snapshot_that_was_dated_days_ahead_does_not_come_back_on_that_day(story):
    feed = Feed(story, SNAPSHOT + VERSIONS)
    feed.night("2025-06-01", book(1), "02T02")
    feed.night("2025-06-06", book(2), "03T02")
    assert feed.totals == (12, 20)

    for day in (3, 4, 5):
        assert feed.night(f"2025-06-0{day}", book(day), f"0{day + 1}T02").troubles == []
    assert feed.totals == (12, 32)


def test_a_snapshot_that_was_dated_tomorrow_and_outranks_the_next_is_told(story):
    feed = Feed(story, SNAPSHOT)
    feed.night("2025-06-01", book(1), "02T02")
    feed.night("2025-06-04", book(2), "03T02")

    night = feed.night("2025-06-03", book(3), "04T02")

    assert mentions(dict(night.troubles)["silver.s"], "2025-06-04.csv", "mistyped")


@pytest.mark.parametrize("load", [SNAPSHOT, MERGE])
@pytest.mark.parametrize("name", ["20250601_{:02}00", "2025-06-01T{:02}"])
def test_each_hour_in_a_name_is_a_version_even_if_it_is_late(story, load, name):
    feed = Feed(story, load + VERSIONS)
    for hour, landed in ((0, 0), (1, 1), (3, 3), (2, 4)):
        assert feed.night(name.format(hour), rows(1, hour), f"01T{landed:02}").code == 0

    assert history(story) == [(hour, 1, hour) for hour in range(4)]
    assert feed.totals == (12, 36)
    assert history(story) == [(hour, 1, hour) for hour in range(4)]


def test_parts_that_are_named_seconds_apart_are_one_version(story):
    feed = Feed(story, SNAPSHOT + VERSIONS + PARTS)
    for hour in (10, 16):
        feed.send(f"20250601_{hour}0001_north", rows(1, hour), f"01T{hour}")
        feed.night(f"20250601_{hour}0007_south", rows(1, hour, "s"), f"01T{hour}")

    assert story.rows("silver.s_history", "distinct amount, hour(valid_from)") == [(10, 0), (16, 16)]


@pytest.mark.parametrize("name", ["list_{}", "0{}-06-2025"])
def test_a_late_snapshot_with_no_year_first_takes_its_place_in_history(story, name):
    feed = Feed(story, SNAPSHOT + VERSIONS)
    for day, landed in ((1, "02T02"), (3, "04T02"), (2, "04T05"), (4, "05T02")):
        assert feed.night(name.format(day), rows(1, day), landed).troubles == []

    assert history(story) == [(day, day + 1, 2) for day in (1, 2, 3, 4)]
    assert feed.totals == (12, 48)
    assert history(story) == [(day, day + 1, 2) for day in (1, 2, 3, 4)]


def test_an_old_numbered_snapshot_that_is_corrected_changes_only_its_own_time(story):
    feed = Feed(story, SNAPSHOT + VERSIONS)
    feed.night("list_1", rows(1), "02T02")
    feed.night("list_2", rows(1, 7), "03T02")
    feed.night("list_1", book(1), "03T05")
    feed.night("list_3", rows(1, 8), "04T02")

    assert history(story) == [(5, 2, 2), (7, 3, 2), (8, 4, 2)]


@pytest.mark.parametrize("setting", ["same_path", "same_day"])
def test_a_cut_is_told_where_a_setting_lets_the_new_file_count(story, setting):
    feed = Feed(story, f"{APPEND}{DAYS}{setting}: replaces")
    feed.night("2025-06-01", rows(1), "02T02")

    assert mentions(dict(feed.night("2025-06-01", rows(1)[:-1], "02T03").troubles)["silver.s"], "cut off")
    assert feed.night("2025-06-01", rows(1), "02T04").troubles == []
    assert feed.totals == (12, 12)


def test_a_snapshot_and_its_cut_copy_in_one_run_are_held(story):
    feed = Feed(story, SNAPSHOT)
    feed.send("2025-06-01", rows(1), "02T02")

    assert feed.night("2025-06-01_v2", rows(1)[:-1], "02T03").blocked_by("silver.s") == ["loss"]


@pytest.mark.parametrize("load", [SNAPSHOT, MERGE])
def test_an_hourly_file_may_go_back_to_the_bytes_of_an_earlier_hour(story, load):
    feed = Feed(story, load + VERSIONS)
    for hour, amount in ((10, 1), (11, 2), (12, 1)):
        assert feed.night(f"20250601_{hour}00", rows(1, amount), f"01T{hour}").troubles == []

    assert feed.totals == (12, 12)
    assert sorted(history(story)) == [(1, 1, 0), (1, 1, 12), (2, 1, 11)]
