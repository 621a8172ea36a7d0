import pytest
from deltalake import DeltaTable

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import day

GOLD = "gold.channel_daily"
NOW = "2025-06-05T09:00"


def decide(story, command, table, *flags):
    return story.dq(command, table, "--reason", "numbers look wrong", "--now", NOW, *flags)


@pytest.mark.parametrize(
    "table", ["silver.orders", *(pytest.param(t, marks=pytest.mark.slow) for t in ("bronze.orders", GOLD))]
)
def test_the_bad_version_stays_out_until_the_release_and_then_everything_catches_up(shop, table):
    shop.night(1)

    assert decide(shop, "rollback", table).code == 0
    assert shop.rows(GOLD) == shop.gold(0)

    night = shop.night(2)
    assert night.blocked_by(table) == ["rollback"]
    assert night[GOLD]["through"] == str(day(0))
    assert shop.rows(GOLD) == shop.gold(0)

    decide(shop, "release", table)
    assert shop.run(NOW).troubles == []
    assert shop.rows(GOLD) == shop.gold(2)


@pytest.fixture
def counter(story):
    """Three versions of silver.counts, holding 1, 2 and 3."""
    story.source("counts", "load: snapshot\ncolumns: {n: integer}")
    story.model("gold.doubled", "select 2 * n as n from silver.counts", "grain: {key: [n]}")
    for n in (1, 2, 3):
        story.deliver(f"counts/{n}.csv", f"n / {n}", f"2025-06-03T0{n}:00")
        story.run()
    return story


def test_a_second_rollback_goes_further_back(counter):
    assert mentions(decide(counter, "rollback", "silver.counts", "--dry-run").out, "version 3", "version 2")
    assert counter.rows("gold.doubled") == [(6,)]

    for expected in (4, 2):
        decide(counter, "rollback", "silver.counts")
        assert counter.rows("gold.doubled") == [(expected,)]
    assert "first version" in decide(counter, "rollback", "silver.counts").err

    decide(counter, "rollback", "silver.counts", "--to", 3)
    assert counter.rows("gold.doubled") == [(6,)]


def test_a_descendant_that_was_behind_follows_too(counter):
    counter.write("models/gold/doubled.yaml", "grain: {key: [n]}\nchecks: [{name: small, rule: n < 7}]")
    counter.deliver("counts/4.csv", "n / 4", "2025-06-03T03:30")
    assert counter.run().status("gold.doubled") == "held"

    assert decide(counter, "rollback", "silver.counts", "--to", 1).code == 0

    assert counter.rows("gold.doubled") == [(2,)]


def test_it_refuses_a_version_that_is_gone_served_or_has_rejected_rows(counter):
    assert "Choose with --to from: 1, 2" in decide(counter, "rollback", "gold.doubled", "--to", 9).err
    assert "served" in decide(counter, "rollback", "gold.doubled", "--to", 3).err
    decide(counter, "reject", "landing/counts/2.csv")

    refusal = decide(counter, "rollback", "gold.doubled")

    assert (refusal.code, "landing/counts/2.csv, which is rejected" in refusal.err) == (2, True)


def test_a_delta_reader_sees_the_earlier_columns_and_quarantine(counter):
    counter.write("models/gold/doubled.sql", "select 2 * n as n, 1 as extra from silver.counts")
    counter.append("models/gold/doubled.yaml", "checks: [{name: no, rule: n < 0, on_fail: quarantine, tolerate: 100%}]")
    assert counter.run().status("gold.doubled") == "published"

    decide(counter, "rollback", "gold.doubled")

    assert [field.name for field in DeltaTable(counter.folder / "warehouse/gold/doubled").schema().fields] == ["n"]
    assert DeltaTable(counter.folder / "warehouse/quarantine/doubled").file_uris() == []
    assert (counter.rows("gold.doubled"), counter.rows("quarantine.doubled")) == ([(6,)], [])
