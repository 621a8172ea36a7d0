"""Find the night to rehearse for each source: the latest good one that brought it rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dq_assets.core.calendar import ONE_DAY
from dq_assets.core.deliveries import Delivery
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.bronze import standing_deliveries
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.state.store import State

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
