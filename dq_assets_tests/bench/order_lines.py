"""Order lines of ten columns, for the benchmarks that load one source."""

import sys

import duckdb

NOW = "2025-06-03T04:00"
SOURCE = """
columns:
  id: text
  order_id: integer
  ordered_at: timestamp
  channel: text
  sku: text
  units: integer
  gross: decimal(12,2)
  discount: decimal(12,2)
  refund: decimal(12,2)
  updated_at: timestamp
key: [id]
latest_by: updated_at
event_time: ordered_at
"""


def order_lines(rows):
    """A query for twenty days of them."""
    return f"""
        select md5(n::text)[:20] as id, n // 3 as order_id,
            timestamptz '2025-05-14 04:00:00+00' + to_seconds(n * 20 * 86400 // {rows}) as ordered_at,
            ['web', 'store', 'app'][1 + n % 3] as channel, printf('SKU-%05d', n * 7919 % 5000) as sku,
            1 + n % 4 as units, (5 + n * 31 % 9500 * 0.01)::decimal(12, 2) as gross,
            (n % 7 * 0.1)::decimal(12, 2) as discount, 0::decimal(12, 2) as refund, ordered_at as updated_at
        from range({rows}) as t(n)"""


def require_in_silver(folder, rows):
    """No figure counts for a wrong table."""
    with duckdb.connect(folder / "warehouse/catalog.duckdb", read_only=True) as db:
        silver = "select * exclude (_day) from silver.orders"
        if db.sql(f"({silver} except all ({rows})) union all (({rows}) except all {silver}) limit 1").fetchall():
            sys.exit(f"silver.orders in {folder.name} is wrong")
