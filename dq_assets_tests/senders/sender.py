"""A business that keeps true books, and exports them by some habit. It imports nothing from dq."""

import os
import random
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

HISTORY, DAYS = 3, 7
"""The days that have been exported when dq is set up, and all days."""
HONEST = ("nothing", "correction", "removal", "renamed correction", "renamed removal", "copy", "catch-up", "late file")
MISHAPS = ("old file again", "second batch", "old time", "bad cell", "bad cell, unheeded", "cut off")


@dataclass(frozen=True)
class Order:
    id: str
    at: datetime
    customer: str
    status: str
    cents: int
    updated: datetime
    revision: int = 0


@dataclass(frozen=True)
class Habit:
    exports: str
    names: str
    has_id: bool
    has_updated: bool
    evening: bool
    parts: int
    swept: bool
    accident: str

    @classmethod
    def draw(cls, draw):
        exports = draw.choice(["day", "day", "changes", "window", "month", "everything"])
        names = draw.choice(["year first", "year first", "day first", "number", "fixed"])
        accident = draw.choice(HONEST + MISHAPS)
        if accident == "second batch" and exports != "changes":
            exports = "day"
        return cls(
            exports,
            names,
            has_id=exports == "changes" or draw.random() < 0.8,
            has_updated=draw.random() < 0.4,
            evening=draw.random() < 0.4,
            parts=2 if exports in ("day", "everything") and names != "fixed" and draw.random() < 0.15 else 1,
            swept=draw.random() < 0.3,
            accident=accident,
        )


class Sender:
    def __init__(self, seed, landing):
        self.draw = random.Random(seed)
        self.habit, self.landing = Habit.draw(self.draw), landing
        self.first_day = date(2025, 3, self.draw.choice([3, 10, 17, 27]))
        self.orders = {}
        self.stated = {}
        """The books as far as it has exported them, whether or not the export came through whole."""
        self.exports = {}
        """For each day, the orders of each part."""
        self.damaged = []
        """The day and the part of each file that has to be sent again."""
        self.outdated = set()
        """The names of files that another has taken the place of."""
        self.clock = self._moment(0, 0)

    def books(self):
        """For each day, the number of orders and their sum in cents."""
        totals = {}
        for order in self.stated.values():
            count, cents = totals.get(str(order.at.date()), (0, 0))
            totals[str(order.at.date())] = count + 1, cents + order.cents
        return totals

    def day(self, n):
        """Does the day's business and exports it. Yields each time that dq should run."""
        self._trade(n)
        self.clock = self._moment(n, 22 if self.habit.evening else 26)
        chosen = self._chosen(n)
        self.exports[n] = [
            [o for o in chosen if int(o.id[1:]) % self.habit.parts == p] for p in range(self.habit.parts)
        ]
        # What is honest happens twice, to show that nobody is asked twice.
        strikes = n == HISTORY + 1 or (n == DAYS - 1 and self.habit.accident in HONEST)
        accident = self.habit.accident if strikes else "nothing"
        yield from getattr(self, "_" + accident.replace(",", "").replace(" ", "_").replace("-", "_"))(n)

    def send_again(self):
        """What it does when it is asked for a sound file: the same orders, as they stand now."""
        for n, part in self.damaged:
            self._write(self.name(n, part), [self.orders[order.id] for order in self.exports[n][part]])
        self.damaged = []

    def name(self, n, part=0, suffix=""):
        day = self.first_day + timedelta(n)
        stem = {"year first": f"_{day}", "day first": f"_{day:%d-%m-%Y}", "number": f"_{n + 8}", "fixed": ""}
        if self.habit.exports == "month":
            stem["fixed"] = f"_{day:%Y-%m}"
        return f"orders{stem[self.habit.names]}{'_' + 'ab'[part] if self.habit.parts > 1 else ''}{suffix}.csv"

    def _nothing(self, n):
        self._send(n)
        yield

    def _correction(self, n, suffix="", removes=False, modified=None):
        """A mistake in the day's first export is put right some hours later."""
        yield from self._nothing(n)
        rows = self.exports[n][0]
        mistaken = self.draw.choice([order for order in rows if order.at.date() == self.first_day + timedelta(n)])
        if removes:
            del self.orders[mistaken.id], self.stated[mistaken.id]
        else:
            self._revise(mistaken.id, cents=mistaken.cents + 700)
        self.exports[n][0] = [self.orders[order.id] for order in rows if order.id in self.orders]
        self.outdated |= {self.name(n)} if suffix else set()
        self._write(self.name(n, 0, suffix and f"{suffix}{n}"), self.exports[n][0], modified=modified)
        yield

    def _removal(self, n):
        return self._correction(n, removes=True)

    def _renamed_correction(self, n):
        return self._correction(n, suffix="_v")

    def _renamed_removal(self, n):
        return self._correction(n, suffix="_v", removes=True)

    def _old_time(self, n):
        return self._correction(n, modified=self._moment(n - 2, 12))

    def _copy(self, n):
        yield from self._nothing(n)
        self._write(self.name(n - 1, 0, f"_copy{n}"), self.exports[n - 1][0])
        yield

    def _old_file_again(self, n):
        """Yesterday's export, with a customer's name spelled right."""
        yield from self._nothing(n)
        first, *others = self.exports[n - 1][0]
        self._write(self.name(n - 1), [replace(first, customer=first.customer + "e"), *others])
        yield

    def _catch_up(self, n):
        """No run sees today's export before tomorrow's is there too. One name can hold only one of them."""
        self._send(n)
        if self.habit.names == "fixed" or n == DAYS - 1:
            yield

    def _late_file(self, n):
        """Today's export is stuck until tomorrow's has come."""
        if self.habit.names == "fixed" or n == DAYS - 1:
            yield from self._nothing(n)
            return
        yield from self.day(n + 1)
        self._send(n)
        yield

    def _second_batch(self, n):
        for part, rows in enumerate(self.exports[n]):
            self._write(self.name(n, part), [order for order in rows if order.updated < self._moment(n, 14)])
        yield
        for part, rows in enumerate(self.exports[n]):
            self._write(self.name(n, part), [order for order in rows if order.updated >= self._moment(n, 14)])
        yield

    def _bad_cell(self, n):
        self._send(n, damage=lambda text: text[: text.rindex(",") + 1] + "twelve\n")
        yield

    def _bad_cell_unheeded(self, n):
        """Nobody acts before the next export."""
        for _ in self._bad_cell(n):
            yield "unheeded"

    def _cut_off(self, n):
        """Within a line. A small file that ends with a whole line leaves no evidence."""

        def cut(text):
            lines = text.splitlines(keepends=True)
            last = self.draw.randrange(2, len(lines))
            return "".join(lines[:last]) + lines[last][: self.draw.randrange(1, len(lines[last]) - 2)]

        self._send(n, damage=cut)
        yield

    def _trade(self, n):
        recent = [order.id for order in self.orders.values() if order.at >= self._moment(n - 2, 0)]
        if self.habit.exports != "day":
            within = [id_ for id_ in recent if self.habit.exports != "month" or self._this_month(self.orders[id_], n)]
            for id_ in self.draw.sample(within, min(len(within), 3)):
                refunded = self.orders[id_].cents - self.draw.randrange(1, 300)
                self._revise(id_, status="refunded", cents=refunded, updated=self._moment(n, self.draw.uniform(8, 20)))
        count = self.draw.randint(12, 14)
        for k in range(count):
            at = self._moment(n, 8 + (k + self.draw.random()) * 12 / count)
            id_, customer = f"A{n + 1}{k:02}", f"shop {self.draw.choice('klmnp')}"
            self.orders[id_] = Order(id_, at, customer, "paid", self.draw.randrange(1000, 9000), at)

    def _revise(self, id_, **changes):
        self.orders[id_] = replace(self.orders[id_], revision=self.orders[id_].revision + 1, **changes)

    def _chosen(self, n):
        wanted = {
            "day": lambda order: order.at >= self._moment(n, 0),
            "changes": lambda order: order.updated >= self._moment(n, 0),
            "window": lambda order: order.at >= self._moment(n - 2, 0),
            "month": lambda order: self._this_month(order, n),
            "everything": lambda order: True,
        }
        return list(filter(wanted[self.habit.exports], self.orders.values()))

    def _this_month(self, order, n):
        return order.at.month == (self.first_day + timedelta(n)).month

    def _send(self, n, damage=None):
        for part, rows in enumerate(self.exports[n]):
            self._write(self.name(n, part), rows, damage if part == 0 else None)
        self.damaged += [(n, 0)] if damage else []

    def _write(self, name, rows, damage=None, modified=None):
        for order in rows:
            if order.revision >= self.stated.get(order.id, order).revision and order.id in self.orders:
                self.stated[order.id] = order
        columns = {
            "order_id": lambda order: order.id,
            "ordered_at": lambda order: f"{order.at:%Y-%m-%d %H:%M:%S}",
            "shop": lambda order: order.customer,
            "status": lambda order: order.status,
            "updated_at": lambda order: f"{order.updated:%Y-%m-%d %H:%M:%S}",
            "amount": lambda order: f"{order.cents / 100:.2f}",
        }
        for column, wanted in (("order_id", self.habit.has_id), ("updated_at", self.habit.has_updated)):
            if not wanted:
                del columns[column]
        lines = [",".join(columns), *(",".join(cell(order) for cell in columns.values()) for order in rows)]
        text = "\n".join(lines) + "\n"
        self.clock += timedelta(minutes=1)
        self.landing.mkdir(parents=True, exist_ok=True)
        (self.landing / name).write_text(damage(text) if damage else text)
        os.utime(self.landing / name, ((modified or self.clock).timestamp(),) * 2)

    def _moment(self, n, hours):
        midnight = datetime.combine(self.first_day + timedelta(n), datetime.min.time(), UTC)
        return midnight + timedelta(seconds=int(hours * 3600))
