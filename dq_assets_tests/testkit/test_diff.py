import shutil
import subprocess
from copy import copy

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import Shop
from dq_assets_tests.testkit.projects import files_in

LINES, DAILY = "models/silver/order_lines.sql", "models/gold/channel_daily.sql"


def commit(story):
    """The project is a folder within its repository."""
    for arguments in (["init"], ["add", "--", "*.yaml", "*.sql"], ["commit", "-m", "As it was"]):
        identity = ["-c", "user.name=dq", "-c", "user.email=dq@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=story.folder.parent, check=True, capture_output=True)
    return story


def diff(story, *flags):
    output = story.dq("diff", "--json", *flags)
    return output.code, {table["table"]: table for table in output.json["tables"]}


def counts(table):
    return table["added"], table["removed"], table["changed"]


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("repository") / "shop")
    assert shop.run().troubles == []
    return commit(shop)


@pytest.fixture
def shop(committed, tmp_path):
    shop = copy(committed)
    shop.folder = shutil.copytree(committed.folder.parent, tmp_path / "repository") / "shop"
    return shop


def test_lists_exactly_the_rows_of_the_changed_channel_and_changes_nothing(shop):
    shop.edit(LINES, "o.net", "if(o.channel = 'web', o.net - 1, o.net) as net")
    shop.orders(1)
    untouched = files_in(shop.folder.parent)

    code, tables = diff(shop)

    assert files_in(shop.folder.parent) == untouched
    assert code == 1
    assert {name: (t["why"], *counts(t)) for name, t in tables.items()} == {
        "silver.order_lines": ("edited", 0, 0, 15 * 30),
        "gold.channel_daily": ("downstream", 0, 0, 15),
    }
    assert {row["after"]["channel"] for table in tables.values() for row in table["rows"]} == {"web"}
    gold = tables["gold.channel_daily"]
    assert (gold["before"]["totals"]["net"], gold["after"]["totals"]["net"]) == ("22050.00", "21600.00")
    assert (gold["rows"][0]["before"]["net"], gold["rows"][0]["after"]["net"]) == ("735.00", "705.00")
    text = shop.dq("diff", "--limit", 2).out
    assert mentions(text, "all", "channel=web")
    assert "735.00 → 705.00" in text


def test_a_reformatted_or_rephrased_query_gives_no_difference(shop):
    shop.edit(DAILY, " from ", " -- by day\n  FROM ")
    assert diff(shop) == (0, {})

    shop.edit(DAILY, "group by all", "group by 1, 2")
    code, tables = diff(shop)
    assert (code, counts(tables["gold.channel_daily"])) == (0, (0, 0, 0))


def test_shows_a_fan_out_that_the_gate_would_hold(shop):
    shop.edit(LINES, "using (sku)", "on p.category = 'toys'")

    lines = diff(shop)[1]["silver.order_lines"]

    assert [(lines[side]["rows"], lines[side]["repeated_keys"]) for side in ("before", "after")] == [
        (900, 0),
        (1800, 900),
    ]


def test_follows_a_change_to_a_source(shop):
    shop.append("sources/orders.yaml", "checks: [{name: small, rule: net < 39, on_fail: quarantine}]")

    assert {name: counts(table) for name, table in diff(shop)[1].items()} == {
        "silver.orders": (0, 30, 0),
        "silver.order_lines": (0, 30, 0),
        "gold.channel_daily": (0, 0, 30),
    }


def test_new_deleted_and_broken_models(shop):
    shop.model("gold.skus", "select sku, '<b>|@all' as tag from silver.products", "grain: {key: [sku]}")
    shop.model("gold.broken", "select nothing from silver.products", "grain: {key: [nothing]}")
    for path in (shop.folder / "models/gold").glob("channel_daily.*"):
        path.unlink()

    tables = diff(shop)[1]

    assert (tables["gold.skus"]["why"], counts(tables["gold.skus"])) == ("new", (3, 0, 0))
    assert (tables["gold.channel_daily"]["why"], counts(tables["gold.channel_daily"])) == ("deleted", (0, 30, 0))
    assert "working tree" in tables["gold.broken"]["error"]
    assert r"| + | SKU-0 | \<b\>\|@&#8203;all |" in shop.dq("diff", "--markdown").out


def test_a_checkout_with_no_warehouse_reads_the_landing_folder(tmp_path):
    shop = commit(Shop(tmp_path / "shop", history=2))
    shop.edit(DAILY, "count(*)", "count(*) + 1")

    assert counts(diff(shop)[1]["gold.channel_daily"]) == (0, 0, 4)
    assert not (shop.folder / "warehouse").exists()


def test_says_what_is_wrong_with_the_ref(tmp_path):
    shop = Shop(tmp_path / "shop", history=1)
    assert "repository" in shop.dq("diff").err

    output = commit(shop).dq("diff", "--against", "--no-such")
    assert output.code == 2
    assert mentions(output.err, "commit", "`--no-such`")
