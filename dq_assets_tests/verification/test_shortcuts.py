"""Each shortcut of a night is broken on purpose. Verification must find the wrong rows, and no others."""

import pytest

from dq_assets.engines.key_index import KeyIndex
from dq_assets.pipeline.builders import model, recheck_days, silver
from dq_assets.storage.snapshot import Snapshot
from dq_assets_tests.shop import day
from dq_assets_tests.verification.small_shop import differing, incidents, unresolved, verify

OURS = "check_name = 'verify'"


def without_shares(story):
    story.settings("verify: {every: never}")


def test_a_sound_warehouse_has_no_difference(shop):
    shop.night_with_a_late_change(2, -10, sku="SKU-1")

    output = verify(shop, now="2025-06-05T12:00")

    assert (output.code, {table["outcome"] for table in output.json["tables"]}) == (0, {"pass"})
    assert incidents(shop, OURS) == []


def test_a_key_index_that_passes_over_a_file(shop, monkeypatch):
    without_shares(shop)
    newest_only = lambda self, files, among, key, keys: set(list(files)[-1:]) & among  # noqa: E731
    monkeypatch.setattr(KeyIndex, "files_holding", newest_only)
    shop.edit("sources/orders.yaml", "latest_by", "loss: {on_fail: report}\nlatest_by")
    shop.night_with_a_late_change(2, -10, ordered_at=f"{day(2)} 09:00:00", updated_at="2025-01-01 00:00:00")

    output = verify(shop, "--select", "silver.orders", now="2025-06-05T12:00")

    assert (output.code, differing(output)) == (1, {"silver.orders": [str(day(2))]})
    assert [(row["dq_fault"], row["id"]) for row in output.json["tables"][-1]["sample"]] == [
        ("wrong", f"{day(-10)}-store-0")
    ]

    assert verify(shop, "--repair", now="2025-06-05T12:10").code == 0
    shop.night_with_a_late_change(3, -9, ordered_at=f"{day(3)} 09:00:00", updated_at="2025-01-01 00:00:00")
    assert shop.rows("gold.channel_daily") == shop.gold(3)


def test_a_key_index_that_lets_an_appended_key_in_twice(story, monkeypatch):
    monkeypatch.setattr(KeyIndex, "files_holding", lambda *_: set())
    story.source("fees", "load: append\ncolumns: {id: text, day: date}\nkey: [id]\nevent_time: day")
    story.deliver("fees/1.csv", "id,day / a,2025-06-01 / b,2025-06-02")
    story.run()
    story.deliver("fees/2.csv", "id,day / c,2025-06-03 / a,2025-06-03", "2025-06-03T05:00")
    assert story.run("2025-06-03T06:00").status("silver.fees") == "published"

    assert differing(verify(story)) == {"silver.fees": ["2025-06-01", "2025-06-03"]}
    assert story.dq("run", "--dry-run", "--json").json["tables"][1]["reasons"]
    assert story.run("2025-06-04T13:00").blocked_by("silver.fees")[0] == "unique"


def test_lookups_that_miss_the_days_of_a_changed_key(shop, monkeypatch):
    without_shares(shop)
    monkeypatch.setattr(model, "days_holding_changed_keys", lambda *_: {day(-3)})
    shop.deliver("products/products.csv", "sku,category / SKU-0,games / SKU-1,toys / SKU-2,toys", "2025-06-05T00:30")
    shop.night(2)

    output = verify(shop, now="2025-06-05T12:00")

    stale = [str(day(night)) for night in range(-14, 2) if night != -3]
    assert (output.code, differing(output)) == (1, {"silver.order_lines": stale})
    assert unresolved(shop)[-1] == ("silver.order_lines", "verify", "block")
    assert shop.dq("status").code == 1

    shop.deliver("products/products.csv", "sku,category / SKU-0,gifts / SKU-1,toys / SKU-2,toys", "2025-06-06T00:30")
    shop.night(3)
    assert {row for row in shop.rows("silver.order_lines", "sku, category") if row[0] == "SKU-0"} == {
        ("SKU-0", "gifts")
    }
    assert incidents(shop, OURS) == [("silver.order_lines", "verify", "block", "resolved")]

    shop.deliver("products/products.csv", "sku,category / SKU-0,tools / SKU-1,toys / SKU-2,toys", "2025-06-06T05:30")
    shop.run("2025-06-06T06:00")
    assert shop.query("select distinct category from silver.order_lines where sku = 'SKU-0'") == [("tools",)]


RUNNING = {
    "sql": "select day, sum(n) over (order by day) as total from silver.counts",
    "pandas": "def build(counts):\n"
    "    return counts.assign(total=[counts.n[counts.day <= day].sum() for day in counts.day])[['day', 'total']]",
}


def counts(story, code):
    story.source("counts", "columns: {day: date, n: integer}\nkey: [day]\nevent_time: day")
    inputs = "inputs: {counts: silver.counts}\n" if "def build" in code else ""
    story.model("gold.running", code, inputs + "grain: {key: [day], keeps: silver.counts}\nday: day")
    story.deliver("counts/1.csv", "day,n / 2025-06-01,1 / 2025-06-02,2")
    assert story.run().troubles == []


def count(story, date, n):
    story.deliver(f"counts/{date}.csv", f"day,n / 2025-06-0{date},{n}", f"2025-06-0{date + 1}T02:00")
    return story.run(f"2025-06-0{date + 1}T04:00")


@pytest.mark.parametrize("language", RUNNING)
def test_a_wrong_proof_is_found_and_repaired_by_the_daily_share(story, monkeypatch, language):
    monkeypatch.setattr(model, "why_whole", lambda *_: "")
    counts(story, RUNNING[language])

    night = count(story, 3, 4)

    assert story.rows("gold.running", "total") == [(1,), (3,), (7,)]
    assert (night.code, night.check("gold.running", "verify")["outcome"]) == (0, "note")
    assert "2025-06-03" in night.check("gold.running", "verify")["message"]
    assert incidents(story) == [("gold.running", "verify", "warn", "resolved")]

    without_shares(story)
    assert "verification" in count(story, 4, 8)["gold.running"]["message"]
    assert story.rows("gold.running", "total") == [(1,), (3,), (7,), (15,)]


def test_a_repair_goes_through_the_gate(story, monkeypatch):
    monkeypatch.setattr(model, "why_whole", lambda *_: "")
    counts(story, RUNNING["sql"])
    story.append("models/gold/running.yaml", "checks: [{name: small, rule: total < 5}]")

    night = count(story, 3, 4)

    assert (night.code, night.blocked_by("gold.running")) == (1, ["small", "verify"])
    assert story.rows("gold.running", "total") == [(1,), (3,), (4,)]
    assert set(unresolved(story)) == {("gold.running", "verify", "block"), ("gold.running", "small", "block")}

    assert story.dq("release", "gold.running", "--reason", "growth", "--now", "2025-06-04T05:00").code == 0
    assert story.run("2025-06-04T05:10").troubles == []
    assert (story.rows("gold.running", "total"), unresolved(story)) == ([(1,), (3,), (7,)], [])


def test_a_row_that_should_have_come_back_from_quarantine(story, monkeypatch):
    without_shares(story)
    story.source("skus", "load: snapshot\ncolumns: {sku: text}\nkey: [sku]")
    story.source(
        "sales",
        """
        load: append
        columns: {day: date, sku: text}
        event_time: day
        checks: [{name: known, references: {columns: [sku], table: silver.skus}, on_fail: quarantine, tolerate: 60%}]
        """,
    )
    story.deliver("skus/all.csv", "sku / A")
    story.deliver("sales/1.csv", "day,sku / 2025-06-01,A / 2025-06-01,B / 2025-06-02,A")
    story.run()
    monkeypatch.setattr(silver, recheck_days.days_to_revisit.__name__, lambda *_: set())
    story.deliver("skus/all.csv", "sku / A / B", "2025-06-03T05:00")
    story.run("2025-06-03T06:00")

    assert differing(verify(story, now="2025-06-03T07:00")) == {"silver.sales": ["2025-06-01"]}


def test_bronze_is_compared_with_the_archive(shop, monkeypatch):
    without_shares(shop)
    held = Snapshot.holding
    monkeypatch.setattr(Snapshot, "holding", lambda self, slices: held(self, slices)[:-1] or held(self, slices))
    monkeypatch.setattr("dq_assets.relations.stage.SMALL_FILES_ALLOWED", 3)
    shop.orders(2)
    shop.run("2025-06-05T04:00", "--select", "bronze.orders")
    monkeypatch.undo()

    assert "bronze.orders" in differing(verify(shop, "--select", "bronze.orders", now="2025-06-05T12:00"))


@pytest.mark.parametrize(
    "column",
    ["random()", "cast(uuid() as varchar)", "first(id)", "string_agg(id, ',')", "sum(net / 3.0) - sum(net) / 3.0"],
)
def test_code_with_no_one_right_answer_is_no_difference(shop, column):
    shop.model(
        "gold.odd",
        f"select order_date, count(*) as lines, {column} as odd from silver.order_lines group by 1",
        "grain: {key: [order_date], aggregates: silver.order_lines}\nday: order_date\nprofile: {on_fail: report}",
    )
    shop.night(2)
    shop.night_with_a_late_change(3, -2, sku="SKU-2")

    assert verify(shop, "--select", "gold.odd", now="2025-06-06T12:00").code == 0
    assert incidents(shop, OURS) == []


def test_what_may_rightly_differ_is_left_out_and_said_to_be(shop):
    shop.append("models/silver/order_lines.yaml", "history: keep")
    shop.edit("models/silver/order_lines.yaml", "lookups: {silver.products: [sku]}", "")
    shop.deliver("products/products.csv", "sku,category / SKU-0,games / SKU-1,toys / SKU-2,toys", "2025-06-05T00:30")
    shop.night(2)
    shop.edit("models/gold/channel_daily.sql", "count(*)", "count(*) + 1")

    output = verify(shop, now="2025-06-05T12:00")

    said = {table["table"]: table["message"] for table in output.json["tables"]}
    assert output.code == 1
    assert [table for table, message in said.items() if message.startswith("Not verified")] == ["gold.channel_daily"]
    assert "history: keep" in said["silver.order_lines"] and "edited" in said["gold.channel_daily"]


def test_a_table_that_is_behind_is_compared_with_the_inputs_that_it_was_built_from(shop):
    shop.night(2, [line | {"sku": "SKU-NEW"} if n == 0 else line for n, line in enumerate(shop.lines(2))])
    assert shop.dq("rollback", "silver.erp", "--reason", "to see", "--now", "2025-06-05T05:00").code == 0

    output = verify(shop, now="2025-06-05T12:00")

    assert output.code == 0
    assert all("plain build" in t["message"] for t in output.json["tables"] if not t["table"].startswith("bronze"))


def test_a_difference_quotes_no_sensitive_value(story, monkeypatch):
    monkeypatch.setattr(model, "why_whole", lambda *_: "")
    without_shares(story)
    counts(story, "select day, sum(n) over (order by day) as total, 'pat@example.com' as email from silver.counts")
    count(story, 3, 4)

    text = story.dq("verify", "--now", "2025-06-04T12:00")

    assert text.code == 1 and "2025-06-03" in text.out and "dq verify --repair" in text.out
    assert "pat@example.com" not in text.out
    assert b"pat@example.com" not in (story.folder / "warehouse/_dq/state.sqlite").read_bytes()
