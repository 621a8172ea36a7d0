"""The first load and the nights that follow it, for dq and for a peer, with gold checked after each."""

import json
import shlex
import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import dagster as dg
import duckdb

from dq_assets.orchestration.instance import prepared
from dq_assets_tests.bench.feeds import Feeds, day
from dq_assets_tests.bench.measure import Cost, measure, middle

DQ = sys.executable, "-m", "dq_assets"


@dataclass(frozen=True)
class Peer:
    command: str
    """Called with the folder, and for a night also with its day."""
    gold: str
    """FILE:TABLE, a DuckDB database in the folder."""


class Nights:
    def __init__(self, feeds: Feeds, repeat: int, peer: Peer | None = None):
        self.feeds, self.repeat, self.peer = feeds, repeat, peer
        self.folder, self.night = feeds.folder, 0
        self.ratios: dict[str, str] = {}
        feeds.deliver_history()

    def add(self, file: str, setting: str) -> None:
        with (self.folder / file).open("a") as settings:
            print(setting, file=settings)

    def settle(self) -> None:
        """A changed check judges the whole table again, once."""
        self._run()

    def first_load(self, repeat: int) -> Cost:
        ours, theirs = [], []
        for _ in range(repeat):
            shutil.rmtree(self.folder / "warehouse", ignore_errors=True)
            ours.append(self._run())
            if self.peer:
                (self.folder / self.peer.gold.partition(":")[0]).unlink(missing_ok=True)
                theirs.append(self._peer())
        return self._report("first load", ours, theirs)

    def nights(self) -> Cost:
        ours, theirs = [], []
        for _ in range(self.repeat):
            self._deliver()
            ours.append(self._run())
            if self.peer:
                theirs.append(self._peer(day(self.night)))
        cost = self._report("a night", ours, theirs)
        share = median(json.loads(night.output)["seconds"]["checks"] / night.wall for night in ours)
        print(f"{'  of which checks':<34}{share:7.1%} of wall")
        return cost

    def nights_in_dagster(self) -> None:
        """On a lasting instance with the settings of `dq dev`, in turn with a job that does nothing."""
        empty_job = "dq_assets_tests.bench.empty_job", "empty"
        self._job(*empty_job)  # The first run makes the instance's databases.
        ours, empty, theirs = [], [], []
        for _ in range(self.repeat):
            self._deliver()
            ours.append(self._job("dq_assets.definitions", "dq_nightly"))
            self._verify_ours()
            self._verify_events()
            empty.append(self._job(*empty_job))
            if self.peer:
                theirs.append(self._peer(day(self.night)))
        self._report("a night as a Dagster job", ours, theirs)
        self._report("an empty Dagster job", empty, theirs)

    def summary(self) -> None:
        if self.ratios:
            print("\nOver the peer", *(f"{title:<34}{ratio}" for title, ratio in self.ratios.items()), sep="\n")

    def beside(self, usual: "Nights", title: str) -> None:
        """Night by night in turn, since a machine's speed drifts."""
        ours, theirs = [], []
        for _ in range(self.repeat):
            for shop, costs in ((self, ours), (usual, theirs)):
                shop._deliver()
                costs.append(shop._run())
        report(title, ours, theirs, "the usual size")

    def publishing(self) -> None:
        nights = []
        for _ in range(self.repeat):
            self._deliver()
            cost = measure(sys.executable, "-m", "dq_assets_tests.bench.publishing", self.folder, self._now())
            self._verify_ours()
            nights.append(json.loads(cost.output))
        for table in ("bronze.orders", "silver.order_lines", "gold.channel_daily"):
            print(f"{f'publishing {table}':<34}{median(night[table] for night in nights):7.3f} s wall", flush=True)

    def idle(self) -> None:
        report("a run with nothing new", [self._run() for _ in range(self.repeat)])
        report("dq status", [measure(*DQ, "status", "--project", self.folder) for _ in range(self.repeat)])

    def _report(self, title: str, ours: list[Cost], theirs: list[Cost]) -> Cost:
        if theirs:
            self.ratios[title] = middle(ours).over(middle(theirs))
        return report(title, ours, theirs)

    def _job(self, module: str, job: str) -> Cost:
        command = sys.executable, "-m", "dagster", "job", "execute", "-m", module, "-j", job
        return measure(*command, DQ_PROJECT=str(self.folder), DQ_NOW=self._now(), DAGSTER_HOME=self._dagster_home())

    def _dagster_home(self) -> str:
        return str(prepared(self.folder / "dagster_home"))

    def _verify_events(self) -> None:
        """The last run must have told Dagster of every table, and of more checks than their statuses."""
        kinds = dg.DagsterEventType
        with dg.DagsterInstance.from_config(self._dagster_home()) as instance:
            [run] = instance.get_runs(limit=1)
            events = Counter(entry.dagster_event_type for entry in instance.all_logs(run.run_id))
        tables, checks = events[kinds.ASSET_MATERIALIZATION], events[kinds.ASSET_CHECK_EVALUATION]
        if tables < events[kinds.ASSET_MATERIALIZATION_PLANNED] or checks <= tables:
            sys.exit(f"Dagster has {tables} tables and {checks} checks of night {self.night}, so no figure counts")

    def _deliver(self) -> None:
        self.night += 1
        self.feeds.deliver(self.night)

    def _now(self) -> str:
        return f"{day(self.night + 1)}T04:00"

    def _run(self) -> Cost:
        cost = measure(*DQ, "run", "--json", "--project", self.folder, "--now", self._now())
        self._verify_ours()
        return cost

    def _peer(self, *arguments) -> Cost:
        cost = measure(*shlex.split(self.peer.command), self.folder, *arguments)
        file, _, table = self.peer.gold.partition(":")
        self._verify(self.folder / file, table)
        return cost

    def _verify_ours(self) -> None:
        self._verify(self.folder / "warehouse/catalog.duckdb", "gold.channel_daily")

    def _verify(self, database: Path, table: str) -> None:
        with duckdb.connect(database, read_only=True) as db:
            found = db.sql(f"select order_date, channel, lines, units, net from {table} order by all").fetchall()
        if found != self.feeds.gold(self.night):
            sys.exit(f"{table} in {database.name} is wrong after night {self.night}, so no figure counts")


def report(title: str, ours: list[Cost], theirs: list[Cost] | None = None, other: str = "the peer") -> Cost:
    print(f"{title:<34}{middle(ours)}   (median of {len(ours)})", flush=True)
    if theirs:
        print(
            f"  {other:<32}{middle(theirs)}\n{'  ours / theirs':<34}{middle(ours).over(middle(theirs))}",
            flush=True,
        )
    return middle(ours)
