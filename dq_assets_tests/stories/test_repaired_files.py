"""A file cannot be loaded, and what comes in its place is late, short or the same error again."""

import gzip

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.stories.test_names_and_copies import APPEND, DAYS, MERGE, SNAPSHOT, Feed, rows

pytestmark = pytest.mark.slow

ERROR_PAGE = b"<html>502 Bad Gateway</html>\n"


def spoilt(lines, ending="x"):
    return [*lines[:3], lines[3] + ending, *lines[4:]]


@pytest.mark.parametrize(
    "names, load",
    [
        (["mon", "tue", "wed", "tue"], MERGE),
        (["batch_1", "batch_2", "batch_3", "batch_2_fixed"], MERGE + DAYS),
        (["export", "export", "export", "again"], MERGE),
        (["export", "export", "export", "export"], MERGE + DAYS),
    ],
)
def test_a_repair_that_comes_after_the_next_file_does_not_undo_its_updates(story, names, load):
    feed = Feed(story, load)
    feed.night(names[0], rows(1), "02T02")
    feed.night(names[1], spoilt(rows(2)), "03T02")
    feed.night(names[2], rows(2, 5)[:4] + rows(3), "04T02")

    assert feed.night(names[3], rows(2), "04T09").code == 0
    assert feed.totals == (36, 32 + 4 * 5)


def test_the_repair_of_a_rejected_file_keeps_its_place(story):
    feed = Feed(story, MERGE)
    feed.night("mon", rows(1), "02T02")
    feed.night("tue", spoilt(rows(2)), "03T02")
    story.dq("reject", "landing/s/tue.csv", "--reason", "It is being repaired", "--now", feed.now)
    feed.night("wed", rows(2, 5)[:4] + rows(3), "04T02")

    feed.night("tue", rows(2), "04T09")

    assert feed.totals == (36, 32 + 4 * 5)


@pytest.mark.parametrize("name, amount, served", [("tue", 2, 3), ("tue_fixed", 2, 3), ("tue", 4, 4)])
def test_a_repaired_snapshot_does_not_become_the_current_one_but_a_new_one_does(story, name, amount, served):
    feed = Feed(story, SNAPSHOT)
    feed.night("mon", rows(1), "02T02")
    feed.night("tue", spoilt(rows(1, 2)), "03T02")
    feed.night("wed", rows(1, 3), "04T02")

    feed.night(name, rows(1, amount), "04T09")

    assert feed.totals == (12, 12 * served)


@pytest.mark.parametrize("load", [MERGE + DAYS, APPEND + DAYS])
def test_a_repair_that_is_cut_off_leaves_the_file_owed(story, load):
    feed = Feed(story, load)
    feed.night("2025-06-01", spoilt(rows(1)), "02T02")

    assert feed.night("2025-06-01", rows(1)[:-2], "02T03").status("bronze.s") == "held"
    assert feed.night("2025-06-01", rows(1), "02T04").troubles == []
    assert feed.totals == (12, 12)


def test_a_file_with_a_stray_comma_is_owed_until_its_own_records_come(story):
    feed = Feed(story, MERGE)
    feed.night("2025-06-01", spoilt(rows(1), ",x"), "02T02")

    assert feed.night("2025-06-01", rows(1, shop="s"), "02T14").status("bronze.s") == "held"
    assert feed.night("again", rows(1), "03T02").code == 0
    assert feed.totals == (24, 24)


@pytest.mark.parametrize("is_repaired_at_once", [True, False])
def test_each_day_that_brings_the_same_error_page_is_owed(story, is_repaired_at_once):
    feed = Feed(story, MERGE)
    story.deliver("s/2025-06-01.csv", ERROR_PAGE, "2025-06-02T02:00")
    story.run("2025-06-02T02:30")
    if is_repaired_at_once:
        assert feed.night("2025-06-01", rows(1), "02T04").code == 0
    story.deliver("s/2025-06-02.csv", ERROR_PAGE, "2025-06-03T02:00")

    night = story.run("2025-06-03T02:30") if is_repaired_at_once else feed.night("2025-06-01", rows(1), "03T03")

    assert night.status("bronze.s") == "held"
    assert mentions(night["bronze.s"]["message"], "2025-06-02.csv")
    assert "2025-06-01.csv" not in night["bronze.s"]["message"]
    assert feed.night("2025-06-02", rows(2), "03T04").troubles == []
    assert feed.totals == (24, 24)


@pytest.mark.parametrize("load", [MERGE, SNAPSHOT])
def test_an_old_day_that_is_exported_again_under_a_new_stamp_keeps_its_place(story, load):
    feed = Feed(story, load)
    feed.night("o_2025-06-01_20250602020000", rows(1), "02T02")
    feed.night("o_2025-06-02_20250603020000", rows(1, 5), "03T02")

    feed.night("o_2025-06-01_20250604010000", spoilt(rows(1), "0"), "04T01")

    assert feed.totals == (12, 60)
    feed.night("o_2025-06-03_20250604020000", rows(1, 7), "04T02")
    assert feed.totals == (12, 84)


def test_an_old_snapshot_that_is_compressed_in_place_does_not_become_the_current_one(story):
    feed = Feed(story, SNAPSHOT)
    feed.night("mon", rows(1), "02T02")
    feed.night("tue", rows(1, 5), "03T02")

    story.deliver("s/mon.csv.gz", gzip.compress((story.folder / "landing/s/mon.csv").read_bytes()), "2025-06-03T02:10")
    story.run(feed.now)

    assert feed.totals == (12, 60)


def test_an_erasure_by_id_reaches_a_held_file_that_has_the_address(story):
    story.source("c", "columns: {id: integer, email: text}\nkey: [id]")
    story.deliver("c/a.csv", "id,email / 1,one@example.org / 2,two@example.org")
    story.run()
    story.deliver("c/b.csv", "number,email / 1,one@example.org / 3,three@example.org", "2025-06-04T02:00")
    story.run("2025-06-04T04:00")

    story.dq("erase", "silver.c", "--match", "id=1", "--reason", "A request")

    archived = [file.read_bytes() for file in (story.folder / "warehouse/archive/c").iterdir()]
    assert archived
    assert not any(b"one@example.org" in content for content in archived)
    assert story.run("2025-06-04T05:00").status("bronze.c") == "held"


def test_a_sum_that_is_carried_forward_is_not_served(story):
    story.source("c", "columns: {id: text, item: text, amount: integer}\nload: append")
    story.deliver("c/a.csv", "id,item,amount / a,x,11 / b,y,23 / ,Carried forward,34 / c,z,45")

    story.run()

    assert story.rows("silver.c", "amount") == [(11,), (23,), (45,)]


def test_a_header_that_comes_again_in_other_letter_case_is_no_record(story):
    story.source("c", "columns: {code: text, item: text}\nkey: [code]")
    story.deliver("c/a.csv", "code,item / a,Bolt / Code,Item / b,Nut")

    assert mentions(story.run()["bronze.c"]["message"], "line 3", "header again")
