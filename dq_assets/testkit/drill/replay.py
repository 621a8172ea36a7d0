"""Find each source's latest good night that brought it rows.

Then wind a copy of the state back to the eve of that night, and run it again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import PurePosixPath

from dq_assets.core.calendar import ONE_DAY
from dq_assets.core.deliveries import Delivery
from dq_assets.core.errors import DqError, UsageError
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, sql
from dq_assets.engines.duck_calls import explained
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.planning.bronze import standing_deliveries
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.state.copying import copy_versions, reopen
from dq_assets.state.store import State
from dq_assets.storage.archive import archive
from dq_assets.storage.folder import Entry
from dq_assets.testkit.scratch import Scratch

NEVER_RUN = "there is no night to rehearse: no run has left every table up to date. Start with `dq run`."


@dataclass(frozen=True)
class DrillTarget:
    """The deliveries of one source that a fault is planted in."""

    deliveries: tuple[Delivery, ...]
    day: date | None
    """The newest day that they hold, for a source that comes day by day."""
    earlier: Delivery | None
    """The one before them."""


@dataclass(frozen=True)
class Night:
    at: datetime
    began: datetime
    """What was seen or published from this moment on belongs to it."""
    run_before: datetime | None
    """The last good run before it began. None for a first load."""
    targets: Mapping[TableName, DrillTarget]


def nights_to_rehearse(project: Project, state: State, now: datetime | None) -> list[Night]:
    """Newest first. A source that has delivered nothing is in none."""
    runs = [at for at in _good_runs(state) if not now or at <= now]
    if not runs:
        raise UsageError(NEVER_RUN)
    business_day = project.calendar.business_day
    by_night: dict[datetime, dict[TableName, DrillTarget]] = {}
    for source in project.sources:
        if target := _target(source, state, runs[-1]):
            taken_in = next(at for at in runs if at >= target.deliveries[-1].seen) if target.day else runs[-1]
            night = max(at for at in runs if business_day(at) == business_day(taken_in))
            by_night.setdefault(night, {})[source.name] = target
    return [_night(at, by_night[at], runs) for at in sorted(by_night, reverse=True)]


def _night(at: datetime, targets: Mapping[TableName, DrillTarget], runs: Sequence[datetime]) -> Night:
    """A snapshot that was last sent long ago is sent again, rather than going back to its night."""
    seen = (d.seen for target in targets.values() for d in target.deliveries if target.day or d.seen > at - ONE_DAY)
    began = min(seen, default=at + timedelta(microseconds=1))
    return Night(at, began, max((run for run in runs if run < began), default=None), targets)


def _good_runs(state: State) -> list[datetime]:
    """When each ended, of the runs that took in the whole project and left it up to date."""
    runs = state.results.good_runs()
    whole = min(len(state.project_tables.owners()), max((tables for _, tables in runs), default=0))
    return sorted(at for at, tables in runs if tables >= whole)


def _target(source: Bronze, state: State, latest: datetime) -> DrillTarget | None:
    days = state.deliveries.days(source.name.name)
    counted = [
        d
        for d in standing_deliveries(state.deliveries.of(source.name.name), state.decisions.about(source.name))
        if d.seen <= latest
    ]
    counted.sort(key=lambda delivery: (delivery.landed, delivery.id))
    business_day = source.calendar.business_day(latest)
    newest = max((day for d in counted for day in days.get(d.content, ()) if day <= business_day), default=None)
    if newest is None or source.source.load_traits.whole_table:
        return DrillTarget((counted[-1],), None, counted[-2] if counted[1:] else None) if counted else None
    holding = sorted((d for d in counted if newest in days.get(d.content, ())), key=lambda delivery: delivery.seen)
    older = [d for d in counted if max(days.get(d.content, ()), default=newest) < newest]
    return DrillTarget(tuple(holding), newest, older[-1] if older else None)


_A_DAY_IN_NS = 86_400 * 10**9


class NightReplay:
    def __init__(self, scratch: Scratch, project: Project, state: State, night: Night) -> None:
        tables = (table.sealed() for table in project.tables.values())
        self.scratch, self.night = scratch, night
        self.project = scratch.project(project, tables, scratch.warehouse.home)
        self._eve = scratch.copy_of(state)
        reopen(self._eve)
        self._due = {source.name: self._hold_back(source.name) for source in self.project.sources}
        self._unpublish()
        self._build(scratch.run(self.project, self._eve, night.run_before or night.began - ONE_DAY))

        self.clean = scratch.run(self.project, scratch.copy_of(self._eve), night.at)
        for source, deliveries in self._due.items():
            for delivery in deliveries:
                _deliver(self.clean.state, source, delivery)
        self._build(self.clean)
        if result := next((result for result in self.clean.results.values() if not result.status.ok), None):
            raise DqError(
                f"the night of {self.clean.business_day} does not pass with the project as it is now, so no fault"
                f" would stand out. {result.table} is {result.status}: {result.message}"
            )

    def is_due(self, source: TableName, delivery: Delivery) -> bool:
        return delivery in self._due[source]

    def with_fault(self, source: TableName, faulty: Mapping[Delivery, Sql | None]) -> tuple[Run, dict[str, str]]:
        """The night, with these deliveries holding other rows or not coming. Also gives their paths' real names."""
        run = self.scratch.run(self.project, self.scratch.copy_of(self._eve), self.night.at)
        for table in self.project.tables.keys() - self.project.downstream([source]):
            copy_versions(table, self.clean.state, run.state)
            run.results[table] = self.clean.results[table]
        real_names = {}
        for delivery in dict.fromkeys([*self._due[source], *faulty]):
            if delivery not in faulty:
                _deliver(run.state, source, delivery)
            elif rows := faulty[delivery]:
                forged = self._forge(run.state, source, delivery, rows)
                real_names[forged.path] = delivery.path
                _deliver(run.state, source, forged)
        self._build(run)
        return run, real_names

    def _build(self, run: Run) -> None:
        for table in self.project.tables.values():
            if table.name not in run.results:
                build_table(table, run)

    def _hold_back(self, source: TableName) -> list[Delivery]:
        """Take the night's deliveries out of the ledger. Of a first load, all but the newest count as the eve's."""
        night, target = self.night, self.night.targets.get(source)
        later = [d for d in self._eve.deliveries.of(source.name) if d.seen >= night.began and not d.dismissed]
        if night.run_before is None:
            day_of, newest = self.project.calendar.day_of, target.deliveries if target else ()
            later = [d for d in later if d in newest or d.seen > night.at or day_of(d.seen) > day_of(night.began)]
        self._eve.deliveries.remove(later)
        if target and not target.day and not target.earlier and (only := target.deliveries[0]) in later:
            # On a usual night there is yesterday's snapshot to compare with.
            _deliver(self._eve, source, replace(only, modified_ns=_landed_ns(only) - _A_DAY_IN_NS))
        return [delivery for delivery in later if delivery.seen <= night.at]

    def _unpublish(self) -> None:
        versions = self._eve.versions
        published = versions.published()
        # If retention has taken a table's earlier versions, it and all below it are built afresh.
        afresh = self.project.downstream(t for t, times in published.items() if min(times.values()) >= self.night.began)
        for table, times in published.items():
            for number in (n for n, at in times.items() if at >= self.night.began or table in afresh):
                versions.remove(table, number)
        served = versions.served()
        for version in map(versions.latest, served):
            # A version that the night left as it was has been noted as accounting for the night's inputs.
            inputs = {table: min(number, served.get(table, 0)) for table, number in version.provenance.inputs.items()}
            versions.rebase(version.table, version.number, replace(version.provenance, inputs=inputs))

    def _forge(self, state: State, source: TableName, real: Delivery, rows: Sql) -> Delivery:
        """A Parquet file in the scratch landing folder. Whatever had the real one's path now has its path."""
        path = f"landing/{source.name}/{PurePosixPath(real.path).name}.parquet"
        file = self.project.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with explained():
            self.scratch.engine.db.execute(sql("copy {rows} to {file} (format parquet)", rows=rows, file=str(file)))
        with file.open("rb") as stream:
            content = archive(self.scratch.warehouse, source.name, stream)
        loads = state.versions.latest(source).provenance.bronze.loads
        state.deliveries.move(source.name, (load.content for load in loads), real.path, path)
        if self.is_due(source, real):
            return replace(real, path=path, content=content)
        now = self.night.at
        return replace(real, path=path, content=content, seen=now, modified_ns=int(now.timestamp() * 1e9))


def _deliver(state: State, source: TableName, delivery: Delivery) -> None:
    entry = Entry(delivery.path, delivery.size, delivery.modified_ns, "")
    state.deliveries.add(source.name, entry, delivery.content, delivery.seen)


def _landed_ns(delivery: Delivery) -> int:
    return int(delivery.landed.timestamp() * 1e9)
