"""A seeded walk through deliveries, faults, edits, decisions and crashes, compared with the reference at each run."""

import hashlib
import random
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from itertools import count

from dq_assets.app.reading import query
from dq_assets.project.project import Project
from dq_assets_tests.faults import child, reference
from dq_assets_tests.faults.reference import HUGE, Fee, Feed, File, Line, Order, Product
from dq_assets_tests.story import Story

DAYS = [date(2025, 6, 1) + timedelta(n) for n in range(4)]
SKUS = "pqrs"
ROWS = {"orders": Order, "fees": Fee, "products": Product}
COLUMNS = {f"{layer}.{name}": row._fields for name, row in ROWS.items() for layer in ("bronze", "silver")} | {
    "quarantine.orders": Order._fields,
    "silver.lines": Line._fields,
    "quarantine.lines": Line._fields,
    "gold.daily": ("day", "category", "amount"),
    "gold.fees": ("day", "amount"),
}
PARENTS = {f"bronze.{name}": () for name in ROWS} | {f"silver.{name}": (f"bronze.{name}",) for name in ROWS}
PARENTS |= {
    "silver.lines": ("silver.orders", "silver.products"),
    "gold.daily": ("silver.lines",),
    "gold.fees": ("silver.fees",),
}
QUARANTINE = "on_fail: quarantine, tolerate: 100%"


def text_of(file):
    rows = [",".join("" if cell is None else str(cell) for cell in row) for row in file.rows]
    rows += ["far,too,many,cells,for,any,contract"] * (file.fault == "bronze")
    return "\n".join([",".join(file.rows[0]._fields), *rows]).encode()


class Walk(Story):
    def __init__(self, folder, seed, always=""):
        super().__init__(folder, always)
        self.chance, self.numbers, self.clock = random.Random(seed), count(1), datetime(2025, 6, 6, 4)
        self.feeds = {name: Feed() for name in ROWS}
        self.factor, self.broken, self.pinned, self.released = 1, False, set(), set()
        self.served, self.history, self.status = {}, defaultdict(dict), {}
        self.taking_back = self.settled = self.crashed = False
        self.done = Counter()
        self._lay_out()

    def _lay_out(self):
        self.settings("retain: 1d")
        self.source(
            "orders",
            f"""
            columns: {{id: text, day: date, sku: text, amount: integer, updated: integer, gone: boolean}}
            key: [id]
            latest_by: updated
            deleted_when: gone
            event_time: day
            checks: [{{name: positive, rule: amount > 0, {QUARANTINE}}}]
            """,
        )
        self.source("fees", "load: append\ncolumns: {id: text, day: date, amount: integer}\nkey: [id]\nevent_time: day")
        self.source("products", "load: snapshot\ncolumns: {sku: text, category: text}\nkey: [sku]")
        self._write_lines()
        self.model(
            "gold.daily",
            "select day, category, sum(amount) as amount from silver.lines group by all",
            f"""
            grain: {{key: [day, category], aggregates: silver.lines, conserve: [amount]}}
            day: day
            checks: [{{name: modest, rule: amount < {HUGE}}}]
            """,
        )
        self.model(
            "gold.fees", "select day, sum(amount) as amount from silver.fees group by day", "grain: {key: [day]}"
        )
        orders = tuple(Order(f"first{n}", day, SKUS[n], n + 1, 0, False) for n, day in enumerate(DAYS))
        self._land("orders", "first", File(orders))
        self._land("fees", "first", File(tuple(Fee(f"first{day}", day, 1) for day in DAYS)))
        self._land("products", "first", File(tuple(Product(sku, "x") for sku in SKUS)))
        self.run_and_compare()

    def _write_lines(self):
        amount = "no_such_column" if self.broken else f"amount * {self.factor}"
        self.model(
            "silver.lines",
            f"select id, day, sku, category, {amount} as amount"
            " from silver.orders left join silver.products using (sku)",
            f"""
            grain: {{key: [id], keeps: silver.orders}}
            day: day
            lookups: {{silver.products: [sku]}}
            checks: [{{name: known, references: {{columns: [sku], table: silver.products}}, {QUARANTINE}}}]
            """,
        )

    def go(self, steps):
        moves = {self.deliver_new: 9, self.deliver_again: 2, self.remove: 1, self.edit_model: 1, self.reject: 3}
        moves |= {self.run_and_compare: 8, self.crash: 2, self.roll_back: 2, self.backfill: 1, self.mend: 4}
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
        rows += [ROWS[name](None, *rows[0][1:])] * (fault == "silver")
        self._land(name, "all" if name == "products" else pick("123"), File(tuple(rows), fault))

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
        self._note("edit", self.factor, self.broken)
        self._write_lines()

    def reject(self, name=None, delivery=None):
        feed = self.feeds[name := name or self.chance.choice(["orders", *ROWS])]
        path, file = delivery or self.chance.choice(feed.deliveries)
        if file != feed.deliveries[0][1]:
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
            return self._write_lines() or True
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
        if self.settled and rolled.code == 0:
            self._assert_descendants_follow(table)
        self.pinned.add(table)
        self.taking_back, self.settled, self.status = True, False, {}

    def backfill(self):
        if self.settled:
            first, last = sorted(self.chance.choices(DAYS, k=2))
            table = self.chance.choice(["bronze.orders", "silver.orders", "silver.fees", "silver.lines", "gold.daily"])
            before, done = self.served, self._decide("backfill", table, "--from", first, "--to", last)
            self._observe()
            assert done.code == 0 or "has nothing from" in done.err, done
            assert self.served == before

    def run_and_compare(self, *flags):
        self._note("run", *flags)
        for feed in self.feeds.values():
            feed.take_in()
        before, night = self.served, self.run(self._now(), *flags)
        # The reference has no opinion on how many rows a day should have.
        if thin := [t for t in PARENTS if set(night.blocked_by(t)) == {"volume"}]:
            assert all(self._decide("release", table).code == 0 for table in thin)
            night = self.run(self._now(), *flags)
        self._observe()
        expected = reference.tables(self.feeds, self.factor)
        self.status = {table: night.status(table) for table in PARENTS}
        stopped = self._stopped(expected)
        assert {t: s for t, s in self.status.items() if s not in ("published", "unchanged")} == stopped, night.troubles
        for table, rows in self.served.items():
            owner = table.replace("quarantine", "silver")
            if owner not in stopped:
                assert rows == Counter(expected[table]), table
            elif owner in self.pinned or not (self.taking_back or self.crashed):
                assert rows == before[table], f"{table} changed while it was {stopped[owner]}"
            if not night[owner]["suspect"]:
                self._assert_nothing_rejected_in(table)
            self.done["tables compared" if owner not in stopped else "tables seen holding"] += 1
        self.settled, self.crashed, self.taking_back = not stopped, False, self.taking_back and bool(stopped)

    def _stopped(self, expected):
        held = {f"{layer}.{n}" for n, feed in self.feeds.items() for layer in ("bronze", "silver") if feed.holds(layer)}
        if len({fee.id for fee in expected["silver.fees"]}) < len(expected["silver.fees"]):
            held.add("silver.fees")
        if reference.huge_days(expected["gold.daily"]) - self.released:
            held.add("gold.daily")
        stopped = {}
        for table, parents in PARENTS.items():
            if table not in self.pinned and any(parent in stopped for parent in parents):
                stopped[table] = "skipped"
            elif table in held | self.pinned:
                stopped[table] = "held"
            elif table == "silver.lines" and self.broken:
                stopped[table] = "failed"
        return stopped

    def _assert_nothing_rejected_in(self, table):
        """An order or a fee is known by its amount, so no row is in two files."""
        if (name := table.partition(".")[2]) in ("orders", "fees"):
            assert not any(row in self.served[table] for file in self.feeds[name].rejected for row in file.rows), table

    def _assert_descendants_follow(self, table):
        if table not in ("silver.lines", "gold.daily"):
            matched, _ = reference.lines(
                self.served["silver.orders"], list(self.served["silver.products"]), self.factor
            )
            assert self.served["silver.lines"] == Counter(matched)
        if table != "gold.daily":
            assert self.served["gold.daily"] == Counter(reference.daily(self.served["silver.lines"]))

    def _observe(self):
        with query(Project.load(self.folder), "select table_name, version from dq_tables") as db:
            versions = db.fetchall()
            self.served = {
                t: Counter(db.execute(f"select {', '.join(c)} from {t}").fetchall()) for t, c in COLUMNS.items()
            }
        for table, version in versions:
            assert self.history[table].setdefault(version, self.served[table]) == self.served[table], table

    def _land(self, name, path, file):
        self._settle_doubt(name, path)
        self._note("deliver", name, path, text_of(file))
        self.deliver(f"{name}/{path}.csv", text_of(file), self._now())
        self.feeds[name].deliver(path, file)
        self.settled = False

    def _remove(self, name, path):
        self._settle_doubt(name, path)
        self._note("remove", name, path)
        (self.folder / f"landing/{name}/{path}.csv").unlink()
        self.feeds[name].remove(path)
        self.settled = False

    def _settle_doubt(self, name, path):
        """The reference cannot know whether a killed run had seen a file that is about to go."""
        if self.crashed and path in self.feeds[name].unseen:
            self.run_and_compare()

    def _decide(self, command, *arguments):
        self._note(command, *arguments)
        return self.dq(command, *arguments, "--reason", "by chance", "--now", self._now())

    def _now(self):
        self.clock += timedelta(seconds=1)
        return self.clock.isoformat()

    def _note(self, move, *facts):
        self.done[move] += 1
        print(self.clock, move, *facts)
