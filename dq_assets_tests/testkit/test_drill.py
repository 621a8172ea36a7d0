import json

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import Shop, day
from dq_assets_tests.testkit.projects import files_in

TOLD = """
owners: {data-team: {page: [pager]}}
channels: {pager: {type: file, path: pages.jsonl}}
"""


@pytest.fixture
def shop(tmp_path):
    """With enough weeks behind it for `volume` to have a band."""
    shop = Shop(tmp_path / "shop", history=29)
    assert shop.run().troubles == []
    return shop


def drill(story, *flags):
    output = story.dq("drill", "--json", *flags)
    return output.code, {(fault["source"], fault["fault"]): fault for fault in output.json["faults"]}


def reached(faults):
    return [name for name, fault in faults.items() if fault["outcome"] == "reached_gold"]


def test_no_fault_reaches_the_shops_gold_and_nothing_is_changed_or_sent(shop):
    shop.settings(owners=TOLD)
    shop.products(at="2025-06-04T00:30")
    assert shop.night(1).troubles == []
    assert shop.night(2, shop.lines(2)[:5]).status("silver.orders") == "held"
    untouched = files_in(shop.folder)

    code, faults = drill(shop)

    assert files_in(shop.folder) == untouched
    assert (code, reached(faults)) == (0, [])
    assert {fault["business_day"] for fault in faults.values()} == {str(day(1))}
    first = {
        name: (fault["checks"] or [{}])[0].get("check")
        for (source, name), fault in faults.items()
        if source == "orders"
    }
    assert len(first) == 21
    assert (
        first.items()
        >= {
            "missing_file": "arrival",
            "half_file": "volume",
            "lost_segment": "volume",
            "repeated_keys": "unique",
            "null_keys": "unique",
            "dropped_column": "schema",
            "amounts_times_100": "profile",
            "blanked_column": "profile",
            "stale_rows": "arrival",
        }.items()
    )
    alarm = faults["products", "second_mapping_row"]["checks"][0]
    assert (alarm["table"], alarm["owner"], alarm["channels"]) == ("silver.products", "data-team", ["pager"])
    assert alarm["message"].startswith("landing/products/products.csv: ")
    assert faults["products", "missing_file"]["outcome"] == "harmless"


@pytest.mark.slow
def test_without_the_tie_to_the_erp_and_the_profile_cents_reach_gold_and_the_remedy_stops_them(shop):
    settings = shop.folder / "models/gold/channel_daily.yaml"
    settings.write_text(settings.read_text().partition("checks:")[0])
    cents = "orders", "amounts_times_100"
    assert cents not in reached(drill(shop, "--select", "silver.orders")[1])
    shop.append("sources/orders.yaml", "profile: {on_fail: report}")

    code, faults = drill(shop, "--select", "silver.orders")

    assert (code, faults[cents]["wrong_rows"]) == (1, {"gold.channel_daily": 2})
    [remedy] = faults[cents]["remedies"]
    shop.append(remedy["file"], f"checks:\n{remedy['yaml']}")
    assert cents not in reached(drill(shop, "--select", "silver.orders")[1])


def test_a_bare_source_is_told_what_to_add_and_notify_reaches_its_owner(story):
    story.settings(owners=TOLD)
    story.source("sales", "load: append\ncolumns: {sold_on: date, net: float}\nevent_time: sold_on")
    daily = "grain: {key: [sold_on], aggregates: silver.sales}"
    story.model("gold.daily", "select sold_on, sum(net) as net from silver.sales group by 1", daily)
    for night in (0, 1):  # One file, written over with each night's rows.
        rows = (f"{day(night)},{n + night / 2}" for n in range(1, 9))
        story.deliver("sales/sales.csv", " / ".join(["sold_on,net", *rows]), f"{day(night + 1)}T02:10")
        assert story.run(f"{day(night + 1)}T04:00").code == 0

    output = story.dq("drill", "--notify")

    assert output.code == 1
    assert mentions(output.out, "sources/sales.yaml", 'arrives: {by: "0 3 * * *"}')
    assert "key: [<column>]" in output.out
    assert mentions(output.out, "11 faults", "9 reached gold")
    [message] = map(json.loads, (story.folder / "pages.jsonl").read_text().splitlines())
    assert message["to"] == "data-team"
    assert "TEST" in message["text"]


def test_needs_a_night_that_passes(shop, story):
    shop.append("sources/orders.yaml", "checks: [{name: never, rule: net < 0}]")
    output = shop.dq("drill")
    assert output.code == 1
    assert "not pass" in output.err

    story.source("sales", "load: append\ncolumns: {net: float}")
    assert "no night" in story.dq("drill").err
    assert not (story.folder / "warehouse").exists()
