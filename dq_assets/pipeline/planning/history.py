"""The plan for a source's history table: the steps that silver has taken in, and which of them are new to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from dq_assets.core import phrases
from dq_assets.core.days import Day
from dq_assets.core.deliveries import Step
from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.plan import BuildPlan
from dq_assets.pipeline.planning.record import Record
from dq_assets.pipeline.planning.timeline import DeliveryTimeline
from dq_assets.project.tables import HistoryTable, Table
from dq_assets.state.versions import Version


@dataclass(frozen=True, eq=False)
class HistoryPlan(BuildPlan):
    table: HistoryTable

    @classmethod
    def corrected_inputs(cls, table: Table, record: Record) -> dict[TableName, int] | None:
        """Silver gets no new version when an old snapshot is rejected, and only its provenance tells."""
        if wanted := super().corrected_inputs(table, record):
            return wanted
        provenance, name = record.served(table.name).provenance, table.inputs[0]
        silver = record.version(name, provenance.inputs[name])
        if silver is None or provenance.silver.taken_in.keys() <= silver.provenance.silver.taken_in.keys():
            return None
        return {name: provenance.inputs[name] for name in table.stored_dependencies}

    @property
    def silver(self) -> Version:
        return self.inputs[self.table.inputs[0]]

    @cached_property
    def bronze(self) -> Version:
        """The version that silver was built from, which retention keeps."""
        name = self.table.bronze
        served, used = self.record.served(name), self.silver.provenance.inputs.get(name, 0)
        return served if served.number == used else self.record.version(name, used) or served

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        table, silver = self.table, self.silver.provenance.silver
        deliveries, loads = self.record.deliveries(table.bronze), self.bronze.provenance.bronze.loads
        holds, order = self.record.holds(), [account.content for account in silver.accounts or ()]
        timeline = DeliveryTimeline(table.source, table.calendar, deliveries, silver.taken_in, loads, holds, order)
        if table.source.load_traits.whole_table:
            return timeline.of_snapshots(silver.parts)
        return timeline.of_merge(silver.replacements or ())

    @cached_property
    def differing(self) -> set[Step]:
        """The steps that are new, and those that the served version had and that count no longer."""
        return set(self.steps) ^ set(self.served.provenance.timeline)

    @cached_property
    def withdrawn(self) -> set[str]:
        return self.served.provenance.silver.taken_in.keys() - self.silver.provenance.silver.taken_in.keys()

    @property
    def rebuilds(self) -> bool:
        """The served rows cannot be built on. Which keys a merge's withdrawn content had, bronze no longer tells."""
        if self.from_scratch or self.edited or self.asked_days:
            return True
        timelines = self.served.provenance.timeline, self.steps
        before, now = ([step for step in steps if step not in self.differing] for steps in timelines)
        return self.table.source.load_traits.merges_keys and (bool(self.withdrawn) or before != now)

    @property
    def clock(self) -> datetime | None:
        """Silver's, so that both quarantine the same rows."""
        return self.silver.provenance.clock if self.table.clock else None

    @property
    def days(self) -> set[Day] | None:
        return None

    @property
    def takes_back(self) -> bool:
        return bool(self.correction or (self.withdrawn and not self.has_news))

    @property
    def has_news(self) -> bool:
        taken_in = self.record.served(self.table.inputs[0]).provenance.silver.taken_in
        return super().has_news or not taken_in.items() <= self.served.provenance.silver.taken_in.items()

    def reasons(self) -> Iterator[str]:
        yield from super().reasons()
        if not self.served.number:
            return
        if changed := [table for table in self.inputs if self.changed(table)]:
            yield f"new rows in {', '.join(changed)}"
        elif self.differing:
            yield f"{phrases.count(len(self.differing), 'delivery', 'deliveries')} to take in or out"
