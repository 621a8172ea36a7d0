"""`versions: true`: what a customer's tier was, and when."""

import pytest

from dq_assets.project.project import Project
from dq_assets.project.sensitive import Sensitivity
from dq_assets_tests.story import Story

HISTORY = "silver.customers_history"
SNAPSHOT = "columns: {id: integer, tier: text}\nkey: id\nload: snapshot\nversions: true\n"
MERGE = SNAPSHOT.replace("snapshot", "merge")
KNOWN = "checks: [{name: known, accepted: {column: tier, values: [gold, silver, iron]}}]\n"


class Customers(Story):
    def night(self, day, rows, name=None, header="id,tier"):
        """The file of that day in June lands at 02:00 on the next."""
        self.send(day, rows, name, header)
        return self.run(f"2025-06-{day + 1:02}T04:00")

    def send(self, day, rows, name=None, header="id,tier"):
        name = name or f"2025-06-{day:02}.csv"
        self.deliver(f"customers/{name}", f"{header} / {rows}", f"2025-06-{day + 1:02}T02:00")

    def decide(self, command, what, *flags):
        output = self.dq(command, what, "--reason", "test", "--now", "2025-06-20T04:00", *flags)
        assert output.code == 0, output.out + output.err

    def history(self, table=HISTORY):
        """Days of June stand for the moments."""
        return self.rows(table, "id, tier, day(valid_from), day(valid_to)")

    def rebuilt(self):
        assert self.run("2025-06-21T04:00", "--full-refresh").status(HISTORY) == "published"
        return self.history()


@pytest.fixture
def story(tmp_path, engine_settings):
    return Customers(tmp_path, engine_settings)


@pytest.mark.parametrize("settings", [SNAPSHOT, pytest.param(MERGE, marks=pytest.mark.slow)], ids=["snapshot", "merge"])
def test_gold_silver_gold_is_three_versions_though_the_third_file_has_the_bytes_of_the_first(story, settings):
    story.source("customers", settings)
    for day, tier in enumerate(["gold", "silver", "gold"], 1):
        night = story.night(day, f"1,{tier} / 2,iron")
        assert night.troubles == []

    assert story.rows("bronze.customers", "count(distinct _delivery)") == [(2,)]
    assert story.history() == [(1, "gold", 1, 2), (1, "gold", 3, None), (1, "silver", 2, 3), (2, "iron", 1, None)]
    assert night.check(HISTORY, "versions")["outcome"] == night.check(HISTORY, "unique")["outcome"] == "pass"
    at_midnight = "valid_from <= '2025-06-02' and (valid_to > '2025-06-02' or valid_to is null)"
    assert story.query(f"select tier from {HISTORY} where id = 1 and {at_midnight}") == [("silver",)]


@pytest.mark.slow
def test_a_night_reads_no_old_snapshot(story):
    story.source("customers", SNAPSHOT)
    story.night(1, "1,gold")
    [old] = (story.folder / "warehouse/bronze/customers").glob("*.parquet")
    story.night(2, "1,silver")
    story.send(3, "1,iron")
    story.run("2025-06-04T04:00", "--select", "silver.customers")
    kept = old.read_bytes()
    old.write_bytes(bytes(len(kept)))

    story.dq("run", "--now", "2025-06-04T04:00")

    old.write_bytes(kept)
    assert story.history() == [(1, "gold", 1, 2), (1, "iron", 3, None), (1, "silver", 2, 3)]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [SNAPSHOT, MERGE], ids=["snapshot", "merge"])
def test_what_the_gate_blocked_never_shows_even_once_the_next_file_passes(story, settings):
    story.source("customers", settings + KNOWN)
    story.night(1, "1,gold / 2,iron")

    held = story.night(2, "1,glod / 2,iron")
    assert (held.status("silver.customers"), held.status(HISTORY)) == ("held", "skipped")
    assert story.history() == [(1, "gold", 1, None), (2, "iron", 1, None)]

    assert story.night(3, "1,dolg / 2,iron").status("silver.customers") == "held"
    assert story.night(4, "1,silver / 2,iron").troubles == []
    expected = [(1, "gold", 1, 4), (1, "silver", 4, None), (2, "iron", 1, None)]
    assert story.history() == story.rebuilt() == expected


@pytest.mark.slow
def test_sound_files_that_waited_behind_a_faulty_one_all_count(story):
    story.source("customers", MERGE)
    story.night(1, "1,gold")
    story.night(2, "1,tin / 1,lead")
    assert story.night(3, "1,silver").blocked_by("silver.customers") == ["unique"]

    story.decide("reject", story.folder / "landing/customers/2025-06-02.csv")
    story.night(4, "1,iron")

    assert story.history() == [(1, "gold", 1, 3), (1, "iron", 4, None), (1, "silver", 3, 4)]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [SNAPSHOT, MERGE], ids=["snapshot", "merge"])
def test_what_was_released_stays(story, settings):
    story.source("customers", settings + KNOWN)
    story.night(1, "1,gold")
    story.night(2, "1,tin")
    story.decide("release", "silver.customers")
    assert story.run("2025-06-03T05:00").status(HISTORY) == "published"

    story.night(3, "1,silver")

    assert story.history() == [(1, "gold", 1, 2), (1, "silver", 3, None), (1, "tin", 2, 3)]


@pytest.mark.slow
def test_a_rejected_snapshot_leaves_history_and_its_readers_while_silver_is_held(story):
    story.source("customers", SNAPSHOT + KNOWN)
    story.model("gold.tiers", f"select tier, count(*) as n from {HISTORY} group by 1", "grain: {key: tier}")
    for day, tier in enumerate(["gold", "silver", "iron", "glod"], 1):
        story.night(day, f"1,{tier}")

    story.decide("reject", story.folder / "landing/customers/2025-06-02.csv")
    night = story.run("2025-06-05T05:00")

    assert night.status("silver.customers") == "held"
    assert story.history() == [(1, "gold", 1, 3), (1, "iron", 3, None)]
    assert story.rows("gold.tiers") == [("gold", 1), ("iron", 1)]
    refused = story.dq("rollback", HISTORY, "--reason", "test")
    assert refused.code and "2025-06-02.csv" in refused.err


@pytest.mark.slow
@pytest.mark.parametrize("settings", [SNAPSHOT, MERGE], ids=["snapshot", "merge"])
def test_it_follows_a_rollback_of_silver_and_its_release(story, settings):
    story.source("customers", settings)
    for day, tier in enumerate(["gold", "silver", "gold"], 1):
        story.night(day, f"1,{tier}")
    whole = story.history()

    story.decide("rollback", "silver.customers")
    assert story.history() == [(1, "gold", 1, 2), (1, "silver", 2, None)]

    story.decide("release", "silver.customers")
    assert story.run("2025-06-21T04:00").troubles == []
    assert story.history() == whole


@pytest.mark.slow
def test_a_merged_export_that_replaces_the_last_keeps_the_past_of_the_keys_it_drops(story):
    story.source("customers", MERGE)
    story.night(1, "3,iron", "first.csv")
    story.night(2, "1,gold / 2,gold / 3,gold / 4,gold / 5,gold / 6,gold", "all.csv")

    assert story.night(3, "1,silver / 4,gold / 5,gold / 6,gold", "all.csv").troubles == []

    changed = [(1, "gold", 3, 4), (1, "silver", 4, None), (2, "gold", 3, 4)]
    changed += [(3, "gold", 3, 4), (3, "iron", 2, 3), (3, "iron", 4, None)]
    assert story.history() == story.rebuilt() == [*changed, *((key, "gold", 3, None) for key in (4, 5, 6))]


@pytest.mark.slow
@pytest.mark.parametrize("names", ["2025-06-0{day}_{part}.csv", "{part}.csv", "{part}{day}.csv"])
def test_the_parts_of_a_snapshot_are_one_step(story, names):
    story.source("customers", SNAPSHOT + "arrives: {by: '0 3 * * *', files: 2}")
    for day, tier in enumerate(["gold", "silver", "iron"], 1):
        story.send(day, f"1,{tier}", names.format(day=day, part="a"))
        story.send(day, "2,iron" + "\n" * day, names.format(day=day, part="b"))

    story.run("2025-06-04T04:00")

    first = 1 if "2025" in names else 2
    if names == "{part}.csv":  # The first two days' files were overwritten unseen.
        story.send(4, "1,gold", "a.csv")
        story.send(4, "2,iron", "b.csv")
        story.run("2025-06-05T04:00")
        assert story.history() == [(1, "gold", 5, None), (1, "iron", 4, 5), (2, "iron", 4, None)]
    else:
        tiers = [(1, "gold", first, first + 1), (1, "iron", first + 2, None), (1, "silver", first + 1, first + 2)]
        assert story.history() == [*tiers, (2, "iron", first, None)]


@pytest.mark.slow
def test_a_version_leaves_quarantine_when_its_reference_arrives(story):
    story.source("tiers", "columns: {tier: text}\nkey: tier")
    story.deliver("tiers/1.csv", "tier / gold", "2025-06-01T02:00")
    check = "{name: known, references: {columns: tier, table: silver.tiers}, on_fail: quarantine, tolerate: 100%}"
    story.source("customers", f"{SNAPSHOT}checks: [{check}]")
    for day, tier in enumerate(["gold", "tin", "gold"], 1):
        story.night(day, f"1,{tier} / 2,gold")
    assert story.history("quarantine.customers_history") == [(1, "tin", 2, 3)]
    assert story.history() == [(1, "gold", 1, 2), (1, "gold", 3, None), (2, "gold", 1, None)]

    story.deliver("tiers/2.csv", "tier / tin", "2025-06-04T05:00")

    assert story.run("2025-06-04T06:00").troubles == []
    assert (1, "tin", 2, 3) in story.history()
    assert story.history("quarantine.customers_history") == []


@pytest.mark.slow
def test_it_can_be_turned_on_later_and_follows_a_new_contract_and_a_new_name(story):
    story.source("customers", SNAPSHOT.replace("versions: true", ""))
    story.night(1, "1,gold,Oslo", header="id,tier,city")
    story.night(2, "1,gold,Rome", header="id,tier,city")

    story.source("customers", SNAPSHOT)
    story.run("2025-06-03T05:00")
    assert story.history() == [(1, "gold", 1, None)]

    story.edit("sources/customers.yaml", "tier: text", "tier: text, city: text")
    story.run("2025-06-03T06:00")
    assert story.history() == [(1, "gold", 1, 2), (1, "gold", 2, None)]

    story.append("sources/customers.yaml", "was: customers")
    (story.folder / "sources/customers.yaml").rename(story.folder / "sources/clients.yaml")
    night = story.night(3, "1,iron,Rome", header="id,tier,city")
    assert night["silver.clients_history"]["version"] == 3
    assert story.history("silver.clients_history") == [(1, "gold", 1, 2), (1, "gold", 2, 3), (1, "iron", 3, None)]


def test_versions_blocks_when_the_parts_of_an_old_snapshot_share_a_key(story):
    story.source("customers", SNAPSHOT + "arrives: {by: '0 3 * * *', files: 2}")
    for day, parts in enumerate([("1,gold", "2,iron"), ("1,gold", "1,tin / 2,iron"), ("1,gold", "2,gold")], 1):
        for part, rows in zip("ab", parts, strict=True):
            story.send(day, rows, f"2025-06-0{day}_{part}.csv")

    night = story.run("2025-06-04T04:00")

    assert night.status("silver.customers") == "published"
    assert night.blocked_by(HISTORY) == ["versions"]
    assert "id=1" in night.check(HISTORY, "versions")["message"]


def test_versions_blocks_when_a_key_returns_from_beyond_the_key_window(story):
    story.source("customers", MERGE.replace("text}", "text, since: date}") + "event_time: since\nkey_window: 2d\n")
    story.append("sources/customers.yaml", "volume: {on_fail: report}")
    story.night(1, "1,gold,2025-06-01", header="id,tier,since")

    night = story.night(9, "1,iron,2025-06-09", header="id,tier,since")

    assert story.rows("silver.customers", "id") == [(1,), (1,)]
    assert night.blocked_by(HISTORY) == ["versions"]
    assert "silver.customers" in night.check(HISTORY, "versions")["message"]


def test_version_gaps_warns_of_half_a_file_that_silver_never_judged(story):
    story.source("customers", SNAPSHOT)
    for day, keys in enumerate([40, 20, 41], 1):
        story.send(day, " / ".join(f"{key},gold" for key in range(keys)))

    found = story.run("2025-06-04T04:00").check(HISTORY, "version_gaps")
    assert found["outcome"] == "warn"
    assert "2025-06-02" in found["message"]

    story.decide("reject", story.folder / "landing/customers/2025-06-02.csv")
    assert story.run("2025-06-04T05:00").check(HISTORY, "version_gaps")["outcome"] == "pass"
    assert len(story.history()) == 41


def test_a_dry_run_plans_it(story):
    def planned():
        tables = story.dq("run", "--dry-run", "--json", "--now", "2025-06-03T04:00").json["tables"]
        return next(table["action"] for table in tables if table["table"] == HISTORY)

    story.source("customers", SNAPSHOT)
    story.send(1, "1,gold")
    assert planned() == "build whole"
    story.run()
    assert planned() == "check"
    story.send(2, "1,iron")
    assert planned() == "build whole"


@pytest.mark.slow
def test_dq_test_finds_a_join_that_forgets_the_dates(story):
    story.source("customers", SNAPSHOT)
    story.source("orders", "columns: {order_id: integer, id: integer, placed: timestamp}\nkey: order_id")
    join = f"select order_id, tier from silver.orders as o left join {HISTORY} as h on o.id = h.id"
    story.model("gold.tiered", join, "grain: {key: order_id, keeps: silver.orders}")

    forgot = story.dq("test")
    assert forgot.code == 1
    assert "unique" in forgot.out

    story.append("models/gold/tiered.sql", "and placed >= valid_from and (placed < valid_to or valid_to is null)")
    story.write(
        "tests/tiered.yaml",
        f"""
        - name: an order takes the tier of its day
          model: gold.tiered
          given:
            silver.orders: [{{order_id: 7, id: 1, placed: 2025-03-05 10:00}}]
            {HISTORY}:
              - {{id: 1, tier: gold, valid_from: 2025-01-01, valid_to: 2025-04-01}}
              - {{id: 1, tier: iron, valid_from: 2025-04-01}}
          expect: [{{order_id: 7, tier: gold}}]
        """,
    )
    mended = story.dq("test")
    assert mended.code == 0, mended.out + mended.err


def test_sensitive_columns_stay_so(story):
    story.source("customers", SNAPSHOT.replace("tier: text", "tier: {type: text, sensitive: true}, name: text"))
    story.model("gold.ranks", f"select upper(tier) as rank, valid_from from {HISTORY}", "grain: {key: rank}")
    project = Project.load(story.folder)
    marks = Sensitivity(project.tables, lambda model: {"rank": "VARCHAR", "valid_from": "DATE"})

    of = {table: set(marks.reasons(table)) for table in project.tables}

    assert of[HISTORY] == of["silver.customers"] == {"tier", "name"}
    assert of["gold.ranks"] == {"rank"}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (SNAPSHOT.replace("snapshot", "append"), "load: append"),
        (SNAPSHOT.replace("key: id", ""), "`key`"),
        (SNAPSHOT.replace("tier:", "Valid_From:"), "from: Valid_From"),
        (MERGE + "deleted_when: tier < cast(current_date as text)", "clock"),
    ],
)
def test_a_source_that_can_have_no_history_is_refused(story, settings, named):
    story.source("customers", settings)

    refused = story.dq("validate")

    assert refused.code == 2
    assert "sources/customers.yaml" in refused.err
    assert named in refused.err


def test_a_model_cannot_have_its_name(story):
    story.source("customers", SNAPSHOT)
    assert story.dq("validate").code == 0
    story.model(HISTORY, "select id from silver.customers", "grain: {key: id}")

    refused = story.dq("validate")

    assert refused.code == 2
    assert HISTORY in refused.err
    assert "sources/customers.yaml" in refused.err
