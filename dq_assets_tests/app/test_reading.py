"""Commands that read leave the warehouse as it is."""

import duckdb
import pytest

from dq_assets_tests.services.stock import Stock


@pytest.fixture
def stock(tmp_path):
    stock = Stock(tmp_path / "stock")
    assert stock.run().troubles == []
    return stock


def test_a_query_cannot_overwrite_a_served_file(stock):
    [served] = (stock.folder / "warehouse/gold/stock").glob("*.parquet")
    copy = f"copy (select 'A' as sku, 99 as units) to '{served}'"

    for text in (copy, f"with a as ({copy}) from a", f"select 1; {copy}"):
        refusal = stock.dq("query", text)
        assert refusal.code == 2 and "only reads" in refusal.err

    assert stock.query("pivot gold.stock on sku using sum(units)") == [(1,)]
    assert stock.dq("query", "selec 1").code == 2


def test_the_catalog_stays_in_the_file_format_of_duckdb_1(stock):
    stock.count(2)
    stock.run()

    with duckdb.connect(stock.folder / "warehouse/catalog.duckdb", read_only=True) as catalog:
        [(tags,)] = catalog.sql("select tags from duckdb_databases() where database_name = 'catalog'").fetchall()
        [(block_size,)] = catalog.sql("select block_size from pragma_database_size()").fetchall()

    assert (tags["storage_version"], block_size) == ("v1.0.0+", 262_144)
