"""A seeded walk through deliveries, faults, edits, decisions and crashes, compared with the reference at each run."""

import hashlib
import random
from collections import Counter
from datetime import timedelta
from itertools import count

from dq_assets_tests.faults import child, reference
from dq_assets_tests.faults.exports import LOADS
from dq_assets_tests.faults.layout import DAYS, ROWS, SKUS, text_of, write_lines, write_sources
from dq_assets_tests.faults.mirror import Mirror
from dq_assets_tests.faults.reference import HUGE, Fee, File, Order, Product


class Walk(Mirror):
    def __init__(self, folder, seed, always=""):
        super().__init__(folder, always, LOADS[seed % len(LOADS)])
        self.chance, self.numbers = random.Random(seed), count(1)

    def go(self, steps):
        moves = {self.deliver_new: 9, self.deliver_again: 2, self.remove: 1, self.edit_model: 1, self.reject: 3}
        moves |= {self.run_and_compare: 8, self.crash: 2, self.roll_back: 2, self.backfill: 1, self.mend: 4}
        moves |= {self.edit_setting: 2, self.export: 7, self.rename: 2}
        for _ in range(steps):
            self.clock += timedelta(hours=self.chance.choice([0, 0, 0, 25]))
            [move] = self.chance.choices(list(moves), list(moves.values()))
            move()
        while self.mend() or not self.settled:
            self.run_and_compare()
        self.run_and_compare("--full-refresh")

    def deliver_new(self):
        pick, name = self.chance.choice, self.chance.choice(["orders", "orders", "fees", "products"])
        ids = self.chance.sample("abcdef", self.chance.randint(1, 4))
        if name == "orders":
            amounts = [next(self.numbers) * pick([1] * 6 + [-1]) + 10 * HUGE * (pick(range(20)) == 0) for _ in ids]
            rows = [
                Order(id_, pick(DAYS), pick(SKUS), amount, pick(range(3)), pick(range(8)) == 0)
                for id_, amount in zip(ids, amounts, strict=True)
            ]
        elif name == "fees":
            rows = [Fee(f"{id_}{next(self.numbers)}", pick(DAYS), next(self.numbers)) for id_ in ids]
            rows += [Fee("repeated", pick(DAYS), next(self.numbers))] * (pick(range(4)) == 0)
        else:
            rows = [Product(sku, pick("xyz")) for sku in sorted(self.chance.sample(SKUS, 3))]
        fault = pick([""] * 12 + ["bronze", "silver"])
        if fault:  # Its records never come again, so nothing but a rejection makes up for it.
            rows = [type(row)(f"owed{next(self.numbers)}", *row[1:]) for row in rows]
        rows += [ROWS[name](None, *rows[0][1:])] * (fault == "silver")
        earlier = timedelta(minutes=pick([0, 0, 0, 90]), milliseconds=next(self.numbers))
        self._land(name, "all" if name == "products" else pick("123"), File(tuple(rows), fault), earlier)

    def edit_setting(self):
        same_path = "replaces" if self.feeds["orders"].same_path == "adds" else "adds"
        self._note("setting", same_path)
        self.feeds["orders"].same_path = self.feeds["fees"].same_path = same_path
        write_sources(self, same_path)
        self.settled = self.in_step = False

    def export(self):
        if self.exports.unseen:  # Or the last export would never have been seen.
            self.run_and_compare()
        self._note("export", self.exports.send(self.chance))
        self.settled = False

    def rename(self):
        if self.exports.unseen:
            self.run_and_compare()
        self._note("rename", self.exports.rename())
        self.settled = False

    def deliver_again(self):
        name = self.chance.choice(list(ROWS))
        _, file = self.chance.choice(self.feeds[name].deliveries)
        if not file.fault:
            self._land(name, "all" if name == "products" else self.chance.choice("123"), file)

    def remove(self):
        name = self.chance.choice(list(ROWS))
        if paths := list(self.feeds[name].landing):
            self._remove(name, self.chance.choice(paths))

    def edit_model(self):
        self.factor, self.broken, self.settled = self.chance.randint(1, 3), self.chance.random() < 0.3, False
        self.in_step = False
        self._note("edit", self.factor, self.broken)
        write_lines(self, self.factor, self.broken)

    def reject(self, name=None, delivery=None):
        feed = self.feeds[name := name or self.chance.choice(["orders", *ROWS])]
        path, file = delivery or self.chance.choice(feed.deliveries)
        if file != feed.deliveries[0][1] and not (file.fault and file in feed.rejected):
            content, undo = hashlib.sha256(text_of(file)).hexdigest()[:8], ["--undo"] * (file in feed.rejected)
            assert self._decide("reject", f"landing/{name}/{path}.csv", "--content", content, *undo).code == 0
            feed.rejected ^= {file}
            self.taking_back, self.settled = True, False

    def mend(self):
        """Clears one thing that holds a table, if there is any."""
        for name, feed in self.feeds.items():
            for path in [path for path, file in feed.landing.items() if file.fault]:
                return self._remove(name, path) or True
        if self.broken:
            self.broken = self.settled = False
            return write_lines(self, self.factor, self.broken) or True
        if self.pinned:
            self.pinned.remove(table := min(self.pinned))
            self.settled = False
            return self._decide("release", table).code == 0
        if self.status.pop("silver.fees", "") == "held":
            fees = self.feeds["fees"]
            twice = [d for d in fees.deliveries if d[1] not in fees.rejected and d[1].rows[-1].id == "repeated"]
            return bool(twice) and (self.reject("fees", twice[-1]) or True)
        if self.status.pop("gold.daily", "") == "held" and not self.crashed:
            self.released |= reference.huge_days(reference.daily(self.served["silver.lines"]))
            self.settled = False
            return self._decide("release", "gold.daily").code == 0
        return False

    def crash(self):
        step = self.chance.randrange(70)
        self._note("crash", step)
        child.finish(child.start(self, "run", "--now", self._now(), kill_at_step=step))
        self.crashed, self.settled = True, False

    def roll_back(self):
        table = self.chance.choice(["bronze.orders", "silver.orders", "silver.products", "silver.lines", "gold.daily"])
        if self.crashed or not (earlier := sorted(self.history[table])[-3:-1]):
            return
        rolled = self._decide("rollback", table, "--to", version := self.chance.choice(earlier))
        if rolled.code == 2:
            assert "is rejected" in rolled.err or "retained" in rolled.err, rolled.err
            return
        self._observe()
        assert self.served[table] == self.history[table][version]
        if self.in_step and rolled.code == 0:
            self._assert_descendants_follow(table)
        self.pinned.add(table)
        self.in_step = False
        self.taking_back, self.settled, self.status = True, False, {}

    def backfill(self):
        if self.settled:
            first, last = sorted(self.chance.choices(DAYS, k=2))
            table = self.chance.choice(["bronze.orders", "silver.orders", "silver.fees", "silver.lines", "gold.daily"])
            before, done = self.served, self._decide("backfill", table, "--from", first, "--to", last)
            self._observe()
            assert done.code == 0 or "has nothing from" in done.err, done
            assert self.served == before

    def _assert_descendants_follow(self, table):
        self.done["rollbacks followed"] += 1
        if table not in ("silver.lines", "gold.daily"):
            matched, _ = reference.lines(
                self.served["silver.orders"], list(self.served["silver.products"]), self.factor
            )
            assert self.served["silver.lines"] == Counter(matched)
        if table != "gold.daily":
            assert self.served["gold.daily"] == Counter(reference.daily(self.served["silver.lines"]))
