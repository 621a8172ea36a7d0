from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dq_assets_tests.services.servers import PASSWORD, execute
from dq_assets_tests.shop import Shop, day

pytestmark = pytest.mark.services


@pytest.fixture
def url(postgres, monkeypatch):
    monkeypatch.setenv("ERP_URL", url := postgres.new_database())
    return url


class ShopOnPostgres(Shop):
    """What would be a file of orders or of the ERP's totals is written to a table instead."""

    def __init__(self, folder, url):
        self.url = url
        orders = "id text primary key, ordered_at timestamp, channel text, sku text, net numeric, updated_at timestamp"
        execute(url, f"create table orders ({orders})")
        execute(url, "create schema erp; create table erp.totals (order_date date, channel text, net numeric(18,2))")
        super().__init__(folder)
        pulled = "database: {url: '${ERP_URL}', lookback: 3d,"
        self.edit("sources/orders.yaml", "files: landing/orders/*", f"{pulled} table: orders, cursor: updated_at}}")
        query = "query: 'select order_date, channel, net::text from erp.totals;', cursor: order_date"
        self.edit("sources/erp.yaml", "files: landing/erp/*", f"{pulled} {query}}}")

    def deliver(self, path, text, at=None):
        import psycopg

        upsert = "on conflict (id) do update set net = excluded.net, updated_at = excluded.updated_at"
        statements = {
            "orders": f"insert into orders values (%s, %s, %s, %s, %s, %s) {upsert}",
            "erp": "insert into erp.totals values (%s, %s, %s)",
        }
        if not (statement := statements.get(path.partition("/")[0])):
            return super().deliver(path, text, at)
        with psycopg.connect(self.url) as connection:
            return connection.cursor().executemany(statement, [line.split(",") for line in text.split(" / ")[1:]])


def holding_the_password(folder):
    return [file for file in folder.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


def test_the_shop_gives_the_same_gold_as_from_files(tmp_path, url):
    from_files, pulled = shops = Shop(tmp_path / "files"), ShopOnPostgres(tmp_path / "pulled", url)

    for shop in shops:
        assert shop.run().troubles == []
        refunded = shop.lines(-10)[0] | {"net": "9.75", "updated_at": f"{day(1)} 15:00:00"}
        assert shop.night(1, [*shop.lines(1), refunded]).troubles == []
        committed_late = shop.lines(0)[0] | {"net": "9.01", "updated_at": f"{day(0)} 23:00:00"}
        assert shop.night(2, [*shop.lines(2), committed_late]).troubles == []

    assert pulled.rows("gold.channel_daily") == from_files.rows("gold.channel_daily") != pulled.gold(2)
    assert pulled.rows("silver.orders") == from_files.rows("silver.orders")
    assert len(pulled.rows("bronze.orders")) == len(from_files.rows("bronze.orders"))
    assert pulled.run(f"{day(3)}T05:00").published == []
    assert holding_the_password(tmp_path) == []


def test_values_arrive_exactly(story, url):
    big = "1234567890123456789012345678.0123456789"
    execute(
        url, 'create table "Odd one" (n bigint, big numeric, "At" timestamptz, day date, f float8, t text, j jsonb)'
    )
    values = f"9007199254740993, {big}, '2025-06-02 23:30:00.000001-07', '2025-06-02', 0.1, '', '{{\"é\": [1]}}'"
    execute(url, f'insert into "Odd one" values ({values}), (2, null, null, null, null, null, null)')
    columns = "n: integer, big: 'decimal(38,10)', At: timestamp, day: date, f: float, t: text, j: text"
    database = "database: {url: '${ERP_URL}', table: Odd one, cursor: At}"
    story.write("sources/odd.yaml", f"{database}\ncolumns: {{{columns}}}\nkey: [n]")

    assert story.run().troubles == []

    at = datetime(2025, 6, 3, 6, 30, 0, 1, UTC)
    assert story.rows("silver.odd", "* exclude (_day)") == [
        (2, *[None] * 6),
        (9007199254740993, Decimal(big), at, date(2025, 6, 2), 0.1, "", '{"é": [1]}'),
    ]
    assert story.run().published == []


def test_a_stopped_database_fails_its_source_and_the_next_run_recovers(story, url, postgres):
    from dq_assets_tests.orchestration.location import Location

    execute(url, "create table stock as select 'A' as sku")
    story.write("sources/stock.yaml", "database: {url: '${ERP_URL}', table: stock}\ncolumns: {sku: text}\nkey: [sku]")
    postgres.stop()

    result, location = story.run()["bronze.stock"], Location(story)
    ran = location.run()

    assert result["status"] == "failed" and "\n" not in result["message"]
    assert f"stock at postgresql://{url.rpartition('@')[2]} could not be read" in result["message"]
    shown = repr(
        [result, location.instance.all_logs(ran.result.run_id), location.definitions.resolve_all_asset_specs()]
    )
    assert "could not be read" in ran.failure and PASSWORD not in shown and holding_the_password(story.folder) == []
    postgres.start()
    assert story.run().troubles == [] and story.rows("silver.stock", "sku") == [("A",)]
