"""The record as it would stand, if some staged versions were published."""

from dataclasses import dataclass, field

from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.record import StateRecord
from dq_assets.state.versions import Version


@dataclass
class SupposedRecord(StateRecord):
    supposed: dict[TableName, Version] = field(default_factory=dict)

    def suppose(self, version: Version) -> None:
        self.supposed[version.table] = version

    def served(self, table: TableName) -> Version:
        return self.supposed.get(table) or super().served(table)

    def corrections_after(self, table: TableName, number: int) -> int:
        last, staged = super().corrections_after(table, number), self.supposed.get(table)
        return staged.number if staged and staged.correction and staged.number == last + 1 else last
