"""A very small seller: orders that can be refunded later, a product list, and the ERP's totals."""

from datetime import date, timedelta
from decimal import Decimal

from dq_assets_tests.story import Story

LAST_HISTORY_DAY = date(2025, 6, 2)
CHANNELS = ("store", "web")
LINES = 30
"""For each channel and day."""


def day(night):
    """Night 0 ends the history; night n delivers the n-th day after it."""
    return LAST_HISTORY_DAY + timedelta(night)


class Shop(Story):
    def __init__(self, folder, always="", history=15):
        super().__init__(folder, always)
        self.first = 1 - history
        self.source(
            "orders",
            """
            columns:
              id: text
              ordered_at: timestamp
              channel: text
              sku: text
              net: decimal(12,2)
              updated_at: timestamp
            key: [id]
            latest_by: updated_at
            event_time: ordered_at
            arrives: {by: "0 3 * * *", warn_after: 15m, error_after: 3h}
            volume: {warn: 12%, block: 30%, by: [channel], min_rows: 10}
            """,
        )
        self.source("products", "load: snapshot\ncolumns: {sku: text, category: text}\nkey: [sku]")
        self.source(
            "erp",
            """
            columns: {order_date: date, channel: text, net: "decimal(18,2)"}
            key: [order_date, channel]
            event_time: order_date
            arrives: {by: "0 1 * * *"}
            """,
        )
        self.model(
            "silver.order_lines",
            """
            select o.id, o._day as order_date, o.channel, o.sku, p.category, o.net
            from silver.orders as o left join silver.products as p using (sku)
            """,
            """
            grain: {key: [id], keeps: silver.orders, conserve: [net]}
            day: order_date
            lookups: {silver.products: [sku]}
            checks:
              - {name: sku_is_mapped, references: {columns: [sku], table: silver.products}}
            """,
        )
        self.model(
            "gold.channel_daily",
            "select order_date, channel, count(*) as lines, sum(net) as net from silver.order_lines group by all",
            """
            grain: {key: [order_date, channel], aggregates: silver.order_lines, conserve: [net]}
            day: order_date
            checks:
              - name: ties_to_erp
                reconcile: {with: silver.erp, by: [order_date, channel], measure: net, tolerance: 0.5%, days: 7}
            """,
        )
        self.products()
        self.orders(0, [line for night in range(self.first, 1) for line in self.lines(night)])
        self.erp(0, self.first)

    def lines(self, night):
        """The night's orders, as dictionaries to break before they are delivered."""
        at = f"{day(night)} 10:00:00"
        return [
            dict(id=f"{day(night)}-{c}-{n}", ordered_at=at, channel=c, sku=f"SKU-{n % 3}", net=10 + n, updated_at=at)  # noqa: C408
            for c in CHANNELS
            for n in range(LINES)
        ]

    def orders(self, night, lines=None, at="02:40", name=None):
        lines = self.lines(night) if lines is None else lines
        rows = [",".join(lines[0]), *(",".join(map(str, line.values())) for line in lines)]
        return self.deliver(f"orders/{name or day(night)}.csv", " / ".join(rows), f"{day(night + 1)}T{at}")

    def products(self, *extra_rows, at="2025-06-03T00:30"):
        rows = ["sku,category", "SKU-0,tools", "SKU-1,toys", "SKU-2,toys", *extra_rows]
        return self.deliver("products/products.csv", " / ".join(rows), at)

    def erp(self, night, since=None, at="00:45"):
        totals = (f"{d},{channel},{net}" for d, channel, _, net in self.gold(night, night if since is None else since))
        rows = ["order_date,channel,net", *totals]
        return self.deliver(f"erp/{day(night)}.csv", " / ".join(rows), f"{day(night + 1)}T{at}")

    def night(self, night, lines=None, at="04:00"):
        """Deliver a night, with these orders or the right ones, and run."""
        self.orders(night, lines)
        self.erp(night)
        return self.run(f"{day(night + 1)}T{at}")

    def gold(self, night, since=None):
        """The right rows of gold.channel_daily after that night."""
        net = Decimal(sum(10 + n for n in range(LINES)))
        nights = range(self.first if since is None else since, night + 1)
        return [(day(n), channel, LINES, net) for n in nights for channel in CHANNELS]
