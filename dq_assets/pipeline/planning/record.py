"""What planning may know: the record of what is served, delivered and decided. It is only read."""

from dataclasses import dataclass, field
from typing import Protocol

from dq_assets.core.decisions import Decision
from dq_assets.core.deliveries import Delivery, Hold
from dq_assets.core.names import TableName
from dq_assets.state.store import State
from dq_assets.state.versions import Version


class Record(Protocol):
    def served(self, table: TableName) -> Version: ...

    def version(self, table: TableName, number: int) -> Version | None:
        """None once retention has removed it."""

    def corrections_after(self, table: TableName, number: int) -> int:
        """The last version in the unbroken run of corrections that follows this one; itself if there is none."""

    def decisions(self, table: TableName) -> list[Decision]: ...

    def deliveries(self, source: TableName) -> list[Delivery]: ...

    def holds(self) -> list[Hold]: ...


@dataclass
class StateRecord:
    state: State
    versions: dict[TableName, Version] = field(default_factory=dict)
    """The served versions that have been read. Whoever publishes one puts it here."""
    supposed: dict[TableName, Version] = field(default_factory=dict)
    """Staged versions that pass for served, in a record that only one unit of work sees."""

    def suppose(self, version: Version) -> None:
        self.supposed[version.table] = version

    def served(self, table: TableName) -> Version:
        if table in self.supposed:
            return self.supposed[table]
        if table not in self.versions:
            self.versions[table] = self.state.versions.latest(table)
        return self.versions[table]

    def version(self, table: TableName, number: int) -> Version | None:
        return self.state.versions.get(table, number)

    def corrections_after(self, table: TableName, number: int) -> int:
        last, staged = self.state.versions.corrections_after(table, number), self.supposed.get(table)
        return staged.number if staged and staged.correction and staged.number == last + 1 else last

    def decisions(self, table: TableName) -> list[Decision]:
        return self.state.decisions.about(table)

    def deliveries(self, source: TableName) -> list[Delivery]:
        return self.state.deliveries.of(source.name)

    def holds(self) -> list[Hold]:
        return self.state.deliveries.holds()
