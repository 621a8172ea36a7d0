"""Any sequence of deliveries ends in what one full rebuild gives."""

import random

import pytest

from dq_assets.relations import stage

TABLES = ("silver.s", "silver.lines", "gold.rolling")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("load", ["key: [id]\nlatest_by: version\ndeleted_when: n = 0", "load: append"])
def test_nights_end_in_what_a_full_refresh_gives(story, monkeypatch, load, seed):
    monkeypatch.setattr(stage, "SMALL_FILE", 4)  # So that these few rows are split over files, and merged again.
    monkeypatch.setattr(stage, "SMALL_FILES_ALLOWED", 3)
    draw = random.Random(seed)
    story.source(
        "s", f"columns: {{id: text, day: date, sku: text, n: integer, version: integer}}\nevent_time: day\n{load}"
    )
    counting = "same_day: replaces" if "append" in load and seed else f"same_path: {'replaces' if seed else 'adds'}"
    story.append("sources/s.yaml", f"volume: {{on_fail: report}}\nloss: {{on_fail: report}}\n{counting}")
    story.source("p", "load: snapshot\ncolumns: {sku: text, rate: integer}\nkey: [sku]")
    story.model(
        "silver.lines",
        "select s.id, s.day, s.n, p.rate from silver.s as s left join silver.p as p using (sku)",
        "grain: {keeps: silver.s, conserve: [n]}\nday: day\nlookups: {silver.p: [sku]}",
    )
    story.model(
        "gold.rolling",
        """select day, sum(n) as n,
            sum(sum(n * rate)) over (order by day range between interval 2 day preceding and current row) as worth
        from silver.lines group by day""",
        "grain: {key: [day], aggregates: silver.lines, conserve: [n]}\nday: day\ndays_back: 2",
    )
    for night in range(8):
        rates = (f"{sku},{draw.choice([1, 1, 1, 2])}" for sku in "ABCDEFG" if draw.random() < 0.9)
        story.deliver("p/p.csv", " / ".join(["sku,rate", *rates]), f"2025-06-02T0{night}:00")
        for _ in range(draw.randint(1, 2)):
            rows = (
                f"k{key},2025-05-{draw.randint(18, 31)},{draw.choice('ABCDEFG')},"
                f"{draw.randint(0, 9)},{draw.randint(1, 3)}"
                for key in draw.sample(range(25), draw.randint(2, 8))
            )
            landed = f"2025-06-02T{draw.randint(10, 23)}:00"  # Not in the order that they are seen.
            story.deliver(f"s/{draw.randrange(6)}.csv", " / ".join(["id,day,sku,n,version", *rows]), landed)
        assert story.run().code == 0
    by_night = [story.rows(table) for table in TABLES]

    assert set(TABLES) <= set(story.run("2025-06-03T04:00", "--full-refresh").published)
    assert [story.rows(table) for table in TABLES] == by_night
