"""In the place of a landing folder or a database, for a sandbox: the deliveries on record, and no others."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dq_assets.core.landings import Arrival
from dq_assets.ingest.landing import Landing
from dq_assets.state.store import State
from dq_assets.storage.folder import Entry, LocalFolder
from dq_assets.storage.warehouse import Warehouse


@dataclass(frozen=True)
class SealedLanding(Landing):
    folder: LocalFolder
    """The project's."""

    def files(self) -> list[Entry]:
        return []

    def unseen(self, state: State) -> list[Entry]:
        return []

    def take_in(self, state: State, warehouse: Warehouse, now: datetime, everything: bool = False) -> set[str]:
        """All count as still there, so that a faulty one holds its table as it would in a real run."""
        return {delivery.path for delivery in state.deliveries.of(self.table.name.name)}

    def credited(self, arrivals: Sequence[Arrival]) -> tuple[Arrival, ...]:
        if database := self.table.source.database:
            from dq_assets.ingest.database.landing import DatabaseLanding

            return DatabaseLanding(self.table, self.folder, database).credited(arrivals)
        return tuple(arrivals)
