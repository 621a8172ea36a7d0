import getpass

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import day

GOLD = "gold.channel_daily"
SALES = "columns: {id: text, day: date, units: integer}\nkey: [id]\nevent_time: day\n"


@pytest.fixture
def history():
    """Enough weeks for `volume` to have a band."""
    return 29


def release(story, table, *flags, now="2025-06-04T05:00"):
    return story.dq("release", table, "--reason", "checked with the sender", "--now", now, *flags)


def test_half_a_file_is_released_for_one_night_and_the_erp_still_holds_gold(shop):
    assert shop.night(1, shop.lines(1)[::2]).blocked_by("silver.orders") == ["volume"]

    [decision] = release(shop, "silver.orders", "--json").json["decisions"]
    night = shop.run("2025-06-04T05:05")

    assert (decision["who"], decision["reason"]) == (getpass.getuser(), "checked with the sender")
    assert night.status("silver.orders") == "published"
    assert night.blocked_by(GOLD) == ["ties_to_erp"]
    assert shop.rows(GOLD) == shop.gold(0)
    assert shop.night(2, shop.lines(2)[::2]).blocked_by("silver.orders") == ["volume"]


@pytest.mark.slow
def test_a_dry_run_releases_nothing_and_a_release_covers_only_the_values_seen(shop):
    shop.night(1, shop.lines(1)[::2])

    assert "30 rows" in release(shop, "silver.orders", "--dry-run").out
    assert shop.run("2025-06-04T05:05").status("silver.orders") == "held"

    assert "Recorded" in release(shop, "silver.orders").out
    assert "released already" in release(shop, "silver.orders").out
    shop.orders(1, shop.lines(1)[1:2], name="one-more")
    assert shop.run("2025-06-04T05:10").status("silver.orders") == "held"


@pytest.mark.slow
def test_a_channel_that_has_closed_needs_one_release(shop):
    def without_the_store(night):
        shop.orders(night, [line for line in shop.lines(night) if line["channel"] == "web"])
        erp = f"order_date,channel,net / {day(night)},web,{shop.gold(night)[-1][-1]}"
        shop.deliver(f"erp/{day(night)}.csv", erp, f"{day(night + 1)}T00:45")
        return shop.run(f"{day(night + 1)}T04:00")

    assert without_the_store(1).blocked_by("silver.orders") == ["volume"]
    assert "--new-normal" in release(shop, "silver.orders", "--dry-run", "--json").json["next_step"]
    assert release(shop, "silver.orders", "--new-normal").code == 0

    assert shop.run("2025-06-04T05:05").troubles == []
    assert [without_the_store(night).troubles for night in (2, 3)] == [[], []]


@pytest.mark.parametrize(
    ("rows", "table", "check"),
    [("a,2025-06-02,1.5", "bronze.sales", "schema"), (",2025-06-02,1", "silver.sales", "unique")],
)
def test_a_schema_or_key_failure_is_refused_with_what_to_do_instead(story, rows, table, check):
    story.source("sales", SALES)
    story.deliver("sales/a.csv", f"id,day,units / {rows}")
    story.run()

    refusal = release(story, table)

    assert refusal.code == 2
    assert f"`{check}`, which cannot be released" in refusal.err
    assert "dq reject landing/sales/a.csv" in refusal.err


def test_other_refusals_say_why(story):
    story.source("sales", SALES + "checks: [{name: positive, rule: units > 0}]")
    story.model("gold.total", "select sum(units) as units from silver.sales", "grain: {key: [units]}")
    assert "dq run" in release(story, "silver.sales").err
    story.deliver("sales/a.csv", "id,day,units / a,2025-06-02,-1")
    story.run()

    assert "silver.sales is held" in release(story, "gold.total").err
    assert "nothing to release" in release(story, "bronze.sales").err
    assert "Leave out --new-normal" in release(story, "silver.sales", "--new-normal").err
    assert "Did you mean `silver.sales`" in release(story, "silver.sale").err
    assert "give a reason" in story.dq("release", "silver.sales", "--reason", " ").err


def test_one_release_covers_every_check_that_holds_but_no_other_bad_row(story):
    checks = "checks: [{name: positive, rule: units > 0}, {name: small, rule: units < 9}]"
    story.source("sales", SALES + checks)
    story.deliver("sales/a.csv", "id,day,units / a,2025-06-01,-1 / b,2025-06-02,10 / c,2025-06-02,1")
    assert story.run().blocked_by("silver.sales") == ["positive", "small"]

    assert mentions(release(story, "silver.sales", "--dry-run").out, "2 findings", "positive", "small")
    assert "Recorded" in release(story, "silver.sales").out
    assert story.run().status("silver.sales") == "published"

    story.deliver("sales/b.csv", "id,day,units / b,2025-06-02,1 / c,2025-06-02,10", "2025-06-03T03:00")
    assert story.run().blocked_by("silver.sales") == ["small"]


@pytest.mark.parametrize("run_at", ["04:00", "06:30", None])
def test_a_delivery_that_will_not_come_is_released_whether_or_not_a_run_has_missed_it(story, run_at):
    story.source("sales", SALES + 'arrives: {by: "0 3 * * *"}')
    story.deliver("sales/a.csv", "id,day,units / a,2025-06-02,1")
    story.run()
    if run_at:
        assert story.run(f"2025-06-04T{run_at}").code == 1

    assert "the delivery for 2025-06-03" in release(story, "bronze.sales", now="2025-06-04T06:40").out

    assert story.run("2025-06-04T06:45").code == 0
    assert story.run("2025-06-05T06:45").status("bronze.sales") == "held"
