"""Where things are in a warehouse.

<layer>/<table>/      a Delta table, and files staged for it
archive/<source>/     the bytes of every delivery, named by content
inbox/<source>/       frames that assets have delivered, until they are in the archive and in silver
catalog.duckdb        views for readers                          (always on local disk)
_dq/                  state and locks; `cache/` may be deleted   (always on local disk)
_dq/belongs-to        names the state, where that is kept apart from the tables
"""

from dataclasses import dataclass
from pathlib import Path

from dq_assets.core.names import TableName
from dq_assets.storage.folder import Folder, LocalFolder
from dq_assets.storage.locations import folder_at

SANDBOXES = ".sandboxes"
"""In the project's folder."""


@dataclass(frozen=True)
class Warehouse:
    folder: Folder
    home: Path
    """The part that is on this machine."""
    scratch: bool = False
    """Nobody else reads it, so its tables need no Delta log."""

    @classmethod
    def at(cls, storage: str, project_folder: Path) -> "Warehouse":
        folder = folder_at(storage, project_folder)
        return cls(folder, folder.root if isinstance(folder, LocalFolder) else project_folder / "warehouse")

    @property
    def is_local(self) -> bool:
        return isinstance(self.folder, LocalFolder)

    @property
    def catalog(self) -> Path:
        return self.home / "catalog.duckdb"

    @property
    def private(self) -> Path:
        return self.home / "_dq"

    @property
    def cache(self) -> Path:
        return self.private / "cache"

    def path_of(self, table: TableName, file: str = "") -> str:
        return f"{table.layer}/{table.name}/{file}".rstrip("/")

    def locate(self, table: TableName, file: str = "") -> str:
        return self.folder.locate(self.path_of(table, file))
