"""A retailer's three nightly feeds, of any size, and the gold table that they should give."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

ZONE = ZoneInfo("America/New_York")
LAST_HISTORY_DAY = date(2025, 6, 2)

# `lag` is how many days after its sale a line is refunded: 1% of lines on each of the next three days.
LINES = """
create macro lines_sold(day, n) as table
select day as order_date, serial, units, lag,
    cast(units * (500 + product * 7919 % 9500) / 100 as decimal(12, 2)) as gross,
    cast(case when dice // 7 % 10 < 3 then gross / 10 else 0 end as decimal(12, 2)) as discount,
    ['web', 'store', 'app', 'market', 'web', 'store', 'app', 'market', 'web', 'wholesale'][1 + range % 10] as channel,
    product, cast(dice // 1000003 % 82800 as integer) as second
from (
    select range, (day - date '1990-01-01') * cast(10000000 as bigint) + range as serial,
        cast(hash(serial) >> 1 as bigint) as dice,
        dice % 5000 as product, 1 + dice // 5003 % 3 as units, 1 + dice // 100003 % 100 as lag
    from range(n)
)
"""

FEED = """
select substr(md5(cast(serial as text)), 1, 20) as order_line_id, serial // 3 as order_id,
    timestamptz '{day}' + to_seconds(second) as ordered_at, channel, printf('SKU-%05d', product) as sku,
    cast(units as integer) as units, gross, discount,
    cast({refund} as decimal(12, 2)) as refund, {updated} as updated_at
from lines_sold(date '{day}', {n}) where {chosen}
"""


def day(night: int) -> date:
    """Night 0 ends the history."""
    return LAST_HISTORY_DAY + timedelta(night)


@dataclass
class Feeds:
    folder: Path
    days: int
    rows: int

    def __post_init__(self):
        self.db = duckdb.connect()
        self.db.execute(f"set global timezone = '{ZONE.key}'; set enable_progress_bar = false; {LINES}")
        self.first = 1 - self.days
        self._known = {}

    def deliver_history(self) -> None:
        shutil.copytree(Path(__file__).parent / "project", self.folder)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self._orders, range(self.first, 1)))
        self._references(0, self.first)

    def deliver(self, night: int) -> None:
        self._orders(night)
        self._references(night, night - 3)

    def gold(self, night: int) -> list[tuple]:
        """(order_date, channel, lines, units, net) after that night, from the sales and not from the files."""
        return [row for sold in range(self.first, night + 1) for row in self._totals(sold, night)]

    def _totals(self, sold: int, night: int) -> list[tuple]:
        key = sold, min(night - sold, 3)
        if key not in self._known:
            self._known[key] = self.db.sql(f"""
                select order_date, channel, count(*), sum(units), sum(gross - discount) filter (lag > {key[1]})
                from lines_sold(date '{day(sold)}', {self._size(sold)}) group by all order by all""").fetchall()
        return self._known[key]

    def _size(self, night: int) -> int:
        return int(self.rows * (1.25 if day(night).weekday() > 4 else 1) * (0.98 + night * 37 % 41 / 1000))

    def _orders(self, night: int) -> None:
        parts = [FEED.format(day=day(night), n=self._size(night), refund=0, updated="ordered_at", chosen="true")]
        noon = f"timestamptz '{day(night)} 12:00'"
        parts += [
            FEED.format(
                day=day(sold),
                n=self._size(sold),
                refund="gross - discount",
                updated=noon,
                chosen=f"lag = {night - sold}",
            )
            for sold in range(max(night - 3, self.first), night)
        ]
        self._write(" union all ".join(parts), f"orders/{day(night)}.parquet", night, time(2, 30))

    def _references(self, night: int, since: int) -> None:
        products = "select printf('SKU-%05d', range) as sku, 'c' || range % 20 as category, 'b' || range % 200 as brand"
        self._write(f"{products} from range(5000)", "products/products.csv", night, time(0, 20))
        totals = (row for sold in range(since, night + 1) for row in self._totals(sold, night))
        values = ", ".join(f"('{order_date}', '{channel}', '{net}')" for order_date, channel, _, _, net in totals)
        self._write(
            f"from (values {values}) as erp(order_date, channel, net)", f"erp/{day(night)}.csv", night, time(0, 40)
        )

    def _write(self, query: str, name: str, night: int, at: time) -> None:
        file = self.folder / "landing" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        self.db.cursor().execute(f"copy ({query}) to '{file}'")
        landed = datetime.combine(day(night + 1), at, ZONE).timestamp()
        os.utime(file, (landed, landed))
