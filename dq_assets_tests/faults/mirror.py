"""A project and the reference, told of the same events and compared after each run."""

import hashlib
from collections import Counter, defaultdict
from datetime import datetime, timedelta

from dq_assets.app.queries.sql import query
from dq_assets.project.project import Project
from dq_assets_tests.faults import reference
from dq_assets_tests.faults.exports import Exports
from dq_assets_tests.faults.layout import COLUMNS, DAYS, PARENTS, ROWS, SKUS, lay_out, text_of
from dq_assets_tests.faults.reference import Fee, Feed, File, Order, Product
from dq_assets_tests.story import Story


def _only_too_thin(night, table):
    return bool(blocking := set(night.blocked_by(table))) and blocking <= {"volume", "loss"}


class Mirror(Story):
    def __init__(self, folder, always="", load="key: [id]"):
        super().__init__(folder, always)
        self.clock = datetime(2025, 6, 6, 4)
        self.feeds = {name: Feed() for name in ROWS}
        self.factor, self.broken, self.pinned, self.released = 1, False, set(), set()
        self.served, self.history, self.status = {}, defaultdict(dict), {}
        self.taking_back = self.settled = self.crashed = self.in_step = False
        self.done = Counter()
        lay_out(self)
        self.exports = Exports(self, load)
        orders = tuple(Order(f"first{n}", day, SKUS[n], n + 1, 0, False) for n, day in enumerate(DAYS))
        self._land("orders", "first", File(orders))
        self._land("fees", "first", File(tuple(Fee(f"first{day}", day, 1) for day in DAYS)))
        self._land("products", "first", File(tuple(Product(sku, "x") for sku in SKUS)))
        self.run_and_compare()

    def run_and_compare(self, *flags):
        self._note("run", *flags)
        for feed in self.feeds.values():
            feed.take_in()
        before, night = self.served, self.run(self._now(), *flags)
        # The reference has no opinion on how many rows a day should have, or may lose.
        while thin := [t["table"] for t in night.json["tables"] if _only_too_thin(night, t["table"])]:
            assert set(thin) <= self._with_an_incident()
            assert all(self._decide("release", table).code == 0 for table in thin)
            night, self.taking_back = self.run(self._now(), *flags), True
        self.exports.compare(night)
        self._observe()
        expected = reference.tables(self.feeds, self.factor)
        self.status = {table: night.status(table) for table in PARENTS}
        stopped = self._stopped(expected)
        assert {t: s for t, s in self.status.items() if s not in ("published", "unchanged")} == stopped, night.troubles
        assert {table for table, status in stopped.items() if status != "skipped"} <= self._with_an_incident()
        for table, rows in self.served.items():
            owner = table.replace("quarantine", "silver")
            if owner not in stopped:
                assert rows == Counter(expected[table]), table
            elif owner in self.pinned or not (self.taking_back or self.crashed):
                assert rows == before[table], f"{table} changed while it was {stopped[owner]}"
            if not night[owner]["suspect"]:
                self._assert_nothing_rejected_in(table)
            self.done["tables compared" if owner not in stopped else "tables seen holding"] += 1
        self.in_step = "gold.daily" not in stopped
        self.settled, self.crashed, self.taking_back = not stopped, False, self.taking_back and bool(stopped)

    def _with_an_incident(self):
        return {table for (table,) in self.query("select table_name from dq_incidents where state <> 'resolved'")}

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

    def _observe(self):
        with query(Project.load(self.folder), "select table_name, version from dq_tables") as db:
            versions = [(table, version) for table, version in db.fetchall() if table in PARENTS]
            self.served = {
                t: Counter(db.execute(f"select {', '.join(c)} from {t}").fetchall()) for t, c in COLUMNS.items()
            }
        for table, version in versions:
            assert self.history[table].setdefault(version, self.served[table]) == self.served[table], table

    def _land(self, name, path, file, earlier=timedelta()):
        self._settle_doubt(name, path)
        self._note("deliver", name, path, text_of(file))
        time = (datetime.fromisoformat(self._now()) - earlier).isoformat()
        self.deliver(f"{name}/{path}.csv", text_of(file), time)
        self.feeds[name].deliver(path, file, time)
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
        if (file := self.feeds[name].landing.get(path)) and file.fault:  # Or it would stay owed.
            content = hashlib.sha256(text_of(file)).hexdigest()[:8]
            assert self._decide("reject", f"landing/{name}/{path}.csv", "--content", content).code == 0
            self.feeds[name].rejected.add(file)
            self.taking_back |= file.fault == "silver"  # Bronze has its rows, and loses them even while held.

    def _decide(self, command, *arguments):
        self._note(command, *arguments)
        return self.dq(command, *arguments, "--reason", "by chance", "--now", self._now())

    def _now(self):
        self.clock += timedelta(seconds=1)
        return self.clock.isoformat()

    def _note(self, move, *facts):
        self.done[move] += 1
        print(self.clock, move, *facts)
