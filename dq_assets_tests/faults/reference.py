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
    times: list = field(default_factory=list)
    landed: dict = field(default_factory=dict)
    same_path: str = "adds"

    def deliver(self, path, file, time):
        self.remove(path)
        self.landing[path], self.landed[path] = file, time
        self.unseen.append(path)

    def remove(self, path):
        self.landing.pop(path, None)
        self.unseen = [other for other in self.unseen if other != path]

    def take_in(self):
        self.unseen.sort(key=self.landed.get)
        self.deliveries += [(path, self.landing[path]) for path in self.unseen]
        self.times += [self.landed[path] for path in self.unseen]
        self.unseen = []

    def sightings(self):
        """In order of time, but new content at a path comes after the old."""
        found, at = [], {}
        for (path, file), time in zip(self.deliveries, self.times, strict=True):
            counts = file not in self.rejected and (not file.fault or self.landing.get(path) == file)
            before, since = at.get(path, (None, time))
            if counts and before != file:
                at[path] = file, max(time, since)
                found.append((at[path][1], path, file))
        return [(path, file) for _, path, file in sorted(found, key=lambda sighting: sighting[:2])]

    def files(self):
        """Those that bronze has, the winner last."""
        return list(reversed(dict.fromkeys(file for _, file in reversed(self.sightings()))))

    def counting(self):
        """With `same_path: replaces`, a file goes when another comes to a path of its, until it is sent again."""
        gone, at = set(), {}
        for path, file in self.sightings():
            gone = (gone | {at.get(path)}) - {file}
            at[path] = file
        return [file for file in self.files() if self.same_path == "adds" or file not in gone]

    def holds(self, layer):
        return any(file.fault == layer for file in self.files())


def every_row(feed):
    return [row for file in feed.files() for row in file.rows]


def merged(feed):
    latest = {}
    for row in appended(feed):
        if row.id not in latest or row.updated >= latest[row.id].updated:
            latest[row.id] = row
    return [row for row in latest.values() if not row.gone]


def appended(feed):
    return [row for file in feed.counting() for row in file.rows]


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
    good, products = [row for row in orders if row.amount > 0], feeds["products"].files()[-1].rows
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
