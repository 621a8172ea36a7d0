import random

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import DAILY, Sales
from dq_assets_tests.shop import day

CHECKS = "checks: [{name: price, plausible: {metric: avg(net), within: 30%}}]"


def backtest(story, night=0):
    output = story.dq("backtest", "--json", "--now", f"{day(night + 1)}T05:00")
    return output.code, {replay["check"]: replay for replay in output.json["checks"]}


def files(story):
    return {path: path.read_bytes() for path in story.folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_it_agrees_with_what_each_night_raises(story):
    sales, chance = Sales(story, f"{DAILY}\nvolume: {{warn: 12%, by: [channel]}}\n{CHECKS}"), random.Random(3)
    sales.history(21)
    raised = {"volume": [], "price": [], "profile": []}
    for n in range(1, 10):
        night = sales.night(n, sales.rows(n, net=chance.randint(5, 15), store=40, web=chance.randint(45, 75)))
        for check, days in raised.items():
            days += [str(day(n))] * (night.check("silver.sales", check)["outcome"] == "warn")

    code, replays = backtest(story, 9)

    assert code == 1
    assert 0 < len(raised["volume"]) < 9 and 0 < len(raised["price"]) < 9
    assert {check: [alarm["day"] for alarm in replay["alarms"]] for check, replay in replays.items()} == raised


def test_a_quiet_history_exits_0_says_what_the_band_sees_and_changes_nothing(story):
    Sales(story, f"{DAILY}\n{CHECKS}").history(42)
    before = files(story)

    code, replays = backtest(story)

    assert code == 0
    # The first three days have no band, and that of the first Saturday and Sunday would let half pass.
    figures = [replays["volume"][field] for field in ("judged", "fired", "smallest_loss", "halves_caught")]
    assert figures == [42 - 3, 0, 0.15, round(37 / 39, 3)]
    assert "within: 5%" in replays["price"]["suggestion"]
    assert "silver.sales: volume" in story.dq("backtest", "--select", "silver.sales").out
    assert files(story) == before


def test_a_project_that_never_got_through_is_built_aside_and_its_suggestion_works(story):
    sales, chance = Sales(story, f"{DAILY}\nvolume: {{block: 5%}}"), random.Random(1)
    open_nights = [n for n in range(-59, 1) if day(n).weekday() != 5]
    sales.deliver(0, [row for n in open_nights for row in sales.rows(n, web=chance.randint(85, 115))])

    _, replays = backtest(story)
    assert not (story.folder / "warehouse").exists()
    assert replays["volume"]["fired"] > 15

    _, closed, _, band, _ = replays["volume"]["suggestion"].split("`")
    Sales(story, f"{DAILY}\n{closed}\nvolume: {{{band}}}")
    assert backtest(story)[1]["volume"]["fired"] == 0


def test_snapshots_are_replayed_by_delivery_and_a_broken_source_is_reported(story):
    story.source("stock", "load: snapshot\ncolumns: {sku: integer}")
    for n, rows in enumerate([50, 51, 20, 52], 1):
        story.deliver(f"stock/{n}.csv", " / ".join(["sku", *map(str, range(rows))]), f"2025-05-0{n}T01:00")
    assert [alarm["day"] for alarm in backtest(story)[1]["volume"]["alarms"]] == ["2025-05-03"]

    story.deliver("stock/5.csv", "sku / five")
    code, replays = backtest(story)
    assert code == 1
    assert mentions(replays["volume"]["error"], "bronze.stock", "built")
