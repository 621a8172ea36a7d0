"""Each kind of file in a warehouse is cut short, deleted or altered. The tables must come back as they should be."""

import os
import re
import shutil

import pytest
from deltalake import DeltaTable

from dq_assets_tests.shop import day
from dq_assets_tests.verification.small_shop import SmallShop, differing, incidents, unresolved, verify

pytestmark = pytest.mark.slow


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])


def empty(file):
    file.write_bytes(b"")


def delete(file):
    file.unlink()


def alter(file):
    """As a disk rots: the size and the time stay."""
    stat, content = file.stat(), bytearray(file.read_bytes())
    for at in range(len(content) // 8, len(content) // 4):
        content[at] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def found(pattern, at=-1):
    return lambda shop: sorted((shop.folder / "warehouse").glob(pattern))[at]


def served(table):
    return lambda shop: shop.files(table)[0]


def checkpoint(shop):
    DeltaTable(shop.folder / "warehouse/gold/channel_daily").create_checkpoint()
    return found("gold/channel_daily/_delta_log/*.checkpoint.parquet")(shop)


def pointer_to_checkpoint(shop):
    return checkpoint(shop).with_name("_last_checkpoint")


def largest(pattern):
    return lambda shop: max((shop.folder / "warehouse").glob(pattern), key=lambda path: path.stat().st_size)


KINDS = {
    "bronze rows": served("bronze.orders"),
    "silver rows": served("silver.orders"),
    "rows in quarantine": served("quarantine.orders"),
    "rows that are looked up": served("silver.products"),
    "gold rows": served("gold.channel_daily"),
    "newest commit": found("gold/channel_daily/_delta_log/*.json"),
    "first commit": found("silver/orders/_delta_log/*.json", 0),
    "only commit of an idle table": found("silver/products/_delta_log/*.json"),
    "commit of a quarantine": found("quarantine/orders/_delta_log/*.json"),
    "checkpoint": checkpoint,
    "pointer to the checkpoint": pointer_to_checkpoint,
    "archived delivery": largest("archive/orders/*"),
    "key index": largest("_dq/cache/keys/bronze.orders/*"),
    "catalog": found("catalog.duckdb"),
    "stamp of the catalog": found("_dq/catalog.json"),
    "state": found("_dq/state.sqlite"),
    "spare state": found("_dq/state.spare.sqlite"),
}
HARMS = {"cut short": truncate, "deleted": delete, "altered": alter}


def next_night(shop):
    """It changes an old order, so it needs the key index and old files."""
    late = shop.lines(-10)[0] | {"updated_at": f"{day(2)} 23:00:00", "sku": "SKU-2"}
    shop.orders(2, [*shop.lines(2), late])
    shop.erp(2)
    return shop.dq("run", "--now", "2025-06-05T04:00")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, after_two_nights):
    shop = SmallShop(tmp_path_factory.mktemp("undisturbed"))
    shutil.copytree(after_two_nights, shop.folder, dirs_exist_ok=True)
    assert next_night(shop).code == 0
    assert shop.rows("gold.channel_daily") == shop.gold(2)
    return shop.tables()


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_next_run_repairs_it_or_names_a_command_that_does(shop, undisturbed, kind, harm):
    shop.dq("status")
    HARMS[harm](KINDS[kind](shop))

    night = next_night(shop)

    if kind == "state" and night.code:
        told = night.err
    else:
        open_ones = shop.query("select id from dq_incidents where state <> 'resolved' and check_name = 'verify'")
        told = "".join(shop.dq("diagnose", id_, "--now", "2025-06-05T04:00").out for (id_,) in open_ones)
    assert not told or kind in ("archived delivery", "state"), told
    if told:
        command = re.search(r"dq (verify --repair)", told)[1]
        assert shop.dq(*command.split(), "--now", "2025-06-05T04:00").code == 0
        assert shop.run("2025-06-05T04:00").code == 0
    assert shop.tables() == undisturbed
    assert verify(shop, now="2025-06-05T12:00").code == 0
    assert [incident for incident in unresolved(shop) if incident[2] == "block" or incident[1] == "verify"] == []


def test_a_served_file_that_is_emptied(shop):
    empty(shop.files("gold.channel_daily")[0])

    status = shop.dq("status")
    assert status.code == 1 and "gold.channel_daily" in status.out
    shop.dq("monitor", "--now", "2025-06-04T05:00")
    assert ("gold.channel_daily", "storage", "block") in unresolved(shop)

    assert shop.run("2025-06-04T06:00").code == 0
    assert shop.rows("gold.channel_daily") == shop.gold(1)


def test_the_newest_commit_is_cut_short(shop):
    truncate(found("gold/channel_daily/_delta_log/*.json")(shop))

    night = shop.night(2)

    assert (night.code, night.status("gold.channel_daily")) == (0, "published")
    assert shop.tables()["gold.channel_daily"] == shop.gold(2)
    assert incidents(shop, "table_name = 'gold.channel_daily'") == [
        ("gold.channel_daily", "verify", "warn", "resolved")
    ]


def test_rows_that_someone_deleted_through_delta_come_back_and_optimize_is_no_damage(shop):
    DeltaTable(shop.folder / "warehouse/silver/orders").optimize.compact()
    DeltaTable(shop.folder / "warehouse/gold/channel_daily").delete("channel = 'web'")

    assert list(differing(verify(shop))) == ["gold.channel_daily"]
    assert verify(shop, "--repair").code == 0
    assert shop.tables()["gold.channel_daily"] == shop.gold(1)


def test_an_archived_file_is_cut_short_and_the_contract_is_edited(shop):
    archived, landed = largest("archive/orders/*")(shop), shop.folder / f"landing/orders/{day(0)}.csv"
    content = landed.read_bytes()
    landed.unlink()
    archived.write_bytes(content[: content.index(b"\n", len(content) * 6 // 10) + 1])
    shop.edit("sources/orders.yaml", "decimal(12,2)", "decimal(14,2)")

    night = shop.run("2025-06-04T05:00")

    assert (night.status("bronze.orders"), night.blocked_by("bronze.orders")) == ("held", ["storage"])
    assert landed.name in night["bronze.orders"]["message"]
    assert shop.rows("gold.channel_daily") == shop.gold(1)
    assert verify(shop, "--repair").code == 1

    shop.deliver("orders/found-again.csv", content, "2025-06-03T02:40")
    assert verify(shop, "--repair").code == 0
    assert shop.rows("gold.channel_daily") == shop.gold(1)
    assert [incident for incident in unresolved(shop) if incident[0] == "bronze.orders"] == []


def test_an_archived_file_with_no_copy_left_can_be_given_up(shop):
    landed = shop.folder / f"landing/erp/{day(1)}.csv"
    next(
        file for file in shop.folder.glob("warehouse/archive/erp/*") if file.read_bytes() == landed.read_bytes()
    ).unlink()
    landed.unlink()
    assert list(differing(verify(shop))) == ["bronze.erp"]

    assert shop.dq("reject", f"landing/erp/{day(1)}.csv", "--reason", "lost", "--now", "2025-06-04T13:00").code == 0

    assert differing(verify(shop, now="2025-06-04T13:10")) == {}
    assert [incident for incident in unresolved(shop) if incident[1] == "verify"] == []


def test_what_an_erasure_rewrote_is_no_damage_until_it_is_damaged(shop):
    erasure = shop.dq(
        "erase", "silver.orders", "--match", f"id={day(-3)}-web-7", "--reason", "asked", "--now", "2025-06-04T09:00"
    )
    assert erasure.code == 0, erasure.err
    assert differing(verify(shop)) == {}

    alter(largest("archive/orders/*")(shop))
    assert list(differing(verify(shop))) == ["bronze.orders"]

    verify(shop, "--repair")
    assert differing(verify(shop)) == {}
    files = (path for path in (shop.folder / "warehouse").rglob("*") if path.is_file())
    assert [path for path in files if f"{day(-3)}-web-7".encode() in path.read_bytes()] == []


def test_an_erasure_does_not_make_a_damaged_file_pass_for_sound(shop):
    (shop.folder / f"landing/orders/{day(0)}.csv").unlink()
    archived = largest("archive/orders/*")(shop)
    archived.write_bytes(b"".join(archived.read_bytes().splitlines(keepends=True)[:500]))

    shop.dq("erase", "silver.orders", "--match", f"id={day(-13)}-web-7", "--reason", "x", "--now", "2025-06-04T09:00")

    assert b"-web-7," not in archived.read_bytes()
    assert list(differing(verify(shop))) == ["bronze.orders"]


@pytest.mark.parametrize("lost", ["warehouse/_dq/state.sqlite", "warehouse/_dq"])
@pytest.mark.parametrize("command", ["run", "status", "monitor", "run --dry-run"])
def test_a_warehouse_whose_state_is_missing_is_not_taken_for_new(shop, lost, command):
    (shop.folder / f"landing/orders/{day(0)}.csv").unlink()
    before, path = shop.files("gold.channel_daily"), shop.folder / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()

    refused = shop.dq(*command.split(), "--now", "2025-06-04T05:00")

    assert refused.code == 2 and "state.sqlite" in refused.err
    assert ("dq verify --repair" in refused.err) == lost.endswith("sqlite")
    assert shop.files("gold.channel_daily") == before


def test_the_way_back_from_a_missing_state_keeps_every_day(shop):
    shutil.rmtree(shop.folder / "landing")
    (shop.folder / "warehouse/_dq/state.sqlite").unlink()

    assert verify(shop, "--repair").json["restored_state"]

    assert shop.night(2).troubles == []
    assert shop.rows("gold.channel_daily") == shop.gold(2)


def test_a_sound_state_is_never_replaced_by_its_spare(shop):
    assert shop.dq("reject", f"landing/erp/{day(1)}.csv", "--reason", "x", "--now", "2025-06-04T05:00").code == 0

    assert not verify(shop, "--repair").json["restored_state"]
    assert "is rejected" in shop.dq("status").out


def test_a_changed_storage_is_refused_until_the_folder_has_moved(shop):
    shop.settings("storage: elsewhere")

    refused = shop.dq("run", "--now", "2025-06-04T05:00")
    assert refused.code == 2 and "elsewhere" in refused.err

    (shop.folder / "warehouse").rename(shop.folder / "elsewhere")
    assert shop.run("2025-06-04T05:00").published == []


def retained(shop):
    return set((shop.folder / "warehouse").glob("*/*/*.parquet"))


@pytest.mark.parametrize("mistyped", ["2026-06-05T04:00", "2025-07-05T04:00", "2205-06-05T04:00"])
def test_a_mistyped_clock_deletes_no_retained_version(shop, mistyped):
    for night in (2, 3):
        shop.night_with_a_late_change(night, -1, net=10)
    before = retained(shop)

    output = shop.dq("run", "--now", mistyped)

    assert (output.code == 2) == mistyped.startswith("2205")
    assert retained(shop) >= before
    assert shop.night(4).code == 0
    assert shop.dq("rollback", "gold.channel_daily", "--to", 1, "--reason", "x", "--dry-run").code == 0


def test_a_damaged_run_of_sorted_hashes_is_made_again(shop, monkeypatch):
    for setting, value in {"LONG_HISTORY": 100, "ROWS_A_RUN": 50}.items():
        monkeypatch.setattr(f"dq_assets.engines.key_index.{setting}", value)
    shop.settings("verify: {every: never}")
    shop.night(2)
    for night, (pattern, harm) in enumerate([("*.entries", empty), ("*.json", truncate)], 3):
        harm(largest(f"_dq/cache/keys/bronze.orders/sorted-{pattern}")(shop))
        stale = {"ordered_at": f"{day(night)} 09:00:00", "updated_at": "2025-01-01 00:00:00"}

        assert shop.night_with_a_late_change(night, -10, **stale).troubles == []
        assert shop.rows("gold.channel_daily") == shop.gold(night)
