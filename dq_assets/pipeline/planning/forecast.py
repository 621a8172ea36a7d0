"""The plans of a whole run, before any of it is built: each table's, supposing that all before it pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum

from dq_assets.core.days import format_day
from dq_assets.core.decisions import Decision, pinned_by
from dq_assets.core.deliveries import Delivery, LoadStats
from dq_assets.core.names import TableName
from dq_assets.ingest.delivery_order import rank_loads
from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.corrections import correction_due
from dq_assets.pipeline.planning.plan import BuildPlan, Request
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.planning.record import StateRecord
from dq_assets.project.tables import Table
from dq_assets.state.versions import Version


class Action(StrEnum):
    READ = "read"
    WHOLE = "build whole"
    DAYS = "build days"
    CHECK = "check"
    HOLD = "hold"
    SKIP = "skip"


@dataclass(frozen=True)
class Planned:
    table: TableName
    action: str
    """An `Action`, or what a table in a database says of itself."""
    reasons: tuple[str, ...] = ()
    days: tuple[date, ...] = ()
    more_days: bool = False
    """Which days change, beyond these, only the rows can tell."""


@dataclass
class Forecast(StateRecord):
    """The record as it will stand, once what has landed is taken in and the tables so far are published."""

    landed: Mapping[TableName, Sequence[Delivery]] = field(default_factory=dict)
    renamed: Mapping[TableName, TableName] = field(default_factory=dict)
    """For a table whose `was` no run has followed yet, its old name."""
    planned: dict[TableName, Planned] = field(default_factory=dict)

    def served(self, table: TableName) -> Version:
        if table not in self.versions:
            version = self.state.versions.latest(self.renamed.get(table, table))
            new_names = {old: new for new, old in self.renamed.items()}
            inputs = {new_names.get(name, name): number for name, number in version.provenance.inputs.items()}
            self.versions[table] = replace(version, table=table, provenance=replace(version.provenance, inputs=inputs))
        return self.versions[table]

    def decisions(self, table: TableName) -> list[Decision]:
        return super().decisions(self.renamed.get(table, table))

    def deliveries(self, source: TableName) -> list[Delivery]:
        return [*super().deliveries(self.renamed.get(source, source)), *self.landed.get(source, ())]

    def add(self, table: Table, now: datetime, request: Request, files_lost: bool) -> None:
        """In dependency order."""
        stopped = [name for name in table.depends_on if self.planned[name].action in (Action.HOLD, Action.SKIP)]
        if not table.name.is_stored:
            action, reason = table.dry_run
            planned = Planned(table.name, action, (reason,))
        elif rollback := pinned_by(self.decisions(table.name)):
            planned = Planned(table.name, Action.HOLD, (f"rolled back by {rollback.who}",))
        elif not stopped:
            planned = self._follow(plan_for(table, self, now, request, files_lost=files_lost))
        else:
            planned = Planned(table.name, Action.SKIP, (f"it waits for {', '.join(stopped)}",))
            if correction_due(table, self):
                planned = replace(planned, reasons=(*planned.reasons, "rows that were taken back leave it"))
        self.planned[table.name] = planned

    def _follow(self, plan: BuildPlan) -> Planned:
        name, reasons, days = plan.table.name, tuple(plan.reasons()), plan.days
        if not reasons:
            return Planned(name, Action.CHECK)
        self.versions[name] = self._next_version(plan)
        if isinstance(plan, BronzePlan):
            return Planned(name, Action.READ, reasons, more_days=bool(self.landed.get(name)))
        if days is None:
            return Planned(name, Action.WHOLE, reasons, more_days=True)
        more_days = any(self.planned[table].more_days for table in plan.table.inputs)
        return Planned(name, Action.DAYS, reasons, tuple(sorted(filter(None, days))), more_days or not days)

    def _next_version(self, plan: BuildPlan) -> Version:
        served, number = plan.served, plan.served.number + 1
        written = map(format_day, plan.days or ())
        snapshots = replace(served.snapshots, changed_in=served.snapshots.changed_in | dict.fromkeys(written, number))
        provenance = served.provenance
        if isinstance(plan, BronzePlan):
            days = self.state.deliveries.days(plan.table.name.name) if plan.to_read else {}
            unread = {d.content: _guessed(days.get(d.content, [])) for d in plan.to_read}
            provenance = provenance.with_loads(rank_loads(plan.deliveries, unread | plan.served_stats))
        return replace(served, number=number, snapshots=snapshots, provenance=provenance)


def _guessed(days: Sequence[date]) -> LoadStats:
    """Its days are known only if a run has read it before, and was held."""
    return LoadStats(rows=len(days), days=dict.fromkeys(days, 1))
