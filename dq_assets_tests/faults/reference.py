"""What each table of the walk must hold, worked out from the manual alone. It imports nothing from dq."""

from collections import Counter, namedtuple
from dataclasses import dataclass, field

Order = namedtuple("Order", "id day sku amount updated gone")
Fee = namedtuple("Fee", "id day amount")
Product = namedtuple("Product", "sku category")
Line = namedtuple("Line", "id day sku category amount")

HUGE = 10**6


@dataclass(frozen=True)
class File:
    rows: tuple
    fault: str = ""
    """The layer that it holds: bronze if a value does not fit, silver if a key is missing."""


@dataclass
class Feed:
    landing: dict = field(default_factory=dict)
    unseen: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    rejected: set = field(default_factory=set)

    def deliver(self, path, file):
        self.remove(path)
        self.landing[path] = file
        self.unseen.append(path)

    def remove(self, path):
        self.landing.pop(path, None)
        self.unseen = [other for other in self.unseen if other != path]

    def take_in(self):
        self.deliveries += [(path, self.landing[path]) for path in self.unseen]
        self.unseen = []

    def files(self):
        """Those that count, the winner last, each with the paths that it came to."""
        ranked, at = {}, {}
        for path, file in self.deliveries:
            counts = file not in self.rejected and (not file.fault or self.landing.get(path) == file)
            if counts and at.get(path) != file:
                ranked[file] = ranked.pop(file, set()) | {path}
                at[path] = file
        return ranked

    def holds(self, layer):
        return any(file.fault == layer for file in self.files())


def every_row(feed):
    return [row for file in feed.files() for row in file.rows]


def merged(feed):
    latest = {}
    for row in every_row(feed):
        if row.id not in latest or row.updated >= latest[row.id].updated:
            latest[row.id] = row
    return [row for row in latest.values() if not row.gone]


def appended(feed):
    files, rows = list(feed.files().items()), []
    for n, (file, paths) in enumerate(files):
        replaced = {row.day for later, its_paths in files[n + 1 :] if paths & its_paths for row in later.rows}
        rows += [row for row in file.rows if row.day not in replaced]
    return rows


def lines(orders, products, factor):
    """Those with a product, and those without."""
    categories = dict(products)
    every = [Line(id_, day, sku, categories.get(sku), amount * factor) for id_, day, sku, amount, *_ in orders]
    return [line for line in every if line.category], [line for line in every if not line.category]


def totals(pairs):
    total = Counter()
    for group, amount in pairs:
        total[group] += amount
    return [(*group, amount) for group, amount in total.items()]


def daily(rows):
    return totals(((day, category), amount) for _, day, _, category, amount in rows)


def huge_days(rows):
    """What a release of gold.daily accepts: each day's rows that break its rule."""
    huge = [row for row in rows if row[2] >= HUGE]
    return {frozenset(row for row in huge if row[0] == day) for day, *_ in huge}


def tables(feeds, factor):
    orders, fees = merged(feeds["orders"]), appended(feeds["fees"])
    good, products = [row for row in orders if row.amount > 0], list(feeds["products"].files())[-1].rows
    matched, orphans = lines(good, products, factor)
    return {f"bronze.{name}": every_row(feed) for name, feed in feeds.items()} | {
        "silver.orders": good,
        "quarantine.orders": [row for row in orders if row.amount <= 0],
        "silver.fees": fees,
        "silver.products": products,
        "silver.lines": matched,
        "quarantine.lines": orphans,
        "gold.daily": daily(matched),
        "gold.fees": totals(((fee.day,), fee.amount) for fee in fees),
    }
