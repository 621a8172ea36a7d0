import re

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import day

GOLD = "gold.channel_daily"
EXTRA = "landing/orders/extra.csv"


def reject(story, file, *flags):
    return story.dq("reject", file, "--reason", "test orders", "--now", "2025-06-04T09:00", *flags)


def deliver_a_bad_file_that_passes(shop):
    """One invented order, too small for the ERP's tolerance."""
    shop.orders(0, [shop.lines(0)[0] | {"id": "test", "net": 1}], at="04:30", name="extra")
    assert shop.run("2025-06-03T05:00").troubles == []
    assert shop.rows(GOLD) != shop.gold(0)


@pytest.fixture
def stock(story):
    story.source("stock", "load: snapshot\ncolumns: {sku: text, units: integer}\nkey: [sku]")
    story.deliver("stock/now.csv", "sku,units / a,1", "2025-06-02T02:00")
    story.run("2025-06-02T04:00")
    return story


def test_gold_ends_as_if_the_file_had_never_come_and_undo_puts_it_back(shop):
    deliver_a_bad_file_that_passes(shop)
    with_it = shop.rows(GOLD)
    (shop.folder / EXTRA).unlink()

    assert "has 1 row of 2025-06-02" in reject(shop, EXTRA, "--dry-run").out
    assert shop.run("2025-06-03T05:10").published == []
    assert reject(shop, EXTRA).code == 0
    assert "rejected already" in reject(shop, EXTRA).out
    assert shop.run("2025-06-03T05:20").troubles == []
    assert shop.rows(GOLD) == shop.gold(0)
    assert shop.query("select count(*) from bronze.orders where id = 'test'") == [(0,)]

    reject(shop, EXTRA, "--undo")
    shop.run("2025-06-03T05:30")
    assert shop.rows(GOLD) == with_it


def test_rejecting_the_nights_only_file_moves_through_back(shop):
    shop.night(1)
    reject(shop, f"landing/orders/{day(1)}.csv")

    night = shop.run("2025-06-04T09:05")

    assert night.status("bronze.orders") == "held"
    assert shop.rows(GOLD) == shop.gold(0)
    assert night["silver.orders"]["through"] == night[GOLD]["through"] == str(day(0))


def test_it_leaves_gold_even_when_new_rows_that_come_with_it_cannot_get_in(shop):
    shop.append("sources/orders.yaml", "profile: {on_fail: report}")
    deliver_a_bad_file_that_passes(shop)
    reject(shop, EXTRA)

    night = shop.night(1, [line | {"net": line["net"] * 100} for line in shop.lines(1)])

    assert night.status("silver.order_lines") == "published"
    assert night.blocked_by(GOLD) == ["ties_to_erp"]
    assert shop.rows(GOLD) == shop.gold(0)


@pytest.mark.slow
def test_a_table_too_far_behind_to_follow_is_marked_suspect(shop):
    shop.append("sources/orders.yaml", "profile: {on_fail: report}")
    deliver_a_bad_file_that_passes(shop)
    assert not shop.night(1, [line | {"net": line["net"] * 100} for line in shop.lines(1)])[GOLD]["suspect"]
    reject(shop, EXTRA)

    gold = shop.run("2025-06-04T09:05")[GOLD]

    assert gold["suspect"]
    assert f"taken back by the rejection of {EXTRA}" in gold["message"]


def test_a_path_is_taken_as_printed_or_as_the_shell_completes_it(stock, monkeypatch):
    monkeypatch.chdir(stock.folder.parent)
    typed = ["landing/stock/now.csv", "project/landing/stock/now.csv", "./landing/stock/now.csv", "now.csv"]
    for path in [*typed, stock.folder / "landing/stock/now.csv"]:
        assert "rejection of landing/stock/now.csv" in reject(stock, path, "--dry-run").out

    refusal = reject(stock, "landing/stock/new.csv")
    assert (refusal.code, "Did you mean `landing/stock/now.csv`" in refusal.err) == (2, True)


def test_a_file_that_no_run_has_seen_never_gets_in(stock):
    stock.deliver("stock/now.csv", "sku,units / a,999")

    assert "not been read" in reject(stock, "landing/stock/now.csv").out

    assert stock.run().published == []
    assert stock.rows("silver.stock", "units") == [(1,)]


def test_rejecting_all_that_a_source_ever_had_empties_it(stock):
    reject(stock, "landing/stock/now.csv")

    stock.run()

    assert stock.rows("bronze.stock") == stock.rows("silver.stock") == []


def test_following_a_rejection_does_not_end_and_reopen_a_held_tables_incident(story):
    story.source("sales", "columns: {id: text, units: integer}\nkey: [id]\nchecks: [{name: positive, rule: units > 0}]")
    for name, units in (("a", 1), ("b", 2), ("c", -3)):
        story.deliver(f"sales/{name}.csv", f"id,units / {name},{units}")
        story.run()
    reject(story, "landing/sales/b.csv")

    assert story.run().blocked_by("silver.sales") == ["positive"]

    assert story.rows("silver.sales", "id") == [("a",)]
    assert [incident["id"] for incident in story.dq("incidents", "--json").json] == ["INC-1"]


def test_content_that_has_been_replaced_is_named_by_its_digest(story):
    story.source("sales", "columns: {id: text}\nkey: [id]")
    for at, rows in (("01:00", "a / wrong"), ("02:00", "a / b")):
        story.deliver("sales/a.csv", f"id / {rows}", f"2025-06-03T{at}")
        story.run()
    [older] = re.findall(r"--content (\w+)", reject(story, "landing/sales/a.csv", "--dry-run").out)

    assert "content" in reject(story, "landing/sales/a.csv", "--content", "zz").err
    reject(story, "landing/sales/a.csv", "--content", older)
    story.run()

    assert story.rows("silver.sales", "id") == [("a",), ("b",)]


def test_a_correction_that_lands_just_before_the_rejection_is_not_lost(stock):
    stock.deliver("stock/now.csv", "sku,units / a,many")
    assert stock.run().blocked_by("bronze.stock") == ["schema"]
    stock.deliver("stock/now.csv", "sku,units / a,2", "2025-06-03T03:00")

    assert mentions(reject(stock, "landing/stock/now.csv").err, "replaced", "--content")

    assert stock.run().code == 0
    assert stock.rows("silver.stock", "units") == [(2,)]


@pytest.mark.parametrize("load", ["merge\nkey: [id]", "append", "snapshot\nkey: [id]"])
def test_rejecting_a_correction_does_not_publish_the_held_file_that_it_replaced(story, load):
    def deliver(n, net, at):
        rows = " / ".join(f"{n * ('snapshot' not in load)}-{i},2025-06-{n:02},{net}" for i in range(3))
        story.deliver(f"sales/2025-06-{n:02}.csv", f"id,day,net / {rows}", f"2025-06-{n + 1:02}T{at}")
        return story.run(f"2025-06-{n + 1:02}T{at}:30")

    check = "{name: ties, reconcile: {with: silver.totals, by: [day], measure: net}, where: day(day) = 2}"
    story.source(
        "sales", f"columns: {{id: text, day: date, net: integer}}\nevent_time: day\nchecks: [{check}]\nload: {load}"
    )
    story.source("totals", "columns: {day: date, net: integer}\nevent_time: day\nkey: [day]")
    story.deliver("totals/1.csv", "day,net / 2025-06-01,3", "2025-06-02T02:00")
    deliver(1, 1, "02:00")
    story.deliver("totals/2.csv", "day,net / 2025-06-02,3")
    assert "ties" in deliver(2, 100, "02:00").blocked_by("silver.sales")
    assert deliver(2, 1, "03:00").code == 0

    assert "counts again" in reject(story, "landing/sales/2025-06-02.csv").out
    night = story.run("2025-06-03T06:00")

    assert (night.status("silver.sales"), night["silver.sales"]["suspect"]) == ("held", True)
    assert story.query("select max(net) from silver.sales") == [(1,)]
