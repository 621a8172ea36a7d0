"""Damage, a restored state or a wrong clock must cost no more than it has to, and the way out must work."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from dq_assets_tests.verification.small_shop import differing, unresolved, verify

pytestmark = pytest.mark.slow


def zero(file):
    """Its size stays, and it is no longer Parquet."""
    file.write_bytes(bytes(file.stat().st_size))


def files(story, table):
    return set((story.folder / "warehouse" / table).glob("*.parquet"))


def counts(story):
    story.source("counts", "columns: {id: integer, day: date, n: integer}\nkey: [id]\nevent_time: day")


def night(story, number, *flags):
    """It delivers one row, of its own day, and the landing folder is swept."""
    shutil.rmtree(story.folder / "landing", ignore_errors=True)
    story.deliver(f"counts/{number}.csv", f"id,day,n / {number},2025-06-0{number},1", f"2025-06-0{number + 1}T02:00")
    return story.run(f"2025-06-0{number + 1}T04:00", *flags)


@pytest.mark.parametrize("harm", [zero, lambda file: file.unlink()])
@pytest.mark.parametrize("table", ["gold/kept", "silver/counts"])
def test_kept_history_loses_only_the_days_of_the_damaged_file(story, table, harm):
    counts(story)
    settings = "grain: {key: [id], keeps: silver.counts}\nday: day\nhistory: keep"
    story.model("gold.kept", "select id, day, n * 10 as worth from silver.counts", settings)
    night(story, 1)
    before = files(story, table)
    night(story, 2)
    [second_day] = files(story, table) - before
    night(story, 3)
    story.edit("models/gold/kept.sql", "10", "20")
    night(story, 4)
    harm(second_day)

    assert verify(story, "--repair", now="2025-06-05T12:00").code == 0

    assert story.rows("gold.kept", "id, worth") == [(1, 10), (2, 20), (3, 10), (4, 20)]


@pytest.mark.parametrize("table", ["silver.orders", "gold.channel_daily"])
def test_a_held_table_gets_back_the_rows_that_it_served(shop, table):
    before = shop.tables()
    assert shop.night(2, shop.lines(2)[:10]).status("silver.orders") == "held"
    zero(damaged := shop.files(table)[0])

    assert differing(verify(shop, "--repair", now="2025-06-05T12:00")) == {}

    assert shop.rows(table) == before[table] and not damaged.exists()
    assert shop.run("2025-06-05T13:00").published == []
    assert shop.night(2, at="14:00").code == 0
    assert shop.rows("gold.channel_daily") == shop.gold(2)
    assert [incident for incident in unresolved(shop) if incident[1] != "sold"] == []


def test_a_table_that_was_rolled_back_gets_back_the_rows_that_it_served(shop):
    shop.dq("rollback", "silver.orders", "--reason", "x", "--now", "2025-06-04T10:00")
    before = shop.rows("silver.orders")
    shop.files("silver.orders")[0].unlink()

    assert shop.run("2025-06-04T11:00").status("silver.orders") == "held"

    assert shop.rows("silver.orders") == before
    assert shop.rows("gold.channel_daily") == shop.gold(0)


def test_an_edit_that_was_rolled_back_is_not_served_by_a_repair(shop):
    shop.edit("models/gold/channel_daily.sql", "count(*)", "count(*) * 2")
    shop.run("2025-06-04T05:00")
    shop.dq("rollback", "gold.channel_daily", "--reason", "x", "--now", "2025-06-04T10:00")
    shop.files("gold.channel_daily")[0].unlink()

    assert shop.run("2025-06-04T11:00")["gold.channel_daily"]["version"] == 4


def test_an_archived_file_from_before_an_erasure_brings_nobody_back(story):
    story.source("people", "columns: {id: integer, handle: text}\nkey: [id]")
    landed = story.deliver("people/1.csv", "id,handle / 1,ann-1970 / 2,bob-1980")
    story.run()
    [archived] = (story.folder / "warehouse/archive/people").iterdir()
    story.dq("erase", "silver.people", "--match", "handle=ann-1970", "--reason", "x", "--now", "2025-06-03T12:00")
    story.deliver("people/2.csv", "id,other / 3,x", "2025-06-04T02:00")
    assert story.run("2025-06-04T04:00").status("bronze.people") == "held"
    shutil.copyfile(landed, archived)

    assert "ann-1970" not in verify(story).out
    for file in files(story, "bronze/people"):
        file.unlink()
    story.run("2025-06-04T13:00")

    assert story.rows("bronze.people", "handle") == [("bob-1980",)]
    stored = (file for file in (story.folder / "warehouse").rglob("*") if file.is_file())
    assert not any(b"ann-1970" in file.read_bytes() for file in stored)


def test_a_rollback_to_a_damaged_version_is_refused(shop):
    replaced = shop.files("gold.channel_daily")
    shop.edit("models/gold/channel_daily.sql", "count(*)", "count(*) * 2")
    shop.run("2025-06-04T05:00")
    assert verify(shop).code == 0
    zero(replaced[0])

    refused = shop.dq("rollback", "gold.channel_daily", "--reason", "x", "--now", "2025-06-04T13:00")

    assert refused.code == 2 and "not as they were written" in refused.err
    assert shop.rows("gold.channel_daily", "distinct lines") == [(60,)]


@pytest.mark.parametrize("table", ["quarantine.orders", "gold.channel_daily"])
def test_a_file_that_cannot_be_opened_does_not_keep_the_catalog_from_being_made(shop, table):
    before = shop.tables()
    for file in shop.files(table):
        zero(file)
    (shop.folder / "warehouse/catalog.duckdb").unlink()

    assert "damaged" in shop.dq("query", f"select count(*) from {table}").err
    assert verify(shop, "--repair").code == 0
    assert shop.tables() == before


def test_a_state_from_an_older_backup_drops_no_row_unasked(story):
    counts(story)
    night(story, 1)
    state = story.folder / "warehouse/_dq/state.sqlite"
    backup = state.read_bytes()
    night(story, 2)
    state.write_bytes(backup)

    held = night(story, 3)

    assert held.code == 1 and "dq run --full-refresh" in held["bronze.counts"]["message"]
    assert ("bronze.counts", "storage", "block") in unresolved(story)
    assert night(story, 2, "--full-refresh", "--now", "2025-06-04T05:00").code == 0
    assert story.rows("silver.counts", "id") == [(1,), (2,), (3,)]
    assert unresolved(story) == []


@pytest.mark.parametrize("changed", ["storage: two", ""])
def test_a_change_from_any_local_storage_is_refused(story, changed):
    counts(story)
    story.settings("storage: one")
    night(story, 1)
    story.settings(changed)

    refused = story.dq("run", "--now", "2025-06-03T04:00")
    assert refused.code == 2 and str(story.folder / "one") in refused.err

    (story.folder / "one").rename(story.folder / ("two" if changed else "warehouse"))
    assert night(story, 2).code == 0
    assert story.rows("silver.counts", "id") == [(1,), (2,)]


def snapshot_at(story, number, at):
    story.source("now", "load: snapshot\ncolumns: {n: integer}\nkey: [n]")
    story.deliver("now/now.csv", f"n / {number}", f"2025-01-0{number}T02:00")
    story.run(at.isoformat())


def can_go_back_to(story, version):
    return story.dq("rollback", "silver.now", "--to", version, "--reason", "x", "--dry-run").code == 0


def test_a_clock_that_is_ten_days_ahead_deletes_no_retained_version(story):
    now = datetime.now(UTC)
    for number in (1, 2, 3):
        snapshot_at(story, number, now)

    story.run((now + timedelta(10)).isoformat())

    assert can_go_back_to(story, 1)


def test_a_version_that_was_replaced_by_last_years_clock_is_retained(story):
    for number, year in enumerate((2025, 2024, 2025, 2025), 1):
        snapshot_at(story, number, datetime(year, 1, number, 12, tzinfo=UTC))

    assert can_go_back_to(story, 1)
    story.run("2025-01-12T12:00")
    assert not can_go_back_to(story, 1)


@pytest.mark.parametrize("is_put_back", [True, False])
def test_a_full_refresh_after_a_restore_drops_no_delivery_that_was_swept(story, is_put_back):
    counts(story)
    night(story, 1)
    state, archive = story.folder / "warehouse/_dq/state.sqlite", story.folder / "warehouse/archive/counts"
    backup, known = state.read_bytes(), set(archive.iterdir())
    night(story, 2)
    state.write_bytes(backup)
    *_, landed = sorted(story.folder.glob("landing/counts/*"))
    landed.unlink()
    [forgotten] = set(archive.iterdir()) - known

    held = story.run("2025-06-03T05:00", "--full-refresh")

    assert held.status("bronze.counts") == "held" and forgotten.name in held["bronze.counts"]["message"]
    if is_put_back:
        landed.write_bytes(forgotten.read_bytes())
    else:
        forgotten.unlink()
    assert story.run("2025-06-03T06:00", "--full-refresh").code == 0
    assert story.rows("silver.counts", "id") == ([(1,), (2,)] if is_put_back else [(1,)])


@pytest.mark.parametrize(
    ("lost", "settings"),
    [(["*/*/_delta_log", "archive"], ""), (["bronze", "silver", "gold"], ""), ([], "storage: two")],
)
def test_what_is_left_of_a_warehouse_is_not_taken_for_new(story, lost, settings):
    counts(story)
    night(story, 1)
    for folder in [found for pattern in ("_dq", *lost) for found in (story.folder / "warehouse").glob(pattern)]:
        shutil.rmtree(folder)
    story.settings(settings)

    refused = story.dq("run", "--now", "2025-06-03T04:00")

    assert refused.code == 2 and str(story.folder / "warehouse") in refused.err


def test_no_table_is_verified_in_a_year_that_has_not_come(story):
    counts(story)
    night(story, 1)

    refused = story.dq("verify", "--now", "2205-06-03T04:00")

    assert refused.code == 2 and "Correct `--now`" in refused.err
