import pytest
from deltalake import DeltaTable

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import day

GOLD = "gold.channel_daily"


def backfill(story, table, first, last, *flags):
    return story.dq("backfill", table, "--from", first, "--to", last, "--now", "2025-06-03T09:00", *flags)


@pytest.fixture
def kept(story):
    """Two models that keep their history, and have both been edited since it was built."""
    story.source("sales", "columns: {id: text, day: date, n: integer}\nkey: [id]\nevent_time: day")
    story.deliver("sales/a.csv", "id,day,n / a,2025-05-31,1 / b,2025-06-01,2 / c,2025-06-02,3")
    for table, parent in (("silver.lines", "silver.sales"), ("gold.lines", "silver.lines")):
        settings = f"grain: {{key: [id], keeps: {parent}}}\nday: day\nhistory: keep\n"
        story.model(table, f"select id, day, 1 * n as n from {parent}", settings)
    story.run()
    for layer in ("silver", "gold"):
        story.edit(f"models/{layer}/lines.sql", "1 * n", "10 * n")
    assert story.run().code == 0
    return story


def test_the_range_is_one_commit_and_the_same_days_of_descendants_follow(kept):
    before = DeltaTable(kept.folder / "warehouse/gold/lines").version()
    assert "gold.lines: 2 days" in backfill(kept, "silver.lines", "2025-06-01", "2030-01-01", "--dry-run").out
    assert kept.rows("gold.lines", "n") == [(1,), (2,), (3,)]

    done = backfill(kept, "silver.lines", "2025-06-01", "2030-01-01", "--json").json

    assert [(t["table"], t["days_written"]) for t in done["tables"]] == [("silver.lines", 2), ("gold.lines", 2)]
    assert kept.rows("gold.lines", "n") == [(1,), (200,), (300,)]
    assert DeltaTable(kept.folder / "warehouse/gold/lines").version() == before + 1


def test_one_bad_day_holds_the_whole_range(kept):
    kept.append("models/gold/lines.yaml", "checks: [{name: small, rule: n < 250}]")

    held = backfill(kept, "silver.lines", "2025-06-01", "2025-06-02")

    assert (held.code, mentions(held.out, "backfill", "again")) == (1, True)
    assert kept.rows("gold.lines", "n") == [(1,), (2,), (3,)]

    kept.dq("release", "gold.lines", "--reason", "a big day")
    assert backfill(kept, "silver.lines", "2025-06-01", "2025-06-02").code == 0
    assert kept.rows("gold.lines", "n") == [(1,), (200,), (300,)]


@pytest.mark.slow
def test_a_source_is_backfilled_from_the_archive(shop):
    (shop.folder / f"landing/orders/{day(0)}.csv").unlink()

    done = backfill(shop, "bronze.orders", day(-3), day(-1), "--json").json

    assert [t["status"] for t in done["tables"]] == ["published"] * 4
    assert [t["days_written"] for t in done["tables"][1:]] == [3] * 3
    assert shop.rows(GOLD) == shop.gold(0)


def test_a_wrong_range_is_refused(kept):
    for first, last, says in (
        ("2025-06-02", "2025-06-01", "runs backwards"),
        ("2024-01-01", "2024-01-31", "its days run from 2025-05-31 to 2025-06-02"),
        ("yesterday", "2025-06-01", "yesterday"),
    ):
        refusal = backfill(kept, "gold.lines", first, last)
        assert (refusal.code, says in refusal.err) == (2, True)
