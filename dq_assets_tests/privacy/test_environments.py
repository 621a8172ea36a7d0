"""Production changes only when production is what was asked for."""

import pytest

from dq_assets_tests.services.stock import Stock


def warehouse_of(story):
    return {file: file.read_bytes() for file in (story.folder / "warehouse").rglob("*") if file.is_file()}


@pytest.fixture
def stock(tmp_path):
    stock = Stock(tmp_path / "stock")
    assert stock.run().troubles == []
    return stock


@pytest.mark.parametrize("command", ["run", "monitor", "status", "move", "rollback gold.stock --reason x"])
def test_another_environment_is_refused(stock, command):
    before = warehouse_of(stock)
    stock.settings("environment: dev")
    stock.count(2)

    refusal = stock.dq(*command.split())

    assert refusal.code == 2 and "environment `prod`" in refusal.err
    assert warehouse_of(stock) == before


def test_an_environment_has_its_own_storage_or_is_renamed(stock):
    stock.settings("environment: dev\nstorage: dev")
    assert stock.run().status("gold.stock") == "published"

    stock.settings("environment: staging\nstorage: dev")
    assert stock.dq("move", "--from-environment", "dev", "--dry-run").code == 0
    assert stock.try_run().code == 2
    stock.dq("move", "--from-environment", "dev")
    assert stock.run().status("gold.stock") == "unchanged"


def test_an_edit_is_built_in_a_sandbox_queried_and_dropped(stock):
    stock.model("gold.total", "select 1 as id, sum(units) as units from gold.stock", "grain: {key: [id]}")
    stock.run()
    before = warehouse_of(stock)
    stock.settings("environment: dev")
    stock.edit("models/gold/stock.sql", "units from", "units * 10 as units from")
    stock.append("models/gold/total.yaml", "checks: [{name: few, rule: units < 5, on_fail: warn}]")
    stock.count(2)

    tried = stock.dq("run", "--sandbox", "tens", "--json").json

    assert [(t["table"], t["status"]) for t in tried["tables"]] == [
        ("gold.stock", "published"),
        ("gold.total", "published"),
    ]
    both = "select t.units as total, s.units as silver from gold.total t, silver.stock s"
    assert stock.dq("query", "--sandbox", "tens", "--json", both).json == [{"total": 10, "silver": 1}]
    assert stock.dq("sandbox", "--json").json == {"sandboxes": ["tens"]}
    assert stock.dq("sandbox", "--drop", "tens", "--json").json == {"sandboxes": []}
    assert stock.dq("query", "--sandbox", "tens", both).code == 2
    assert warehouse_of(stock) == before


def test_a_sandbox_judges_a_new_check_and_takes_only_a_plain_name(stock):
    stock.append("sources/stock.yaml", "checks: [{name: many, rule: units > 5}]")

    assert stock.dq("run", "--sandbox", "check").code == 1
    assert stock.dq("run", "--sandbox", "../warehouse").code == 2
    assert stock.dq("status").code == 0
