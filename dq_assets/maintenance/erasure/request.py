"""An erasure that is under way. Its value is in a file of the warehouse until the rows have gone, and no longer."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from dq_assets.core.decisions import Decision
from dq_assets.core.names import TableName
from dq_assets.ingest.erasing.matching import ErasedRows
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.state.encoding import from_json, to_json
from dq_assets.state.store import State

FILE = "archive/erasing.json"


@dataclass(frozen=True)
class ErasureRequest:
    source: TableName
    column: str
    value: str
    keys: tuple[str, ...]
    personal: tuple[str, ...]
    other_values: tuple[str, ...]
    """These three are as in `Found`."""
    pretended: datetime | None = None
    """The `--now` that it was given."""

    @classmethod
    def under_way(cls, project: Project, state: State) -> Self | None:
        """Only for whoever holds the writer's lock, or only reads it."""
        if not state.erasures.left_to("erase") or not project.warehouse.folder.find(FILE):
            return None
        with project.warehouse.folder.open(FILE) as stream:
            return from_json(cls, stream.read().decode())

    def begin(self, decision: Decision, project: Project, state: State) -> None:
        project.warehouse.cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="tmp", dir=project.warehouse.cache) as scratch:
            (file := Path(scratch, "request")).write_bytes(to_json(self).encode())
            project.warehouse.folder.put(file, FILE)
        with state.transaction():
            state.decisions.add(replace(decision, last_result=state.results.last_id()))
            state.erasures.begin("erase", self.source)

    def finish(self, project: Project, state: State, reached: Collection[TableName]) -> None:
        """A `publish` database may be down, so each run tries its part until that is done."""
        for table in project.tables.values():
            if any(name in reached for name in table.carries):
                state.erasures.begin("purge", table.name)
        project.warehouse.folder.delete([FILE])

    def with_the_value(self, erased: ErasedRows, source: Bronze) -> ErasedRows:
        keys = {source.source.key: self.keys} if self.keys else {}
        return replace(erased, text=self.value, keys=keys, personal=self.personal)
