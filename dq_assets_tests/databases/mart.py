"""A small shop whose tables are loaded into a database each night by someone else."""

import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from dq_assets_tests.story import ZONE

FIRST_LOOK = date(2025, 6, 2)
"""The last day that has rows when dq first looks, the next morning."""
CHANNELS = ("web", "store", "app")
CONNECTION = 'connections: {dwh: {url: "${DWH_URL}"}}'

ORDERS = """
table: mart.orders
key: [order_id]
event_time: ordered_at
arrives: {by: "0 3 * * *", error_after: 1h}
volume: {by: [channel]}
checks:
  - {name: units_positive, rule: units > 0}
"""


def orders_of(day):
    draw, rows = random.Random(day.toordinal()), []
    for n in range(draw.randint(88, 92)):
        at = datetime.combine(day, time(n % 24, draw.randint(0, 59)), ZoneInfo(ZONE))
        units = draw.randint(1, 3)
        net = Decimal(units * draw.randint(1500, 2500)) / 100
        rows.append((day.toordinal() * 1000 + n, at, CHANNELS[n % 3], f"s{draw.randrange(60)}", units, net))
    return rows


class Mart:
    def __init__(self, story, database, days=36):
        self.story, self.database, self.day = story, database, FIRST_LOOK
        database.do(
            "create table mart.orders (order_id bigint, ordered_at timestamptz, channel varchar(10), sku varchar(10),"
            " units int, net decimal(12,2))"
        )
        database.insert("mart.orders", [row for n in range(days) for row in orders_of(FIRST_LOOK - timedelta(n))])

    def watch(self, settings=ORDERS):
        self.story.settings(CONNECTION)
        self.story.write("watched/orders.yaml", settings)
        assert self.run().troubles == []
        return self

    def load(self, spoil=lambda rows: rows):
        """The next day's rows."""
        self.day += timedelta(1)
        self.database.insert("mart.orders", spoil(orders_of(self.day)))

    def run(self, at="04:00", *flags):
        return self.story.run(f"{self.day + timedelta(1)}T{at}", *flags)

    @property
    def incidents(self):
        return open_incidents(self.story)


def open_incidents(story):
    return story.query("select table_name, check_name from dq_incidents where resolved_at is null order by all")
