"""The landing folder of a source that an asset delivers. It is in the warehouse, which every host can reach."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from dq_assets.core.deliveries import INBOX
from dq_assets.ingest.files import FileLanding
from dq_assets.project.tables import Bronze
from dq_assets.state.store import State
from dq_assets.storage.folder import Entry
from dq_assets.storage.warehouse import Warehouse


@dataclass(frozen=True)
class InboxLanding(FileLanding):
    @classmethod
    def of(cls, table: Bronze, warehouse: Warehouse) -> "InboxLanding":
        return cls(table, warehouse.folder, f"{INBOX}/{table.name.name}/*.parquet")

    def files(self) -> list[Entry]:
        was = self.table.was
        return [*(self.folder.find(f"{INBOX}/{was.name}/*.parquet") if was else ()), *super().files()]

    def put(self, file: Path, name: str) -> str:
        """Returns its path."""
        path = f"{INBOX}/{self.table.name.name}/{name}.parquet"
        self.folder.put(file, path)
        return path

    def clear(self, state: State, before: datetime) -> None:
        """Delete the frames of that age which silver has taken in. The archive has their bytes."""
        name = self.table.name
        taken_in = state.versions.latest(name.in_layer("silver")).provenance.taken_in
        last = {delivery.path: delivery for delivery in state.deliveries.of(name.name)}
        done = {path for path, delivery in last.items() if delivery.content in taken_in and delivery.seen < before}
        unseen = {entry.path for entry in self.unseen(state)}
        self.folder.delete(entry.path for entry in self.files() if entry.path in done - unseen)

    def _time_to_settle(self, entry: Entry) -> float:
        """A frame is put there whole."""
        return 0
