"""What a night of 100 rows writes into a `merge` source with no event time, and into one with ten times the rows."""

import argparse
import random
import tempfile
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import duckdb

from dq_assets_tests.bench.measure import measure, middle
from dq_assets_tests.bench.nights import DQ
from dq_assets_tests.bench.order_lines import require_in_silver
from dq_assets_tests.story import Story

SOURCE = """
columns: {id: integer, version: integer, name: text, city: text, balance: "decimal(12,2)"}
key: [id]
latest_by: version
settle: 0
"""
ROWS = """
    select id, version, md5(id::text)[:16] as name, 'city ' || id % 300 as city,
        ((id * 7919 + version * 31) % 100000 * 0.01)::decimal(12, 2) as balance
    from ({versions}) as t(id, version)"""
NIGHTS = {
    "100 new keys": lambda rows, dice: [],
    "50 new, 50 of the last 5,000": lambda rows, dice: dice.sample(range(rows - 5000, rows), 50),
    "50 new, 50 from anywhere": lambda rows, dice: dice.sample(range(rows), 50),
    "100 from anywhere": lambda rows, dice: dice.sample(range(rows), 100),
}


class Customers(Story):
    def __init__(self, folder, rows):
        super().__init__(folder)
        self.source("orders", SOURCE)
        (folder / "landing/orders").mkdir(parents=True)
        self.size, self.nights, self.dice = rows, 0, random.Random(0)
        self.first_load = self._load(f"select range, 0 from range({rows})")

    def night(self, choose):
        """Its cost, and the bytes of the files that it left: of silver's data, and in the whole warehouse."""
        self.nights += 1
        old, before = choose(self.size, self.dice), self._files()
        keys = [*old, *range(self.size, self.size + 100 - len(old))]
        self.size += 100 - len(old)
        cost = self._load(f"select unnest({keys}::bigint[]), {self.nights}")
        new = self._files() - before
        silver = sum(size for file, size, _ in new if file.parent.match("silver/orders"))
        return cost, silver, sum(size for _, size, _ in new)

    def _load(self, versions):
        duckdb.sql(ROWS.format(versions=versions)).to_parquet(f"{self.folder}/landing/orders/{self.nights:03}.parquet")
        now = f"{date(2025, 6, 3) + timedelta(self.nights)}T04:00"
        return measure(*DQ, "run", "--project", self.folder, "--now", now)

    def verify(self):
        latest = f"select id, max(version) from '{self.folder}/landing/orders/*.parquet' group by id"
        require_in_silver(self.folder, ROWS.format(versions=latest))

    def _files(self):
        files = (file for file in (self.folder / "warehouse").rglob("*") if file.is_file())
        return {(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150_000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        tables = {rows: Customers(Path(home, str(rows)), rows) for rows in (options.rows, 10 * options.rows)}
        for rows, table in tables.items():
            print(f"{'the first load':<30}{rows:>10,} rows {table.first_load}", flush=True)
        for title, choose in NIGHTS.items():
            for rows, table in tables.items():
                costs, silver, everything = zip(*(table.night(choose) for _ in range(options.repeat)), strict=True)
                table.verify()
                written = f"{median(silver) / 1000:8,.0f} KB of silver {median(everything) / 1000:8,.0f} KB in all"
                print(f"{title:<30}{rows:>10,} rows {middle(list(costs))} {written}", flush=True)
